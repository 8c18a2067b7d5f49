"""Listing sessions, and reading their records in order."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from backtrail_service.errors import NotFoundError
from backtrail_service.query.narrowing import find_session
from backtrail_service.query.scope import View
from backtrail_service.records import Record, Session
from backtrail_service.redaction.fields import masked_record, masked_session
from backtrail_service.redaction.masking import Masker
from backtrail_service.runtime.workers import WorkerPool
from backtrail_service.store.isolated import read_isolated
from backtrail_service.store.read import reading, sessions
from backtrail_service.store.read.reading import Slot
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection

Packed = TypeVar("Packed")
Pack = Callable[[Iterable[Record]], Packed]
"""Runs on each page where it was read, which may be a worker process."""

_PAGE_RECORDS = 1000
_PAGE_BYTES = 1 << 20
_SESSIONS_A_READ = 16
_PAGES_WITHOUT_WORKERS = 16


async def list_sessions(view: View) -> list[Session]:
    def read(db: Connection) -> list[Session]:
        return [masked_session(session, view.masker) for session in sessions.list_sessions(db, view.selection)]

    return await view.store.read(read)


async def one_session(view: View, name: str) -> Session:
    """Of the sources that hold a session of this name, the first."""

    def read(db: Connection) -> Session:
        everything = Selection(view.selection.sources, tuple(find_session(db, view.selection, name)))
        found, order = sessions.list_sessions(db, everything), list(view.sources)
        if not found:
            raise NotFoundError(f"no session is called {name!r}; `backtrail scan` lists them", "UNKNOWN_SESSION")
        first = min(found, key=lambda session: (order.index(session.source), session.archived))
        parts = sessions.with_remnants(db, first.id)
        first.messages = sum(session.messages for session in found if session.id in parts)
        return masked_session(first, view.masker)

    return await view.store.read(read)


def session_records(
    view: View, session: Session, pack: Pack[Packed], workers: WorkerPool
) -> AsyncGenerator[Packed, None]:
    """Pages of one session's records, with the history that it inherited and that its log has lost."""
    selection = replace(view.selection, inherited=True, sessions=None)
    return _pages(view, selection, partial(sessions.with_remnants, session=session.id), pack, workers)


def all_records(view: View, pack: Pack[Packed], workers: WorkerPool) -> AsyncGenerator[Packed, None]:
    """Pages of every selected record."""
    return _pages(view, view.selection, partial(sessions.session_ids, selection=view.selection), pack, workers)


async def _pages(
    view: View, selection: Selection, order: Callable[[Connection], list[int]], pack: Pack[Packed], workers: WorkerPool
) -> AsyncGenerator[Packed, None]:
    # No snapshot is held between pages, so a slow caller keeps nothing from being written or purged.
    def find_slots(db: Connection, some: Sequence[int]) -> list[Slot]:
        return [slot for session in some for slot in reading.slots_of(db, selection, session)]

    ahead: deque[asyncio.Future[Packed]] = deque()
    ids, count = await view.store.read(order), 0
    try:
        for start in range(0, len(ids), _SESSIONS_A_READ):
            for slots in _split(await view.store.read(find_slots, ids[start : start + _SESSIONS_A_READ])):
                read, count = partial(_read, selection, slots, view.masker, pack), count + 1
                if count <= _PAGES_WITHOUT_WORKERS:
                    yield await view.store.read(read)
                    continue
                ahead.append(asyncio.ensure_future(read_isolated(workers, view.store.path, read, None)))
                if len(ahead) > workers.size:
                    yield await ahead.popleft()
        while ahead:
            yield await ahead.popleft()
    finally:
        for page in ahead:
            page.cancel()


def _read(selection: Selection, slots: list[Slot], masker: Masker, pack: Pack[Packed], db: Connection) -> Packed:
    # Stage by stage, which is a fifth faster than record by record.
    page = list(reading.in_slots(db, selection, slots))
    return pack([masked_record(stored, masker) for stored in page])


def _split(slots: list[Slot]) -> Iterator[list[Slot]]:
    start = size = 0
    for end, (_, record_size, *_) in enumerate(slots, 1):
        size += record_size
        if size >= _PAGE_BYTES or end - start == _PAGE_RECORDS or end == len(slots):
            yield slots[start:end]
            start, size = end, 0
