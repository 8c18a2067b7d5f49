"""Reading what changed between two change numbers."""

from collections.abc import Iterator
from heapq import merge
from typing import NamedTuple

from backtrail_service.store.read.reading import StoredRecord, by_number, to_record
from backtrail_service.store.schema import Connection, Flag
from backtrail_service.store.selection import Selection, listed


class Span(NamedTuple):
    after: int
    through: int

    @property
    def test(self) -> str:
        return f"r.id > {self.after:d} AND r.id <= {self.through:d}"


class Change(NamedTuple):
    number: int
    kind: str
    key: str
    stored: StoredRecord


def horizon(db: Connection, selection: Selection) -> int:
    """Changes up to this number can no longer be told in full."""
    of_sources = f"SELECT coalesce(max(horizon), 0) FROM sources WHERE id IN {listed(selection.sources)}"
    return int(db.execute(f"SELECT max(horizon, ({of_sources})) FROM counters").fetchone()[0])


def touched_sessions(db: Connection, selection: Selection, span: Span) -> set[tuple[object, ...]]:
    """The sessions with new records, each with the facts by which a scope may select it."""
    return set(
        db.execute(f"""
            SELECT id, name, native_id, parent_identity, origin, cwd FROM sessions
            WHERE id IN (SELECT session FROM records r WHERE {span.test}) AND +source IN {listed(selection.sources)}
        """)
    )


def deleted_sessions(db: Connection, selection: Selection, span: Span) -> list[tuple[int, str]]:
    """The number and name of each session that was deleted whole."""
    return db.execute(f"""
        SELECT DISTINCT session, name FROM removals r WHERE {span.test} AND source IN {listed(selection.sources)}
          AND NOT EXISTS (SELECT 1 FROM sessions WHERE id = r.session)
    """).fetchall()


def changes(db: Connection, selection: Selection, span: Span, turn_ends: bool) -> Iterator[Change]:
    """In order. A record that was replaced several times comes once, as it is now."""
    wanted = f"{span.test} AND {f'r.flags & {Flag.ENDS_TURN:d}' if turn_ends else 'r.part'} AND {selection.of_sessions}"
    key = "printf('%x-%x-%x', r.session, r.key, r.piece)"
    written = db.execute(
        f"""SELECT r.id, iif(r.replaces BETWEEN 1 AND {span.after:d}, 'replaced', 'added'), {key}
            FROM records r NOT INDEXED CROSS JOIN sessions s ON s.id = r.session
            WHERE {wanted} AND {selection.of_records} ORDER BY r.id""",
        selection.parameters,
    ).fetchall()
    removed = db.execute(
        f"""SELECT r.id, {key}, r.source, r.name, r.agent, path, piece, place, line, digest, part, role, time, instant,
                   flags, number
            FROM removals r CROSS JOIN (SELECT id AS removal, session AS id, source, agent FROM removals) s
              ON s.removal = r.id
            WHERE {wanted} AND {selection.of_content} AND {selection.of_time} ORDER BY r.id""",
        selection.parameters,
    ).fetchall()
    records = by_number(db, selection, [number for number, _, _ in written]) if written else iter(())
    return merge(
        (Change(number, kind, key, stored) for (number, kind, key), stored in zip(written, records, strict=True)),
        (Change(number, "removed", key, StoredRecord(to_record(*row), b"")) for number, key, *row in removed),
    )
