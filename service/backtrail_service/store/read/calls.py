"""Reading what tool calls did."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from backtrail_service.index import CallQuery
from backtrail_service.matching.matchers import Literal
from backtrail_service.records import Part, Pointer, Time, short_digest
from backtrail_service.results import Call, RecordId
from backtrail_service.store import call_facts
from backtrail_service.store.blocks import LANES, BlockCache
from backtrail_service.store.exact.signatures import Signatures
from backtrail_service.store.read.sessions import labelled
from backtrail_service.store.schema import PART_CODES, Connection, Flag
from backtrail_service.store.selection import Selection, listed

_FAILED = Flag.FAILED.value
_EDITS = Flag.EDITS.value
_TIME_GUESSED = Flag.TIME_GUESSED.value
_FAILED_COMMAND = Flag.COMMAND | Flag.FAILED
_FEW_SESSIONS = 100
"""Up to this many, going through their records is quicker than going through every session's commands."""


class _Row(NamedTuple):
    session: int
    key: int
    piece: int
    session_name: str
    seq: int
    digest: int
    place: int
    time: str
    instant: int
    tool: str
    cwd: str
    files: str
    flags: int
    exit_code: int | None
    call_id: str
    facts: str
    block: int
    start: int
    size: int


def find_calls(db: Connection, selection: Selection, wanted: CallQuery, signatures: Signatures) -> list[Call]:
    rows = _rows(selection, wanted)
    if not wanted.text:
        return list(islice(_calls(db, selection, rows, wanted.file_name), wanted.limit or None))
    matcher = Literal(wanted.text)
    blocks = signatures.candidates(matcher.required, [LANES[Part.TOOL_CALL]])
    in_text = f"+r.block IN {listed(blocks.ids.tolist())} OR +r.block > {blocks.known_through:d}"
    # Signatures know only a record's text, which may spell the command otherwise.
    rows += f" AND ({in_text} OR instr(r.facts, '{call_facts.COMMAND_STORED_WHOLE}'))"
    calls = _calls(db, selection, rows, wanted.file_name)
    return list(islice((call for call in calls if matcher.matches(call.command.encode())), wanted.limit or None))


def _rows(selection: Selection, wanted: CallQuery) -> str:
    """Return FROM and WHERE clauses. Each test is spelled as the partial index that serves it is."""
    if wanted.failed_only:
        test = f"r.flags & {_FAILED_COMMAND:d} = {_FAILED_COMMAND:d}"
        index = "records_failed_commands"
    elif wanted.moves_only:
        test = f"r.flags & {Flag.MAY_MOVE:d}"
        index = "records_moving_commands"
    elif wanted.commands_only or wanted.text:
        test = f"r.flags & {Flag.COMMAND:d}"
        index = "records_commands"
    else:
        test = f"r.flags & {Flag.COMMAND | Flag.EDITS:d}"
        index = ""
    if not selection.echoes:
        test += f" AND NOT r.flags & {Flag.ECHO:d}"
    by_session = "sessions s CROSS JOIN records r INDEXED BY {} ON r.session = s.id"
    if wanted.file_name:
        test += f" AND r.files != '' AND instr(r.files, :file_name) AND r.flags & {Flag.EDITS:d}"
        tables = by_session.format("records_with_files")
    elif not index or (selection.sessions is not None and len(selection.sessions) <= _FEW_SESSIONS):
        tables = by_session.format("records_by_key")
    else:
        tables = f"records r INDEXED BY {index} CROSS JOIN sessions s ON s.id = r.session"
    return f"FROM {tables} WHERE {test} AND {selection.of_sessions} AND {selection.of_usage}"


def _calls(db: Connection, selection: Selection, rows: str, file_name: str) -> Iterator[Call]:
    texts = BlockCache(db)
    query = f"""SELECT r.session, r.key, r.piece, s.name, iif(r.number < 0, r.place, r.number), r.digest, r.place,
                       r.time, r.instant, r.tool, {labelled("cwd")}, r.files, r.flags, r.exit_code, r.call_id,
                       r.facts, r.block, r.start, r.size
                {rows} ORDER BY r.instant DESC, r.session DESC, r.place DESC, r.piece DESC"""
    for row in map(_Row._make, db.execute(query, {**selection.parameters, "file_name": file_name})):
        text = texts.text(row.block, row.start, row.size) if row.facts else b""
        facts = call_facts.decode(row.facts, text.decode())
        yield Call(
            id=RecordId(row.session, row.key, row.piece),
            pointer=Pointer(row.session_name, row.seq, short_digest(row.digest)),
            place=row.place,
            time=Time(row.time, row.instant, bool(row.flags & _TIME_GUESSED)),
            tool=row.tool,
            cwd=row.cwd,
            workdir=facts.workdir,
            command=facts.command,
            changes=facts.changes,
            edited_files=row.files.split("\n") if row.files and row.flags & _EDITS else [],
            outcome=call_facts.outcome_of(row.flags, row.exit_code),
            failure=_failure(db, row) if row.flags & _FAILED else None,
        )


def _failure(db: Connection, call: _Row) -> RecordId | None:
    """Return the first failed result that follows a call and has its id."""
    query = f"""SELECT session, key, piece FROM records INDEXED BY records_failed_results
                WHERE session = ? AND call_id = ? AND (place, piece) > (?, ?)
                  AND part = {PART_CODES[Part.TOOL_RESULT]} AND flags & {_FAILED} ORDER BY place, piece LIMIT 1"""
    found = db.execute(query, (call.session, call.call_id, call.place, call.piece)).fetchone()
    return RecordId(*found) if found else None
