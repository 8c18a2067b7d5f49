"""Reading what changed between two change numbers."""

from collections.abc import Iterator
from heapq import merge
from typing import NamedTuple

from backtrail_service.records import StoredRecord
from backtrail_service.results import Selectable
from backtrail_service.store.read.reading import by_row_id, to_record
from backtrail_service.store.schema import Connection, Flag
from backtrail_service.store.selection import Selection

_KEY = "printf('%x-%x-%x', r.session, r.key, r.piece)"


class ChangeRange(NamedTuple):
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
    """Return the number up to which changes can no longer be told in full."""
    of_sources = f"SELECT coalesce(max(horizon), 0) FROM sources WHERE id IN {selection.source_list}"
    return int(db.execute(f"SELECT max(horizon, ({of_sources})) FROM counters").fetchone()[0])


def touched_sessions(db: Connection, selection: Selection, span: ChangeRange) -> set[Selectable]:
    rows = db.execute(f"""
        SELECT {", ".join(Selectable._fields)} FROM sessions
        WHERE id IN (SELECT session FROM records r WHERE {span.test}) AND +source IN {selection.source_list}
    """)
    return set(map(Selectable._make, rows))


def deleted_sessions(db: Connection, selection: Selection, span: ChangeRange) -> dict[int, str]:
    rows = db.execute(f"""
        SELECT DISTINCT session, name FROM removals r WHERE {span.test} AND source IN {selection.source_list}
          AND NOT EXISTS (SELECT 1 FROM sessions WHERE id = r.session)
    """)
    return dict(rows)


def changes(db: Connection, selection: Selection, span: ChangeRange, texts: bool, turn_ends: bool) -> Iterator[Change]:
    """Yield the changes in order: of the records that have text, of those that end a turn, or of both.

    A record that was replaced several times comes once, as it is now.
    """
    of_interest = ["r.part"] if texts else []
    if turn_ends:
        of_interest.append(f"r.flags & {Flag.ENDS_TURN:d}")
    wanted = f"{span.test} AND ({' OR '.join(of_interest)}) AND {selection.of_found_session}"
    return merge(_written(db, selection, wanted, span.after), _removed(db, selection, wanted))


def _written(db: Connection, selection: Selection, wanted: str, after: int) -> Iterator[Change]:
    rows = db.execute(
        f"""SELECT r.id, iif(r.replaces BETWEEN 1 AND {after:d}, 'replaced', 'added'), {_KEY}
            FROM records r NOT INDEXED CROSS JOIN sessions s ON s.id = r.session
            WHERE {wanted} AND {selection.of_records} ORDER BY r.id""",
        selection.parameters,
    ).fetchall()
    if rows:
        records = by_row_id(db, selection, [row_id for row_id, _, _ in rows])
        for (row_id, kind, key), stored in zip(rows, records, strict=True):
            yield Change(row_id, kind, key, stored)


def _removed(db: Connection, selection: Selection, wanted: str) -> Iterator[Change]:
    rows = db.execute(
        f"""SELECT r.id, {_KEY}, r.source, r.name, r.agent, path, piece, place, line, digest, part, role, time, instant,
                   flags, number
            FROM removals r CROSS JOIN (SELECT id AS removal, session AS id, source, agent FROM removals) s
              ON s.removal = r.id
            WHERE {wanted} AND {selection.of_content} AND {selection.of_time} ORDER BY r.id""",
        selection.parameters,
    ).fetchall()
    for change, key, *columns in rows:
        yield Change(change, "removed", key, StoredRecord(to_record(*columns), b""))
