"""Reading sessions."""

import os
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from backtrail_service.records import Project, Session, Time
from backtrail_service.results import Child, FileUse, SessionName, Whereabouts
from backtrail_service.sources.projects import plain_folder
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import HAS_COPIES, Selection
from backtrail_service.store.tallies import ACTIVITY

_BY_PREFIX = 3
"""The loosest way in which a name can fit a session."""


def labelled(column: str) -> str:
    """Return SQL for a session's own value, else the one that an index beside its log gives it."""
    label = f"""SELECT l.{column} FROM labels l WHERE l.source = s.source AND l.session IN (s.name, s.native_id)
                AND l.{column} != '' ORDER BY l.rowid LIMIT 1"""
    return f"coalesce(({label}), '')" if column == "alias" else f"coalesce(nullif(s.{column}, ''), ({label}), '')"


PROJECT_COLUMNS = tuple(f"project_{field}" for field in Project._fields)
PROJECT = ", ".join(f"s.{column}" for column in PROJECT_COLUMNS)


def stored_project(cwd: str, *columns: str) -> Project:
    """Return the project in a session's `PROJECT` columns. Until one is stored, its folder stands in."""
    project = Project(*columns)
    return project if project.id else plain_folder(cwd)


def is_listed(selection: Selection) -> str:
    """Return SQL that leaves out a session which only repeats a twin in scope.

    Twins are ranked among all sources. Within fewer, one may have messages that no other has, and is then listed.
    """
    sources = selection.source_list
    twin = f"SELECT 1 FROM sessions t WHERE t.identity = s.identity AND t.twin < s.twin AND +t.source IN {sources}"
    own_records = f"SELECT 1 FROM records r WHERE r.session = s.id AND NOT {selection.is_copy}"
    own_usage = f"SELECT 1 FROM usage r WHERE r.session = s.id AND NOT {selection.is_copy}"
    stands_apart = f"s.twin = 0 OR NOT EXISTS ({twin}) OR EXISTS ({own_records}) OR EXISTS ({own_usage})"
    return f"{selection.of_sessions} AND ({stands_apart})"


class _OwnMessages(NamedTuple):
    messages: int = 0
    first_instant: int = 0
    last_instant: int = 0


def list_sessions(db: Connection, selection: Selection) -> list[Session]:
    query = f"SELECT session, sum(messages), min(first), max(last) FROM {ACTIVITY.within(selection)} GROUP BY 1"
    own = {session: _OwnMessages(*counts) for session, *counts in db.execute(query, selection.parameters)}
    sessions = []
    for row in _session_rows(db, selection):
        if selection.filters_records and row["id"] not in own:
            continue
        counts = own.get(row["id"], _OwnMessages())
        written = row.pop("written")
        row["inherited"] = 0 if selection.filters_records else written - counts.messages
        row["started"] = Time(row["started"], row.pop("started_instant"))
        row["path"] = os.fsdecode(row["path"])
        row["archived"] = bool(row["archived"])
        row["project"] = stored_project(row["cwd"], *map(row.pop, PROJECT_COLUMNS))
        sessions.append(Session(**row, **counts._asdict()))
    return sessions


def _session_rows(db: Connection, selection: Selection) -> Iterator[dict[str, Any]]:
    def name_of(identity: str) -> str:
        return f"""(SELECT min(o.name) FROM sessions o
                    WHERE o.identity = {identity} AND +o.source IN {selection.source_list})"""

    origin = name_of("s.origin")
    cursor = db.execute(
        f"""SELECT s.id, s.source, s.name, s.native_id, s.agent, s.branch, s.model, s.resume, s.archived, s.invalid,
                   {labelled("alias")} AS alias, {labelled("cwd")} AS cwd,
                   coalesce(nullif({labelled("title")}, ''), s.opening) AS title,
                   coalesce({name_of("s.parent_identity")}, nullif(s.parent, ''), {origin}, '') AS parent,
                   iif(s.relation = '' AND {origin} IS NOT NULL, 'fork', s.relation) AS relation,
                   f.path, f.size, f.mtime_ns, s.started, s.started_instant, {PROJECT},
                   (SELECT coalesce(sum(messages), 0) FROM activity WHERE session = s.id) AS written
            FROM sessions s JOIN files f ON f.id = s.file
            WHERE {is_listed(selection)} AND {selection.of_sessions_in_time}
            ORDER BY s.started_instant DESC, s.name, f.path""",
        selection.parameters,
    )
    names = [column[0] for column in cursor.description]
    return (dict(zip(names, values, strict=True)) for values in cursor)


def named(db: Connection, selection: Selection, name: str, by_prefix: bool) -> list[SessionName]:
    aliased = """(s.source, s.name) IN (SELECT source, session FROM labels WHERE alias = :name)
                  OR (s.source, s.native_id) IN (SELECT source, session FROM labels WHERE alias = :name)"""
    begins = "substr(s.name, 1, length(:name)) = :name OR substr(s.native_id, 1, length(:name)) = :name"
    rows = db.execute(
        f"""SELECT s.id, s.identity, s.name,
                   CASE WHEN s.name = :name THEN 0 WHEN s.native_id = :name THEN 1
                        WHEN {aliased} THEN 2 WHEN :by_prefix AND ({begins}) THEN {_BY_PREFIX} END AS closeness
            FROM sessions s WHERE {is_listed(selection)} AND closeness IS NOT NULL
            ORDER BY closeness, s.archived, s.id""",
        {**selection.parameters, "name": name, "by_prefix": by_prefix},
    ).fetchall()
    closest = min((closeness for *_, closeness in rows), default=0)
    return [
        SessionName(session, identity, found, is_exact=closest != _BY_PREFIX)
        for session, identity, found, closeness in rows
        if closeness == closest
    ]


def whereabouts(db: Connection, selection: Selection) -> dict[int, Whereabouts]:
    query = f"""SELECT s.id, {labelled("cwd")}, {PROJECT} FROM sessions s
                WHERE {selection.of_sessions} ORDER BY s.started_instant, s.id"""
    rows = db.execute(query, selection.parameters)
    shared = cache(lambda cwd, *project: Whereabouts(cwd, stored_project(cwd, *project)))
    return {session: shared(*columns) for session, *columns in rows}


def session_ids(db: Connection, selection: Selection) -> list[int]:
    """Return the selected sessions, the newest first."""
    query = f"SELECT s.id FROM sessions s WHERE {selection.of_sessions} ORDER BY s.started_instant DESC, s.name"
    return [session for (session,) in db.execute(query, selection.parameters)]


def with_remnants(db: Connection, session: int) -> list[int]:
    query = """SELECT o.id FROM sessions s JOIN sessions o ON o.file = s.file
               WHERE s.id = ? AND (o.id = s.id OR o.former_slot = coalesce(s.former_slot, s.slot))
               ORDER BY (SELECT min(first) FROM activity WHERE session = o.id), o.former_slot IS NULL, o.id"""
    return [part for (part,) in db.execute(query, (session,))]


def children(db: Connection, selection: Selection) -> list[Child]:
    query = f"""SELECT {", ".join(Child._fields)} FROM sessions s
                WHERE {selection.of_sessions} AND (parent_identity OR origin)"""
    return list(map(Child._make, db.execute(query, selection.parameters)))


def file_uses(db: Connection, selection: Selection, name: str) -> list[FileUse]:
    # Most sessions hold no copy, and then the index has all that is asked of a record.
    is_own = "1" if selection.inherited else f"NOT {HAS_COPIES} OR NOT {selection.is_copy}"
    query = f"""SELECT DISTINCT s.id, r.files
                FROM sessions s CROSS JOIN records r INDEXED BY records_with_files ON r.session = s.id
                WHERE {selection.of_sessions} AND r.files != '' AND instr(lower(r.files), lower(:name))
                  AND {selection.of_time} AND ({is_own})"""
    rows = db.execute(query, {**selection.parameters, "name": name})
    return [FileUse(session, files.split("\n")) for session, files in rows]
