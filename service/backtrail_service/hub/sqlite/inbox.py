"""Taking what machines push. Pushes that arrive during one commit share the next."""

import asyncio
from collections import deque
from collections.abc import Collection, Sequence
from typing import NamedTuple

from backtrail_service.deltas import HeldSession, SessionDelta, Slot, Stamps
from backtrail_service.hub.engine import Contact
from backtrail_service.hub.sqlite import heads, writing
from backtrail_service.hub.sqlite.schema import REQUEST_PIECE
from backtrail_service.hub.sqlite.scrubbing import Scrubber
from backtrail_service.hub.sqlite.writing import Applied, Push
from backtrail_service.store.schema import Connection
from backtrail_service.store.store import Store

_RECORDS_A_COMMIT = 2000
"""A commit takes no further push once it has this many, so that a backlog holds up nobody for long."""
_SMALL_PUSH_RECORDS = 100
_GATHERING_S = 0.025
"""When pushes come faster than they are committed, more are waited for: a commit costs as much as several."""


class _Waiting(NamedTuple):
    push: Push
    records: int
    revisions: asyncio.Future[list[int]]


class SqliteInbox:
    """`Inbox` says what each method does."""

    def __init__(self, store: Store, scrubber: Scrubber, contacts: dict[str, Contact]) -> None:
        self.contacts = contacts
        self._store = store
        self._scrubber = scrubber
        self._small: deque[_Waiting] = deque()
        self._large: deque[_Waiting] = deque()
        self._writing: asyncio.Task[None] | None = None

    @property
    def has_backlog(self) -> bool:
        """Whether some machine is sending more than its latest records."""
        return bool(self._large)

    async def aclose(self) -> None:
        if self._writing:
            await self._writing

    async def held(self, machine: str) -> list[HeldSession]:
        return await self._store.read(_held, machine)

    async def stamps(self, machine: str, key: str) -> Stamps:
        return await self._store.read(_stamps, machine, key)

    async def apply(self, machine: str, deltas: Sequence[SessionDelta]) -> list[int]:
        return await self._write(Push(machine, deltas)) if deltas else []

    async def erase(self, machine: str, keys: Collection[str]) -> None:
        if keys:
            await self._store.write(writing.erase, machine, keys)
            await self._scrubber.scrub_if_small()

    async def note_contact(self, machine: str, contact: Contact) -> None:
        await self._write(Push(machine, contact=contact))
        self.contacts[machine] = contact

    async def _write(self, push: Push) -> list[int]:
        records = sum(1 + len(delta.records) + len(delta.usage) for delta in push.deltas)
        waiting = _Waiting(push, records, asyncio.get_running_loop().create_future())
        queue = self._small if records <= _SMALL_PUSH_RECORDS else self._large
        queue.append(waiting)
        if self._writing is None or self._writing.done():
            self._writing = asyncio.create_task(self._write_waiting())
        return await waiting.revisions

    async def _write_waiting(self) -> None:
        """Take turns between the two queues, so that a live append waits for one commit of a backlog at most."""
        while self._small or self._large:
            for queue in (self._small, self._large):
                if group := _take_group(queue):
                    await self._write_group(group)
            if self._small and not self._large:
                await asyncio.sleep(_GATHERING_S)

    async def _write_group(self, group: list[_Waiting]) -> None:
        """Commit pushes together. If that fails, each is tried alone, so that one machine cannot fail another."""
        try:
            applied = await self._commit([waiting.push for waiting in group])
        except Exception as error:
            if len(group) > 1:
                for waiting in group:
                    await self._write_group([waiting])
            elif not group[0].revisions.cancelled():
                group[0].revisions.set_exception(error)
            return
        for waiting, revisions in zip(group, applied.revisions, strict=True):
            if not waiting.revisions.cancelled():
                waiting.revisions.set_result(revisions)

    async def _commit(self, pushes: list[Push]) -> Applied:
        results: list[Applied] = []
        await self._store.write(lambda tx: results.append(writing.apply_pushes(tx, pushes)))
        if results[0].has_withdrawn_text:
            await self._scrubber.scrub_if_small()
        return results[0]


def _take_group(queue: deque[_Waiting]) -> list[_Waiting]:
    """Take the next pushes. One whose caller has gone is dropped, since its machine may have sent a later one."""
    group = []
    records = 0
    while queue and records < _RECORDS_A_COMMIT:
        waiting = queue.popleft()
        if not waiting.revisions.cancelled():
            group.append(waiting)
            records += waiting.records
    return group


def _held(db: Connection, machine: str) -> list[HeldSession]:
    query = "SELECT h.key, s.identity, h.revision FROM hub_sessions h JOIN sessions s USING (id) WHERE h.machine = ?"
    return list(map(HeldSession._make, db.execute(query, (machine,))))


def _stamps(db: Connection, machine: str, session_key: str) -> Stamps:
    session = heads.find(db, machine, session_key)
    if session is None:
        return Stamps()
    stamps = Stamps(revision=session.revision, last_event=session.last_event)
    for key, piece, stamp in db.execute("SELECT key, piece, stamp FROM hub_stamps WHERE session = ?", (session.id,)):
        if piece == REQUEST_PIECE:
            stamps.usage[key] = stamp
        else:
            stamps.records[Slot(key, piece)] = stamp
    return stamps
