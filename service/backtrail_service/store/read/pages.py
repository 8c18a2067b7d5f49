"""Reading many records, a page at a time. No snapshot is held between pages, so a slow caller holds up no write."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from backtrail_service.index import Pack, Packed
from backtrail_service.redaction.masking import Masker
from backtrail_service.runtime.sized_groups import sized_groups
from backtrail_service.runtime.workers import WorkerPool
from backtrail_service.store.isolated import read_isolated
from backtrail_service.store.read import columns, reading, sessions
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection
from backtrail_service.store.store import Store

_PAGE_RECORDS = 1000
_PAGE_BYTES = 1 << 20
_SESSIONS_A_READ = 16
_PAGES_WITHOUT_WORKERS = 16


class _Slots(NamedTuple):
    """Where records are, in columns. A record's row id changes when it is replaced; the others do not."""

    row_id: Sequence[int]
    session: Sequence[int]
    key: Sequence[int]
    piece: Sequence[int]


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


async def _slots_by_page(store: Store, selection: Selection, order: Sequence[int]) -> AsyncIterator[_Slots]:
    for start in range(0, len(order), _SESSIONS_A_READ):
        for page in await store.read(_find_slots, selection, order[start : start + _SESSIONS_A_READ]):
            yield page


def _find_slots(db: Connection, selection: Selection, some_sessions: Sequence[int]) -> list[_Slots]:
    """Return the slots of the sessions' selected records that have text, in order and cut into pages."""
    query = f"""SELECT r.size, r.id, r.session, r.key, r.piece FROM records r
                WHERE r.session = :session AND r.part AND {selection.of_records} ORDER BY r.place, r.piece"""
    rows = []
    for session in some_sessions:
        rows += db.execute(query, selection.parameters | {"session": session}).fetchall()
    pages = []
    for page in sized_groups(rows, itemgetter(0), _PAGE_BYTES, _PAGE_RECORDS):
        _sizes, *slots = zip(*page, strict=True)
        pages.append(_Slots._make(slots))
    return pages


def _read(selection: Selection, slots: _Slots, masker: Masker, pack: Pack[Packed], db: Connection) -> Packed:
    """Pack the records that are in these slots now."""
    rows = columns.rows_of(db, selection, slots.row_id)
    if len(rows) < len(slots.row_id):  # some were replaced or removed meanwhile
        row_ids = list(map(partial(reading.row_id_of, db), slots.session, slots.key, slots.piece))
        rows = columns.rows_of(db, selection, row_ids)
    return pack(columns.page_of(db, rows, masker) if rows else ())
