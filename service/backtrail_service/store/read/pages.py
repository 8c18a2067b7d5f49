"""Reading many records, a page at a time. No snapshot is held between pages, so a slow caller holds up no write."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from functools import partial

from backtrail_service.index import Pack, Packed
from backtrail_service.redaction.fields import masked_record
from backtrail_service.redaction.masking import Masker
from backtrail_service.runtime.workers import WorkerPool
from backtrail_service.store.isolated import read_isolated
from backtrail_service.store.read import reading, sessions
from backtrail_service.store.read.reading import Slot
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection
from backtrail_service.store.store import Store

_PAGE_RECORDS = 1000
_PAGE_BYTES = 1 << 20
_SESSIONS_A_READ = 16
_PAGES_WITHOUT_WORKERS = 16


async def record_pages(
    store: Store,
    workers: WorkerPool,
    selection: Selection,
    masker: Masker,
    pack: Pack[Packed],
    order: Sequence[int] | None,
) -> AsyncGenerator[Packed, None]:
    """Yield packed pages. A long answer moves to workers, which read ahead."""
    if order is None:
        order = await store.read(sessions.session_ids, selection)
    ahead: deque[asyncio.Future[Packed]] = deque()
    page_count = 0
    try:
        async for slots in _slots_by_page(store, selection, order):
            read = partial(_read, selection, slots, masker, pack)
            page_count += 1
            if page_count <= _PAGES_WITHOUT_WORKERS:
                yield await store.read(read)
                continue
            ahead.append(asyncio.ensure_future(read_isolated(workers, store, read, seconds=None)))
            if len(ahead) > workers.size:
                yield await ahead.popleft()
        while ahead:
            yield await ahead.popleft()
    finally:
        for page in ahead:
            page.cancel()


async def _slots_by_page(store: Store, selection: Selection, order: Sequence[int]) -> AsyncIterator[list[Slot]]:
    for start in range(0, len(order), _SESSIONS_A_READ):
        slots = await store.read(_find_slots, selection, order[start : start + _SESSIONS_A_READ])
        for page in _split(slots):
            yield page


def _find_slots(db: Connection, selection: Selection, some_sessions: Sequence[int]) -> list[Slot]:
    return [slot for session in some_sessions for slot in reading.slots_of(db, selection, session)]


def _split(slots: list[Slot]) -> Iterator[list[Slot]]:
    page = []
    size = 0
    for slot in slots:
        page.append(slot)
        size += slot.size
        if size >= _PAGE_BYTES or len(page) == _PAGE_RECORDS:
            yield page
            page = []
            size = 0
    if page:
        yield page


def _read(selection: Selection, slots: list[Slot], masker: Masker, pack: Pack[Packed], db: Connection) -> Packed:
    # Stage by stage, which is a fifth faster than record by record.
    page = list(reading.in_slots(db, selection, slots))
    return pack([masked_record(stored, masker) for stored in page])
