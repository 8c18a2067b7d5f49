"""Reading records."""

import json
import os
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from backtrail_service.matching.matchers import Reach
from backtrail_service.records import Part, Pointer, Record, StoredRecord, Time, short_digest
from backtrail_service.results import Citable, RecordId
from backtrail_service.store.blocks import BlockCache
from backtrail_service.store.call_facts import header_of, outcome_of
from backtrail_service.store.schema import PART_CODES, PARTS, Connection, Flag
from backtrail_service.store.selection import Selection, listed

# Plain integers, which are tested several times faster than a `Flag`.
_COUNTED = Flag.COUNTED.value
_ECHO = Flag.ECHO.value
_ENDS_TURN = Flag.ENDS_TURN.value
_CUT = Flag.CUT.value
_TIME_GUESSED = Flag.TIME_GUESSED.value
_EDITS = Flag.EDITS.value
_RESULT = PART_CODES[Part.TOOL_RESULT]
_NARROW_SCOPE = 20_000
"""Up to this many messages, it is quicker to look up their blocks than to try every candidate."""


class BlockMember(NamedTuple):
    """A record in a block. These sort as matches do, the newest first."""

    negated_instant: int
    session_name: str
    session: int
    negated_place: int
    piece: int
    row_id: int
    start: int
    size: int


def by_row_id(
    db: Connection, selection: Selection, row_ids: Sequence[int], texts: BlockCache | None = None
) -> Iterator[StoredRecord]:
    """Yield records in the order given."""
    texts = texts or BlockCache(db)
    is_inherited = selection.is_copy if selection.inherited else 0
    query = f"""SELECT r.block, r.start, r.size, s.source, s.name, s.agent, (SELECT path FROM files WHERE id = s.file),
                       r.piece, r.place, r.line, r.digest, r.part, r.role, r.time, r.instant, r.flags, r.number,
                       r.tool, r.call_id, r.model, r.files, r.meta, {is_inherited}, r.exit_code, r.facts, s.id
                FROM json_each(?) n CROSS JOIN records r ON r.id = n.value CROSS JOIN sessions s ON s.id = r.session"""
    for block, start, size, *columns in db.execute(query, (json.dumps(row_ids),)):
        yield StoredRecord(to_record(*columns), texts.text(block, start, size))


def by_record_id(
    db: Connection, selection: Selection, ids: Collection[RecordId]
) -> Iterator[tuple[RecordId, StoredRecord]]:
    """Yield those of the records that exist, in the order of storing, in which neighbours share a block."""
    found = {row_id: each for each in ids if (row_id := row_id_of(db, *each))}
    row_ids = sorted(found)
    return zip(map(found.__getitem__, row_ids), by_row_id(db, selection, row_ids), strict=True)


def row_id_of(db: Connection, session: int, key: int, piece: int) -> int:
    """Return the row id of the record in this slot, or 0 if it is gone."""
    row = db.execute(
        "SELECT id FROM records WHERE session = ? AND key = ? AND piece = ?", (session, key, piece)
    ).fetchone()
    return int(row[0]) if row else 0


def to_record(
    source: int, session: str, agent: str, path: bytes, piece: int, place: int, line: int, digest: int, part: int,
    role: str, time: str, instant: int, flags: int, number: int,
    tool: str = "", call_id: str = "", model: str = "", files: str = "", more: str = "", inherited: int = 0,
    exit_code: int | None = None, facts: str = "", session_id: int = 0,
) -> Record:  # fmt: skip
    """Make a record, without its text, from its columns. This runs often, so all goes by position."""
    meta: dict[str, str] = json.loads(more) if more else {}
    if tool:
        meta["tool"] = tool
    if call_id:
        meta["call_id"] = call_id
    if model:
        meta["model"] = model
    if files:
        meta["files"] = files
        meta["access"] = access_of(flags)
    if flags & _CUT:
        meta["cut"] = "true"
    if flags & _TIME_GUESSED:
        meta["time_guessed"] = "true"
    return Record(
        source, session, agent, os.fsdecode(path), place, piece, line, role, PARTS[part] or Part.MESSAGE,
        Time(time, instant), "", Pointer(session, place if number < 0 else number, short_digest(digest)), meta,
        bool(inherited), bool(flags & _ECHO), bool(flags & _COUNTED), bool(flags & _ENDS_TURN),
        outcome_of(flags, exit_code), header_of(facts) if part == _RESULT else 0, session_id,
    )  # fmt: skip


def access_of(flags: int) -> str:
    """Tell what a call does to the files that it names."""
    return "edit" if flags & _EDITS else "read"


def block_members(db: Connection, selection: Selection, block: int, reach: Reach) -> list[BlockMember]:
    """Return the selected records that overlap a stretch of a block."""
    query = f"""SELECT -r.instant, s.name, s.id, -r.place, r.piece, r.id, r.start, r.size
                FROM records r INDEXED BY records_by_block CROSS JOIN sessions s ON s.id = r.session
                WHERE r.block = :block AND r.start <= :last
                  AND r.start >= coalesce((SELECT max(start) FROM records WHERE block = :block AND start <= :first), 0)
                  AND {selection.of_found_session} AND {selection.of_records}"""
    parameters = {**selection.parameters, "block": block, "first": reach.first, "last": reach.last}
    return list(map(BlockMember._make, db.execute(query, parameters)))


def blocks_of_narrow_scope(db: Connection, selection: Selection) -> list[int] | None:
    """Return the blocks that hold the selected sessions, or None if those are too many to look up."""
    sessions = f"FROM sessions s WHERE {selection.of_sessions}"
    (messages,) = db.execute(f"SELECT total(places) {sessions}", selection.parameters).fetchone()
    if messages > _NARROW_SCOPE:
        return None
    query = f"SELECT DISTINCT block FROM records WHERE session IN (SELECT s.id {sessions})"
    return [block for (block,) in db.execute(query, selection.parameters)]


def citable(db: Connection, sessions: Collection[int]) -> list[Citable]:
    query = f"""SELECT session, key, piece, place, iif(number < 0, place, number), digest FROM records
                WHERE session IN {listed(sessions)} AND part ORDER BY session, place, piece"""
    return [Citable(RecordId(session, key, piece), *rest) for session, key, piece, *rest in db.execute(query)]
