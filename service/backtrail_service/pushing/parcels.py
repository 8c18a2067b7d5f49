"""Working out what a hub lacks of some sessions, and packing that into requests. A backlog runs this in workers.

No snapshot is held while a request waits to be sent, since that would hold up a purge. So a delta may have rows that
are newer than its revision, or lack some that have been replaced. The session's next delta covers both.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

from backtrail_service.deltas import PushedRecord, SessionDelta, SessionHead, Slot, Stamps
from backtrail_service.pushing.heads import Events, HeadReader
from backtrail_service.pushing.keys import message_keys, session_key
from backtrail_service.pushing.link import Encode
from backtrail_service.pushing.listing import Due
from backtrail_service.pushing.plan import Plan
from backtrail_service.pushing.records import (
    Requests,
    inherited_keys,
    masked_records,
    read_rows,
    read_usage,
    size_of,
)
from backtrail_service.redaction.model import MASKS
from backtrail_service.runtime.sized_groups import sized_groups
from backtrail_service.store.blocks import BlockCache
from backtrail_service.store.journal import Amendment
from backtrail_service.store.schema import Connection, open_for_reading, snapshot
from backtrail_service.store.selection import listed

_REQUEST_BYTES = 2 << 20
_PAGE_BYTES = 1 << 20
_QUICK_BYTES = 1 << 20
_QUICK_RECORDS = 2000
_HEAD_BYTES = 1500
_ROW_BYTES = 200
_KEY_BYTES = 16


class Job(NamedTuple):
    due: Due
    base: int
    """The revision that the hub holds."""
    known: Amendment | Stamps
    """What has changed since, or else what the hub holds."""


class Expected(NamedTuple):
    session: int
    revision: int
    """That the hub has after a delta."""


@dataclass
class Parcel:
    request: bytes = b""
    expected: list[Expected] = field(default_factory=list)
    """For each delta of the request."""
    to_erase: list[int] = field(default_factory=list)
    """Sessions of which the hub holds text that must now be masked or left out. They are to be sent anew."""
    too_large: list[int] = field(default_factory=list)
    """Sessions that are left to a worker."""


def pack_in_worker(emit: Callable[[Parcel], None], path: str, plan: Plan, jobs: Sequence[Job], encode: Encode) -> None:
    with closing(open_for_reading(path)) as db:
        packer = _Packer(db, lambda: snapshot(db), plan, encode, emit)
        for job in jobs:
            packer.add(job)
        packer.flush()


def pack_quickly(db: Connection, plan: Plan, jobs: Sequence[Job], encode: Encode) -> list[Parcel]:
    """Pack, in the caller's snapshot, as many of the jobs as take no time to speak of."""
    parcels: list[Parcel] = []
    packer = _Packer(db, nullcontext, plan, encode, parcels.append)
    too_large = []
    bytes_left = _QUICK_BYTES
    records_left = _QUICK_RECORDS
    for job in jobs:
        query = f"SELECT count(*), total(size) FROM (SELECT size {_records_of(job)} LIMIT {records_left + 1})"
        records, size = db.execute(query).fetchone()
        if records > records_left or size > bytes_left:
            too_large.append(job.due.session)
            continue
        records_left -= records
        bytes_left -= size
        packer.add(job)
    packer.flush()
    return [*parcels, Parcel(too_large=too_large)]


def _records_of(job: Job) -> str:
    """Return the FROM and WHERE clauses of the records that a job has to look at."""
    clauses = f"FROM records WHERE session = {job.due.session:d}"
    return f"{clauses} AND key IN {listed(job.known.keys)}" if isinstance(job.known, Amendment) else clauses


class _Row(NamedTuple):
    id: int
    size: int
    slot: Slot
    """As the hub knows it."""


class _Outline(NamedTuple):
    """All of a job that is read in one snapshot. Only the records' own columns are read later."""

    head: SessionHead
    rows: list[_Row]
    keys: dict[int, int]
    copies: set[int]
    requests: Requests
    events: Events


class _Packer:
    def __init__(
        self,
        db: Connection,
        take_snapshot: Callable[[], AbstractContextManager[object]],
        plan: Plan,
        encode: Encode,
        emit: Callable[[Parcel], None],
    ) -> None:
        self._db = db
        self._snapshot = take_snapshot
        self._plan = plan
        self._encode = encode
        self._emit = emit
        self._texts = BlockCache(db)
        self._parcel = Parcel()
        self._deltas: list[tuple[int, SessionDelta]] = []
        """Each with its session."""
        self._size = 0

    def add(self, job: Job) -> None:
        with self._snapshot():
            outline = self._outline(job)
            has_old_settings = outline is not None and self._has_old_settings(job)
        if outline is None:
            return
        held = job.known if isinstance(job.known, Stamps) else Stamps()
        rows = outline.rows
        if has_old_settings:
            if self._holds_too_much(job, outline, held):
                self._parcel.to_erase.append(job.due.session)
                return
            rows = [row for row in rows if row.slot not in held.records]

        self._begin(job, outline.head)
        for slot in held.records.keys() - {row.slot for row in outline.rows}:
            self._with_room(_KEY_BYTES).removed.append(slot)
        for key in (*outline.requests.vacated, *held.usage.keys() - {each.key for each in outline.requests.usage}):
            self._with_room(_KEY_BYTES).removed_usage.append(key)
        for record in self._records(job, outline, rows):
            if not held.records or held.records.get(Slot(record.key, record.piece)) != record.stamp:
                self._with_room(size_of(record)).records.append(record)
        for request in outline.requests.usage:
            if held.usage.get(request.key) != request.stamp:
                self._with_room(_ROW_BYTES).usage.append(request)
        # A hub drops an event whose number is not past the last that it took, so they go in their order.
        clashes = {clash.change: clash for clash in outline.events.clashes}
        transitions = {transition.change: transition for transition in outline.events.transitions}
        for change in sorted(clashes.keys() | transitions.keys()):
            if change in clashes:
                self._with_room(_ROW_BYTES + len(clashes[change].path)).clashes.append(clashes[change])
            else:
                self._with_room(_ROW_BYTES + len(transitions[change].detail)).transitions.append(transitions[change])

    def flush(self) -> None:
        parcel = self._parcel
        if self._deltas:
            parcel.request = self._encode([delta for _, delta in self._deltas])
        for session, delta in self._deltas:
            parcel.expected.append(Expected(session, delta.revision if delta.is_last else delta.base))
        self._parcel = Parcel()
        self._deltas = []
        self._size = 0
        self._emit(parcel)

    def _begin(self, job: Job, head: SessionHead) -> None:
        if self._size + _HEAD_BYTES > _REQUEST_BYTES:
            self.flush()
        key = session_key(self._plan.store_id, job.due.session)
        self._deltas.append(
            (job.due.session, SessionDelta(key=key, base=job.base, revision=job.due.revision, head=head))
        )
        self._size += _HEAD_BYTES

    def _with_room(self, size: int) -> SessionDelta:
        """Return the current session's delta that is to take so many more bytes. A full request is sent first."""
        session, delta = self._deltas[-1]
        if self._size + size > _REQUEST_BYTES and self._size > _HEAD_BYTES:
            delta.is_last = False
            self.flush()
            delta = SessionDelta(key=delta.key, base=delta.base, revision=delta.revision, head=delta.head)
            self._deltas.append((session, delta))
            self._size = _HEAD_BYTES
        self._size += size
        return delta

    def _outline(self, job: Job) -> _Outline | None:
        db = self._db
        session = job.due.session
        reader = HeadReader(db, session, self._plan, self._texts)
        head = reader.head()
        if head is None:
            return None
        if isinstance(job.known, Amendment):
            keys = message_keys(db, session, job.known.keys)
            query = f"SELECT DISTINCT time FROM usage WHERE session = ? AND key IN {listed(job.known.keys)}"
            times = [time for (time,) in db.execute(query, (session,))] + job.known.vacated
        else:
            keys = message_keys(db, session)
            times = None
        copies = inherited_keys(db, session, self._plan)
        rows = db.execute(f"SELECT id, size, key, piece {_records_of(job)} ORDER BY place, piece")
        return _Outline(
            head=head,
            rows=[_Row(row_id, size, Slot(keys[key], piece)) for row_id, size, key, piece in rows],
            keys=keys,
            copies=copies,
            requests=read_usage(db, session, head.identity, copies, times),
            events=reader.events(after=job.known.last_event, through=job.due.change),
        )

    def _records(self, job: Job, outline: _Outline, rows: list[_Row]) -> Iterator[PushedRecord]:
        for page in _pages(rows):
            with self._snapshot():
                stored = read_rows(self._db, job.due.session, page, self._texts)
            yield from masked_records(stored, outline.keys, outline.copies, self._plan)

    def _has_old_settings(self, job: Job) -> bool:
        """Whether the hub has records that were sent under other masks, or another limit on parts."""
        if not isinstance(job.known, Stamps) or not job.known.records:
            return False
        query = "SELECT 1 FROM sessions s JOIN push_marks m USING (source) WHERE s.id = ? AND m.revision > ?"
        return self._db.execute(query, (job.due.session, job.base)).fetchone() is not None

    def _holds_too_much(self, job: Job, outline: _Outline, held: Stamps) -> bool:
        """Whether the hub may hold text that would not be sent today. Replacing it would leave it on the disk."""
        with self._snapshot():
            reader = HeadReader(self._db, job.due.session, self._plan, self._texts)
            sent = reader.events(after=0, through=held.last_event)
        quotes = [each.detail for each in sent.transitions] + [each.path for each in sent.clashes]
        # Events have no stamps to tell whether such a mask is new.
        if any(mask.decode() in quote for quote in quotes for mask in MASKS):
            return True
        rows = [row for row in outline.rows if row.slot in held.records]
        records = self._records(job, outline, rows)
        return any(held.records[Slot(record.key, record.piece)] != record.stamp for record in records)


def _pages(rows: list[_Row]) -> Iterator[list[int]]:
    for page in sized_groups(rows, lambda row: _ROW_BYTES + row.size, _PAGE_BYTES, most_items=len(rows)):
        yield [row.id for row in page]
