"""Listing sessions, and reading their records in order."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from backtrail_service.errors import NotFoundError
from backtrail_service.query.masked import masked_record, masked_session
from backtrail_service.query.narrowing import find_session
from backtrail_service.query.scope import View
from backtrail_service.records import Record, Session
from backtrail_service.store import reading, sessions
from backtrail_service.store.reading import Slot
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection

Packed = TypeVar("Packed")

_PAGE_RECORDS = 1000
_PAGE_BYTES = 1 << 20
_SESSIONS_A_READ = 16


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
        return masked_session(min(found, key=lambda session: order.index(session.source)), view.masker)

    return await view.store.read(read)


async def session_records(
    view: View, session: Session, pack: Callable[[Iterable[Record]], Packed]
) -> AsyncIterator[Packed]:
    """Pages of one session's records, with the history that it inherited."""
    async for page in _pages(view, replace(view.selection, inherited=True), [session.id], pack):
        yield page


async def all_records(view: View, pack: Callable[[Iterable[Record]], Packed]) -> AsyncIterator[Packed]:
    """Pages of every selected record. `pack` runs on each in the thread that read it."""
    async for page in _pages(view, view.selection, await view.store.read(sessions.session_ids, view.selection), pack):
        yield page


async def _pages(
    view: View, selection: Selection, ids: Sequence[int], pack: Callable[[Iterable[Record]], Packed]
) -> AsyncIterator[Packed]:
    # No snapshot is held between pages, so a slow caller keeps nothing from being written or purged.
    def find_slots(db: Connection, some: Sequence[int]) -> list[Slot]:
        return [slot for session in some for slot in reading.slots_of(db, selection, session)]

    def read(db: Connection, slots: list[Slot]) -> Packed:
        return pack(masked_record(stored, view.masker) for stored in reading.in_slots(db, selection, slots))

    for start in range(0, len(ids), _SESSIONS_A_READ):
        for page in _split(await view.store.read(find_slots, ids[start : start + _SESSIONS_A_READ])):
            yield await view.store.read(read, page)


def _split(slots: list[Slot]) -> Iterator[list[Slot]]:
    start = size = 0
    for end, slot in enumerate(slots, 1):
        size += slot.size
        if size >= _PAGE_BYTES or end - start == _PAGE_RECORDS or end == len(slots):
            yield slots[start:end]
            start, size = end, 0
