"""Storing the projects of sessions."""

from collections.abc import Mapping

from backtrail_service.records import Project
from backtrail_service.sources.projects import Workplace
from backtrail_service.store.read.sessions import PROJECT_COLUMNS, labelled
from backtrail_service.store.schema import Connection
from backtrail_service.store.write.packing import storable
from backtrail_service.store.write.transaction import Transaction

# A project is kept, since its folder may be gone by now. Only a bare folder can still turn out to be a repository.
_STORE_PROJECT = f"""
    UPDATE sessions SET ({", ".join(PROJECT_COLUMNS)}, project_cwd) = (:id, :root, :folder, :main, :cwd)
    WHERE id = :session AND (project_cwd != :cwd OR project_id = '' OR (project_id LIKE '/%' AND :id NOT LIKE '/%'))
"""


def store_project(db: Connection, session: int, cwd: str, project: Project) -> None:
    """Give a session the project that was found for its working folder, unless it has one."""
    fields = {name: storable(text, None) for name, text in project._asdict().items()}
    db.execute(_STORE_PROJECT, {**fields, "session": session, "cwd": cwd})


def sessions_without_project(db: Connection, source: int) -> dict[int, Workplace]:
    """Return where those sessions of a source ran whose working folder has not been looked up."""
    query = f"""SELECT s.id, {labelled("cwd")} AS folder, s.remote FROM sessions s
                WHERE s.source = ? AND folder NOT IN ('', s.project_cwd)"""
    return {session: Workplace(cwd, remote) for session, cwd, remote in db.execute(query, (source,))}


def fill_in(tx: Transaction, sessions: Mapping[int, Workplace], found: Mapping[Workplace, Project]) -> None:
    """Store the projects that were found for these sessions."""
    for session, place in sessions.items():
        if place in found:
            store_project(tx.db, session, place.cwd, found[place])
            tx.revisions.note(session)
