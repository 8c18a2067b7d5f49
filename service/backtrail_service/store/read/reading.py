"""Reading records."""

import json
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from backtrail_service.records import Part, Pointer, Record, Time
from backtrail_service.store.blocks import BlockCache
from backtrail_service.store.schema import PARTS, Connection, Flag
from backtrail_service.store.selection import Selection, listed

_COUNTED, _ECHO, _ENDS_TURN, _CUT, _TIME_GUESSED, _EDITS = map(int, Flag)
_NARROW_SCOPE = 20_000
"""Up to this many messages, it is quicker to look up their blocks than to try every candidate."""


class StoredRecord(NamedTuple):
    """A record with its text still in UTF-8, the form in which it is searched and masked."""

    record: Record
    text: bytes


Slot = tuple[int, int, int, int, int]
"""A record's number and size; then its session, key and piece, which outlive its replacement."""


def select_records(
    db: Connection, selection: Selection, rows: str, texts: BlockCache | None = None, **values: object
) -> Iterator[StoredRecord]:
    """`rows` is the FROM clause and what follows it, with records as `r` and their sessions as `s`."""
    texts = texts or BlockCache(db)
    query = f"""SELECT r.block, r.start, r.size, s.source, s.name, s.agent, (SELECT path FROM files WHERE id = s.file),
                       r.piece, r.place, r.line, r.digest, r.part, r.role, r.time, r.instant, r.flags, r.number,
                       r.tool, r.call_id, r.model, r.files, r.meta, {selection.is_copy if selection.inherited else 0}
                FROM {rows}"""
    for row in db.execute(query, selection.parameters | values):
        yield StoredRecord(to_record(*row[3:]), texts.text(*row[:3]))


def to_record(
    source: int, session: str, agent: str, path: bytes, piece: int, place: int, line: int, digest: int, part: int,
    role: str, time: str, instant: int, flags: int, number: int,
    tool: str = "", call_id: str = "", model: str = "", files: str = "", more: str = "", inherited: int = 0,
) -> Record:  # fmt: skip
    meta: dict[str, str] = json.loads(more) if more else {}
    if tool:
        meta["tool"] = tool
    if call_id:
        meta["call_id"] = call_id
    if model:
        meta["model"] = model
    if files:
        meta["files"], meta["access"] = files, "edit" if flags & _EDITS else "read"
    if flags & _CUT:
        meta["cut"] = "true"
    if flags & _TIME_GUESSED:
        meta["time_guessed"] = "true"
    return Record(
        source, session, agent, os.fsdecode(path), place, piece, line, role, PARTS[part] or Part.MESSAGE,
        Time(time, instant), "", Pointer(session, place if number < 0 else number, short_digest(digest)), meta,
        bool(inherited), bool(flags & _ECHO), bool(flags & _COUNTED), bool(flags & _ENDS_TURN),
    )  # fmt: skip


def by_number(
    db: Connection, selection: Selection, numbers: Sequence[int], texts: BlockCache | None = None
) -> Iterator[StoredRecord]:
    """In the order given."""
    rows = """json_each(:numbers) n CROSS JOIN records r ON r.id = n.value
               CROSS JOIN sessions s ON s.id = r.session"""
    return select_records(db, selection, rows, texts, numbers=json.dumps(numbers))


def slots_of(db: Connection, selection: Selection, session: int) -> list[Slot]:
    """Of the selected records of a session that have text, in order."""
    query = f"""SELECT r.id, r.size, r.session, r.key, r.piece FROM records r
                WHERE r.session = {session:d} AND r.part AND {selection.of_records} ORDER BY r.place, r.piece"""
    return db.execute(query, selection.parameters).fetchall()


def in_slots(db: Connection, selection: Selection, slots: Sequence[Slot]) -> Iterator[StoredRecord]:
    """In the order given."""
    numbers = [slot[0] for slot in slots]
    if db.execute(f"SELECT count(*) FROM records WHERE id IN {listed(numbers)}").fetchone()[0] < len(numbers):
        query = "SELECT id FROM records WHERE session = ? AND key = ? AND piece = ?"
        numbers = [number for slot in slots for (number,) in db.execute(query, slot[2:])]
    return by_number(db, selection, numbers)


def block_members(db: Connection, selection: Selection, block: int, first: int, last: int) -> list[Any]:
    """The selected records of a block that overlap these offsets: instant, session name, session number,
    place, piece, number, start and size."""
    query = f"""SELECT r.instant, s.name, s.id, r.place, r.piece, r.id, r.start, r.size
                FROM records r INDEXED BY records_by_block CROSS JOIN sessions s ON s.id = r.session
                WHERE r.block = :block AND r.start <= :last
                  AND r.start >= coalesce((SELECT max(start) FROM records WHERE block = :block AND start <= :first), 0)
                  AND {selection.of_sessions} AND {selection.of_records}"""
    return db.execute(query, {**selection.parameters, "block": block, "first": first, "last": last}).fetchall()


def blocks_of_narrow_scope(db: Connection, selection: Selection) -> list[int] | None:
    """The blocks that hold the selected sessions; None if those are too many to look up."""
    sessions = f"FROM sessions s WHERE {selection.of_sessions}"
    if db.execute(f"SELECT total(places) {sessions}", selection.parameters).fetchone()[0] > _NARROW_SCOPE:
        return None
    query = f"SELECT DISTINCT block FROM records WHERE session IN (SELECT s.id {sessions})"
    return [block for (block,) in db.execute(query, selection.parameters)]


class Citable(NamedTuple):
    id: int
    session: int
    place: int
    number: int
    """What pointers call its message: the log's own number, else its place."""
    digest: int


def citable(db: Connection, sessions: Sequence[int]) -> list[Citable]:
    """Every record of these sessions that has text, in order."""
    query = f"""SELECT id, session, place, iif(number < 0, place, number), digest FROM records
                WHERE session IN {listed(sessions)} AND part ORDER BY session, place, piece"""
    return list(map(Citable._make, db.execute(query)))


def short_digest(digest: int) -> str:
    return f"{digest >> 31:08x}"
