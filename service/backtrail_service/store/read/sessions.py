"""Reading sessions."""

import os
from typing import NamedTuple

from backtrail_service.records import Session, Time
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection, listed
from backtrail_service.store.tallies import ACTIVITY


def labelled(column: str) -> str:
    """A session's own value, else the one that an index beside its log gives it."""
    label = f"""SELECT l.{column} FROM labels l WHERE l.source = s.source AND l.session IN (s.name, s.native_id)
                AND l.{column} != '' ORDER BY l.rowid LIMIT 1"""
    return f"coalesce(({label}), '')" if column == "alias" else f"coalesce(nullif(s.{column}, ''), ({label}), '')"


def is_listed(selection: Selection) -> str:
    """A session whose twin is in scope is that twin, and not one more."""
    twin = f"""SELECT 1 FROM sessions t
               WHERE t.identity = s.identity AND t.twin < s.twin AND +t.source IN {listed(selection.sources)}"""
    return f"{selection.of_sessions} AND (s.twin = 0 OR NOT EXISTS ({twin}))"


class SessionName(NamedTuple):
    id: int
    name: str
    is_exact: bool


class Child(NamedTuple):
    id: int
    identity: int
    parent_identity: int
    origin: int
    parent: str


def list_sessions(db: Connection, selection: Selection) -> list[Session]:
    """Newest first. Under a filter on records, only sessions that have some."""
    own = {
        session: counts
        for session, *counts in db.execute(
            f"SELECT session, sum(messages), min(first), max(last) FROM {ACTIVITY.within(selection)} GROUP BY 1",
            selection.parameters,
        )
    }
    name_of = (
        f"(SELECT min(o.name) FROM sessions o WHERE o.identity = {{}} AND +o.source IN {listed(selection.sources)})"
    )
    origin = name_of.format("s.origin")
    cursor = db.execute(
        f"""SELECT s.id, s.source, s.name, s.native_id, s.agent, s.branch, s.model, s.resume, s.archived, s.invalid,
                   {labelled("alias")} AS alias, {labelled("cwd")} AS cwd,
                   coalesce(nullif({labelled("title")}, ''), s.opening) AS title,
                   coalesce({name_of.format("s.parent_identity")}, nullif(s.parent, ''), {origin}, '') AS parent,
                   iif(s.relation = '' AND {origin} IS NOT NULL, 'fork', s.relation) AS relation,
                   f.path, f.size, f.mtime_ns, s.started, s.started_instant,
                   (SELECT coalesce(sum(messages), 0) FROM activity WHERE session = s.id) AS written
            FROM sessions s JOIN files f ON f.id = s.file
            WHERE {is_listed(selection)} AND {selection.of_sessions_in_time}
            ORDER BY s.started_instant DESC, s.name, f.path""",
        selection.parameters,
    )
    sessions, names = [], [column[0] for column in cursor.description]
    for row in (dict(zip(names, values, strict=True)) for values in cursor):
        if row["id"] in own or not selection.filters_records:
            messages, first, last = own.get(row["id"], (0, 0, 0))
            inherited = (row.pop("written") - messages) * (not selection.filters_records)
            started = Time(row["started"], row.pop("started_instant"))
            row |= {"path": os.fsdecode(row["path"]), "archived": bool(row["archived"]), "started": started}
            sessions.append(
                Session(**row, first_instant=first, last_instant=last, messages=messages, inherited=inherited)
            )
    return sessions


def named(db: Connection, selection: Selection, name: str, by_prefix: bool) -> list[SessionName]:
    """Sessions with this id, native id or alias, and with `by_prefix` those whose ids begin so."""
    aliased = """(s.source, s.name) IN (SELECT source, session FROM labels WHERE alias = :name)
                  OR (s.source, s.native_id) IN (SELECT source, session FROM labels WHERE alias = :name)"""
    begins = "substr(s.name, 1, length(:name)) = :name OR substr(s.native_id, 1, length(:name)) = :name"
    rows = db.execute(
        f"""SELECT s.id, s.name, CASE WHEN s.name = :name THEN 0 WHEN s.native_id = :name THEN 1
                                      WHEN {aliased} THEN 2 WHEN :by_prefix AND ({begins}) THEN 3 END AS closeness
            FROM sessions s WHERE {is_listed(selection)} AND closeness IS NOT NULL
            ORDER BY closeness, s.archived, s.id""",
        {**selection.parameters, "name": name, "by_prefix": by_prefix},
    ).fetchall()
    return [SessionName(session, found, closeness < 3) for session, found, closeness in rows if closeness == rows[0][2]]


def working_folders(db: Connection, selection: Selection) -> list[tuple[int, str]]:
    return db.execute(
        f"SELECT s.id, {labelled('cwd')} FROM sessions s WHERE {selection.of_sessions}", selection.parameters
    ).fetchall()


def session_ids(db: Connection, selection: Selection) -> list[int]:
    """Newest first."""
    query = f"SELECT s.id FROM sessions s WHERE {selection.of_sessions} ORDER BY s.started_instant DESC, s.name"
    return [session for (session,) in db.execute(query, selection.parameters)]


def with_remnants(db: Connection, session: int) -> list[int]:
    """Return a session and the remnants of its log, in the order in which their messages were written."""
    query = """SELECT o.id FROM sessions s JOIN sessions o ON o.file = s.file
               WHERE s.id = ? AND (o.id = s.id OR o.former_slot = coalesce(s.former_slot, s.slot))
               ORDER BY (SELECT min(first) FROM activity WHERE session = o.id), o.former_slot IS NULL, o.id"""
    return [part for (part,) in db.execute(query, (session,))]


def offspring(db: Connection, selection: Selection) -> list[Child]:
    """The sessions that have a parent."""
    query = f"""SELECT {", ".join(Child._fields)} FROM sessions s
                WHERE {selection.of_sessions} AND (parent_identity OR origin)"""
    return list(map(Child._make, db.execute(query, selection.parameters)))


def identities(db: Connection, sessions: list[int]) -> list[int]:
    return [identity for (identity,) in db.execute(f"SELECT identity FROM sessions WHERE id IN {listed(sessions)}")]


def file_uses(db: Connection, selection: Selection, name: str) -> list[tuple[int, str, str]]:
    """Each session, with its working folder, and the paths of one of its own calls that hold `name`."""
    query = f"""SELECT DISTINCT s.id, {labelled("cwd")}, r.files
                FROM sessions s CROSS JOIN records r INDEXED BY records_with_files ON r.session = s.id
                WHERE {selection.of_sessions} AND r.files != '' AND instr(r.files, :name) AND {selection.of_usage}"""
    return db.execute(query, {**selection.parameters, "name": name}).fetchall()
