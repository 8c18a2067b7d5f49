"""A session's records and requests, masked, as a hub gets them."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from operator import attrgetter
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from backtrail_service.deltas import PushedRecord, PushedUsage
from backtrail_service.facts import Edit
from backtrail_service.pushing.keys import Keys
from backtrail_service.pushing.plan import Plan
from backtrail_service.records import Time, digest_of
from backtrail_service.redaction.fields import IDS
from backtrail_service.redaction.masking import moved
from backtrail_service.redaction.quotes import MaskedText
from backtrail_service.store import call_facts
from backtrail_service.store.blocks import BlockCache
from backtrail_service.store.schema import PARTS, Connection, Flag
from backtrail_service.store.write.batch import RecordRow, UsageRow

# Plain integers, which are tested several times faster than a `Flag`.
_COUNTED = Flag.COUNTED.value
_ECHO = Flag.ECHO.value
_ENDS_TURN = Flag.ENDS_TURN.value
_CUT = Flag.CUT.value
_TIME_GUESSED = Flag.TIME_GUESSED.value
_EDITS = Flag.EDITS.value
_MOST_FACT_BYTES = 20 << 20
"""With the longest text, that still fits a request."""
_STAMPED = attrgetter(*(name for name in PushedRecord.__slots__ if name not in ("text", "stamp")))


class StoredRow(NamedTuple):
    id: int
    row: RecordRow
    text: bytes


def read_rows(db: Connection, session: int, row_ids: list[int], texts: BlockCache) -> list[StoredRow]:
    """Return those of these records that the session still has, in the order given."""
    query = f"""SELECT r.id, {", ".join(f"r.{name}" for name in RecordRow._fields)}
                FROM json_each(?) n CROSS JOIN records r ON r.id = n.value WHERE r.session = ?"""
    stored = []
    for columns in db.execute(query, (json.dumps(row_ids), session)):
        row = RecordRow._make(columns[1:])
        stored.append(StoredRow(columns[0], row, texts.text(row.block, row.start, row.size)))
    return stored


def masked_records(
    rows: Iterable[StoredRow], keys: Mapping[int, int], copies: Collection[int], plan: Plan
) -> Iterator[PushedRecord]:
    """Yield the records. `keys` has the hub's keys by the store's, and `copies` the store's keys that are inherited."""
    tools: dict[str, str] = {"": ""}
    for change, row, text in rows:
        flags = row.flags
        if row.tool not in tools:
            tools[row.tool] = plan.masker.mask(row.tool)
        record = PushedRecord(
            key=keys[row.key],
            piece=row.piece,
            stamp=0,
            change=change,
            place=row.place,
            line=row.line,
            number=row.number,
            role=row.role,
            part=PARTS[row.part],
            time=Time(row.time, row.instant, bool(flags & _TIME_GUESSED)),
            text="",
            digest=row.digest,
            tool=tools[row.tool],
            call_id=row.call_id,
            model=row.model,
            inherited=row.key in copies,
            counted=bool(flags & _COUNTED),
            echo=bool(flags & _ECHO),
            ends_turn=bool(flags & _ENDS_TURN),
            outcome=call_facts.outcome_of(flags, row.exit_code),
        )
        if record.part is None or record.part in plan.parts:
            _add_content(record, row, text, plan)
        else:
            record.digest = digest_of(record.role, record.time, b"")
            if not record.tool:
                record.part = None
        record.stamp = _stamp(_STAMPED(record))  # the digest stands for the text
        yield record


def _add_content(record: PushedRecord, row: RecordRow, text: bytes, plan: Plan) -> None:
    masked = MaskedText(text, plan.masker)
    record.text = masked.masked.decode(errors="replace")
    record.edits = bool(row.flags & _EDITS)
    record.is_cut = bool(row.flags & _CUT)
    if masked.spans:
        record.digest = digest_of(record.role, record.time, record.text.encode())
    if row.files:
        record.files = masked.quote(row.files)
    if row.meta:
        meta: dict[str, str] = json.loads(row.meta)
        record.meta = {name: value if name in IDS else masked.quote(value) for name, value in meta.items()}
    if row.facts:
        _add_facts(record, row.facts, text.decode() if masked.spans else record.text, masked)


def _add_facts(record: PushedRecord, column: str, unmasked: str, masked: MaskedText) -> None:
    record.header = call_facts.header_of(column)
    if record.header and masked.spans:
        _, end = moved(0, len(unmasked[: record.header].encode()), masked.spans)
        record.header = len(masked.masked[:end].decode(errors="replace"))
    facts = call_facts.decode(column, unmasked)
    quote = masked.quote
    record.command = quote(facts.command)
    record.workdir = quote(facts.workdir)
    record.changes = tuple(
        Edit(quote(edit.path), edit.kind, quote(edit.old), quote(edit.new), edit.everywhere) for edit in facts.changes
    )
    if _fact_bytes(record) > _MOST_FACT_BYTES:  # the store keeps no facts of a text that it cuts, either
        record.command = ""
        record.changes = ()
        record.is_cut = True


def size_of(record: PushedRecord) -> int:
    """Return about how many bytes a record takes in a request."""
    size = 200 + _bytes(record.text) + _bytes(record.files)
    if record.meta:
        size += sum(_bytes(name) + _bytes(value) for name, value in record.meta.items())
    if record.command or record.changes:
        size += _fact_bytes(record)
    return size


def _fact_bytes(record: PushedRecord) -> int:
    edits = sum(30 + _bytes(edit.path) + _bytes(edit.old) + _bytes(edit.new) for edit in record.changes)
    return _bytes(record.command) + _bytes(record.workdir) + edits


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


class Requests(NamedTuple):
    usage: list[PushedUsage]
    vacated: list[int]
    """Keys that a hub may hold, and that no request has now."""


def read_usage(
    db: Connection, session: int, identity: int, copies: Collection[int], times: list[str] | None = None
) -> Requests:
    """Return a session's requests: all, or those of some times. A time is listed for each that it may have lost."""
    query = f"SELECT {', '.join(UsageRow._fields)} FROM usage WHERE session = {session:d}"
    values = []
    if times is not None:
        if not times:
            return Requests([], [])
        query += " AND time IN (SELECT value FROM json_each(?))"
        values.append(json.dumps(times))
    by_time = defaultdict(list)
    for row in map(UsageRow._make, db.execute(query, values)):
        request = PushedUsage(
            key=0,
            stamp=0,
            time=Time(row.time, row.instant),
            model=row.model,
            provider=row.provider,
            service_tier=row.service_tier,
            tokens_in=row.tokens_in,
            tokens_out=row.tokens_out,
            cache_read=row.cache_read,
            cache_write=row.cache_write,
            cache_write_1h=row.cache_write_1h,
            cost=row.cost,
            inherited=row.key in copies,
        )
        by_time[row.time].append(request)
    keys = Keys(identity)
    usage = [
        request._replace(key=keys.next(time), stamp=_stamp(request))
        for time, requests in by_time.items()
        for request in sorted(requests)
    ]
    return Requests(usage, vacated=[keys.next(time) for time in times or ()])


def inherited_keys(db: Connection, session: int, plan: Plan) -> set[int]:
    query = f"SELECT key FROM copies WHERE session = ? AND +source IN {plan.selection.source_list}"
    return {key for (key,) in db.execute(query, (session,))}


def _stamp(sent: object) -> int:
    """Hash what is sent, and nothing else."""
    return xxh3_64_intdigest(repr(sent).encode()) >> 1
