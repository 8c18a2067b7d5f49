"""Giving stored sources, files and projects the paths that they have in a home that has moved."""

import os

from backtrail_service.records import Project
from backtrail_service.sources.homes import Move
from backtrail_service.store import catalogue, homes
from backtrail_service.store.read.sessions import PROJECT, PROJECT_COLUMNS, labelled
from backtrail_service.store.write.packing import storable
from backtrail_service.store.write.transaction import Transaction


def settle_in(tx: Transaction, now: homes.Residence, former_home: str) -> None:
    """Note where the store is. If it has come from another home, its logs are from now on looked for in this one."""
    homes.set_residence(tx.db, now)
    if former_home == now.home:
        return
    move = Move(old=former_home, new=now.home)
    earlier = homes.inheritances(tx.db).get(former_home, homes.Inheritance())
    moved = _move_sources(tx, move)
    homes.inherit(tx.db, now.home, [former_home, *earlier.former_homes], [*moved, *earlier.sources])
    _move_projects(tx, move)
    tx.changes_sources = True


def _move_sources(tx: Transaction, move: Move) -> list[int]:
    """Move the sources that lay in the old home. Return those of them that hold sessions."""
    stored = catalogue.stored_sources(tx.db)
    moved = []
    for source in stored.values():
        path = move.apply(source.path)
        if source.transient or path == source.path:
            continue
        if source.as_source("").kind == "session":
            moved.append(source.id)
        if (path, source.read_key) in stored:
            continue  # both homes were read before, and both sources stay
        tx.db.execute("UPDATE sources SET path = ? WHERE id = ?", (os.fsencode(path), source.id))
        tx.revisions.note_where("source = ?", source.id)
        files = tx.db.execute("SELECT id, path FROM files WHERE source = ?", (source.id,)).fetchall()
        tx.db.executemany(
            "UPDATE OR IGNORE files SET path = ?, stamps = '', checkpoint = '' WHERE id = ?",
            [(os.fsencode(move.apply(os.fsdecode(old_path))), file) for file, old_path in files],
        )
    return moved


def _move_projects(tx: Transaction, move: Move) -> None:
    update = f"UPDATE sessions SET ({', '.join(PROJECT_COLUMNS)}, project_cwd) = (?, ?, ?, ?, ?) WHERE id = ?"
    for session, cwd, *columns in tx.db.execute(
        f"SELECT s.id, {labelled('cwd')}, {PROJECT} FROM sessions s"
    ).fetchall():
        project = Project(*columns)
        moved = homes.moved_project(project, cwd, move)
        if moved != project:
            tx.db.execute(update, (*(storable(text, None) for text in moved), cwd, session))
            tx.revisions.note(session)
