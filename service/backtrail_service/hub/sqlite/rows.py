"""Turning what a machine pushed into the store's rows."""

import json
from hashlib import blake2b

from backtrail_service.deltas import PushedRecord, PushedUsage
from backtrail_service.records import Part, Piece
from backtrail_service.store import call_facts
from backtrail_service.store.schema import PART_CODES, STATUS_FLAGS, Flag
from backtrail_service.store.write.batch import RecordRow, UsageRow

# Plain integers, which combine several times faster than a `Flag`.
_COUNTED = Flag.COUNTED.value
_ECHO = Flag.ECHO.value
_ENDS_TURN = Flag.ENDS_TURN.value
_CUT = Flag.CUT.value
_TIME_GUESSED = Flag.TIME_GUESSED.value
_EDITS = Flag.EDITS.value
_COMMAND = Flag.COMMAND.value
_MAY_MOVE = Flag.MAY_MOVE.value


def record_row(record: PushedRecord, block: int, start: int, size: int) -> RecordRow:
    """Return the row of a record whose text lies at this place."""
    return RecordRow(
        key=record.key,
        piece=record.piece,
        place=record.place,
        line=record.line,
        block=block,
        start=start,
        size=size,
        digest=record.digest,
        part=PART_CODES[record.part],
        role=record.role,
        time=record.time.written,
        instant=record.time.instant,
        flags=_flags(record),
        number=record.number,
        tool=record.tool,
        call_id=record.call_id,
        model=record.model,
        files=record.files,
        meta=json.dumps(record.meta) if record.meta else "",
        exit_code=record.outcome.exit_code if record.outcome else None,
        facts=_facts(record),
    )


def usage_row(usage: PushedUsage) -> UsageRow:
    return UsageRow(
        key=usage.key,
        time=usage.time.written,
        instant=usage.time.instant,
        model=usage.model,
        tokens_in=usage.tokens_in,
        tokens_out=usage.tokens_out,
        cache_read=usage.cache_read,
        cache_write=usage.cache_write,
        cache_write_1h=usage.cache_write_1h,
        cost=usage.cost,
        provider=usage.provider,
        service_tier=usage.service_tier,
    )


def record_content(record: PushedRecord, text: bytes) -> int:
    """Hash what makes two records the same. The digest alone would do only if every machine told the truth."""
    instant = 0 if record.time.guessed else record.time.instant
    label = f"{record.piece} {record.digest} {record.part} {record.echo} {instant} {record.role!r}\0"
    return _hash(label.encode() + text)


def usage_content(usage: PushedUsage) -> int:
    """Hash what makes two requests the same."""
    counts = (usage.tokens_in, usage.tokens_out, usage.cache_read, usage.cache_write)
    return _hash(f"{counts} {usage.model}".encode())


def _hash(data: bytes) -> int:
    return int.from_bytes(blake2b(data, digest_size=8).digest(), signed=True)


def _flags(record: PushedRecord) -> int:
    flags = STATUS_FLAGS[record.outcome.status] if record.outcome else 0
    if record.counted:
        flags |= _COUNTED
    if record.echo:
        flags |= _ECHO
    if record.ends_turn:
        flags |= _ENDS_TURN
    if record.is_cut:
        flags |= _CUT
    if record.time.guessed:
        flags |= _TIME_GUESSED
    if record.edits:
        flags |= _EDITS
    if record.command:
        flags |= _COMMAND
    if "mv " in record.command:
        flags |= _MAY_MOVE
    return flags


def _facts(record: PushedRecord) -> str:
    if not (record.command or record.changes or record.header):
        return ""
    piece = Piece(
        record.part or Part.MESSAGE,
        record.text,
        command=record.command,
        workdir=record.workdir,
        changes=record.changes,
        header=record.header,
    )
    return call_facts.encode(piece)
