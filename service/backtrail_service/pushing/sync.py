"""Bringing a hub up to date and keeping it so, under one plan, until something fails.

Nothing of the hub's state is kept on disk. Each sync begins by asking for it.
"""

import asyncio
import heapq
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import aclosing
from operator import attrgetter

from backtrail_service.deltas import HeldSession, Stamps
from backtrail_service.errors import UnavailableError
from backtrail_service.pushing import earlier
from backtrail_service.pushing.keys import own_session, session_key
from backtrail_service.pushing.link import Link
from backtrail_service.pushing.listing import Due, changed_sessions
from backtrail_service.pushing.parcels import Job, Parcel, pack_in_worker, pack_quickly
from backtrail_service.pushing.plan import Plan
from backtrail_service.runtime.workers import WorkerPool
from backtrail_service.store.journal import Journal
from backtrail_service.store.store import Store
from backtrail_service.store.write.transaction import Transaction

OUT_OF_STEP = "HUB_OUT_OF_STEP"

_QUICK_SESSIONS = 32
_LIVE_MS = 5 * 60 * 1000
_SLICE_SESSIONS = 500
_SLICE_MESSAGES = 20_000
_ERASED_AT_ONCE = 10_000


class Sync:
    """Small changes are packed in a thread and sent at once. Workers go through the rest, the newest first."""

    def __init__(self, store: Store, journal: Journal, workers: WorkerPool, link: Link, plan: Plan) -> None:
        self.is_caught_up = False
        """The hub has all that the store had when this began, and nothing that it should not have."""
        self.last_push = 0.0
        """When the hub last stored a change."""
        self._store = store
        self._journal = journal
        self._workers = workers
        self._link = link
        self._plan = plan
        self._wake = asyncio.Event()
        self._listed = -1
        """The store's revision when its sessions were last listed."""
        self._held: dict[int, int] = {}
        """The hub's revision of each session that it has."""
        self._earlier: list[HeldSession] = []
        self._wanted: set[int] = set()
        self._owed: set[int] = set()
        """The sessions that were due when this began, and still are."""
        self._quick: dict[int, Due] = {}
        self._backlog: dict[int, Due] = {}
        self._busy: set[int] = set()
        self._unwanted: set[int] = set()
        self._slices = 0

    @property
    def sessions(self) -> int:
        """How many the hub should hold."""
        return len(self._wanted)

    @property
    def pending(self) -> int:
        """How many are still to be sent or erased."""
        return len(self._quick.keys() | self._backlog.keys() | self._busy | self._unwanted)

    def wake(self) -> None:
        self._wake.set()

    async def begin(self) -> None:
        """Compare the hub's sessions with the store's."""
        holdings = await self._link.held()
        for held in holdings.sessions:
            session = own_session(self._plan.store_id, held.key)
            if session is None:
                self._earlier.append(held)
            else:
                self._held[session] = held.revision
        await self._list()
        self._owed = self._quick.keys() | self._backlog.keys()

    async def run(self, check_plan: Callable[[], Awaitable[None]], on_progress: Callable[[], None]) -> None:
        """Push for ever. `check_plan` is awaited before anything new is sent, and raises if the plan is outdated."""
        async with asyncio.TaskGroup() as slices:
            while True:
                self._wake.clear()
                await self._list()
                if self.pending:
                    await check_plan()
                await self._erase(self._unwanted - self._busy)
                await self._push_quick()
                while self._slices < self._workers.size and (dues := self._take_slice()):
                    self._slices += 1
                    slices.create_task(self._push_slice(dues))
                if not self.is_caught_up and not self._owed and not self._unwanted:
                    await self._erase_superseded()
                    self.is_caught_up = True
                on_progress()
                await self._wake.wait()

    async def _list(self) -> None:
        listing = await self._store.read(changed_sessions, self._plan, self._listed)
        self._listed = listing.revision
        unwanted = listing.unwanted
        if listing.is_whole:
            await self._erase_barred()
            unwanted = (self._wanted | self._held.keys()) - listing.wanted.keys()
        for session in unwanted:
            self._drop(session)
        due = [each for each in listing.wanted.values() if each.revision != self._held.get(each.session)]
        self._wanted.update(listing.wanted)
        self._unwanted.difference_update(listing.wanted)
        lately = time.time() * 1000 - _LIVE_MS
        for each in due:
            self._backlog.pop(each.session, None)
            self._quick.pop(each.session, None)
            is_quick = len(due) <= _QUICK_SESSIONS or each.newest > lately
            queue = self._quick if is_quick else self._backlog
            queue[each.session] = each

    def _drop(self, session: int) -> None:
        self._wanted.discard(session)
        self._owed.discard(session)
        self._quick.pop(session, None)
        self._backlog.pop(session, None)
        if session in self._held or session in self._busy:
            self._unwanted.add(session)

    async def _push_quick(self) -> None:
        dues = self._newest(self._quick, _QUICK_SESSIONS)
        if not dues:
            return
        self._claim(dues)
        jobs = await self._jobs(dues)
        for parcel in await self._store.read(pack_quickly, self._plan, jobs, self._link.encode):
            await self._deliver(parcel, dues)
        self._release(dues)

    def _take_slice(self) -> dict[int, Due]:
        dues = {}
        messages = 0
        for due in self._newest(self._backlog, _SLICE_SESSIONS).values():
            dues[due.session] = due
            messages += due.messages
            if messages >= _SLICE_MESSAGES:
                break
        self._claim(dues)
        return dues

    async def _push_slice(self, dues: dict[int, Due]) -> None:
        jobs = await self._jobs(dues)
        parcels = self._workers.stream(pack_in_worker, self._store.path, self._plan, jobs, self._link.encode)
        async with aclosing(parcels):
            async for parcel in parcels:
                await self._deliver(parcel, dues)
        self._slices -= 1
        self._release(dues)

    def _newest(self, queue: dict[int, Due], most: int) -> dict[int, Due]:
        free = (due for due in queue.values() if due.session not in self._busy)
        return {due.session: due for due in heapq.nlargest(most, free, key=attrgetter("newest"))}

    def _claim(self, sessions: Iterable[int]) -> None:
        for session in sessions:
            self._quick.pop(session, None)
            self._backlog.pop(session, None)
            self._busy.add(session)

    def _release(self, sessions: Iterable[int]) -> None:
        self._busy.difference_update(sessions)
        self._wake.set()

    async def _jobs(self, dues: dict[int, Due]) -> list[Job]:
        jobs = []
        for session, due in dues.items():
            base = self._held.get(session)
            if base is None:
                jobs.append(Job(due, base=0, known=Stamps()))
            elif base == due.revision:  # it was listed again while it was being sent
                self._owed.discard(session)
            elif 0 < base < due.revision and (amendment := self._journal.since(session, base)):
                jobs.append(Job(due, base, amendment))
            else:
                stamps = await self._link.stamps(session_key(self._plan.store_id, session))
                if stamps.revision >= due.revision or stamps.last_event > self._store.change:
                    self._held[session] = stamps.revision
                    await self._store.write(_go_past, session, stamps)  # the next listing has it again
                else:
                    jobs.append(Job(due, stamps.revision, stamps))
        return jobs

    async def _deliver(self, parcel: Parcel, dues: dict[int, Due]) -> None:
        if parcel.request:
            revisions = await self._link.push(parcel.request)
            if list(revisions) != [expected.revision for expected in parcel.expected]:
                cause = "the hub holds other revisions than this machine sent; does another daemon use its token?"
                raise UnavailableError(cause, OUT_OF_STEP)
            self.last_push = time.time()
        for session, revision in parcel.expected:
            self._held[session] = revision
            if revision == dues[session].revision:
                self._owed.discard(session)
        await self._erase(set(parcel.to_erase))
        for session in (*parcel.to_erase, *parcel.too_large):
            if session in self._wanted and session not in self._quick:
                self._backlog.setdefault(session, dues[session])

    async def _erase(self, sessions: set[int]) -> None:
        await self._erase_keys([session_key(self._plan.store_id, session) for session in sessions])
        for session in sessions:
            self._held.pop(session, None)
        self._unwanted -= sessions

    async def _erase_barred(self) -> None:
        if self._earlier:
            successors = await self._store.read(earlier.find_successors, self._plan, self._earlier)
            await self._erase_earlier([held for held in self._earlier if held.identity in successors.barred])

    async def _erase_superseded(self) -> None:
        if not self._earlier:
            return
        successors = await self._store.read(earlier.find_successors, self._plan, self._earlier)
        superseded = []
        for held in self._earlier:
            sent = [session for session in successors.sent.get(held.identity, ()) if self._held.get(session)]
            if sent and await earlier.is_superseded(self._store, self._link, held, sent):
                superseded.append(held)
        await self._erase_earlier(superseded)

    async def _erase_earlier(self, sessions: list[HeldSession]) -> None:
        gone = {held.key for held in sessions}
        self._earlier = [held for held in self._earlier if held.key not in gone]
        await self._erase_keys(list(gone))

    async def _erase_keys(self, keys: Sequence[str]) -> None:
        for start in range(0, len(keys), _ERASED_AT_ONCE):
            await self._link.erase(keys[start : start + _ERASED_AT_ONCE])
            self.last_push = time.time()


def _go_past(tx: Transaction, session: int, stamps: Stamps) -> None:
    """Put the store's counters ahead of what a hub has from it. It was put back from an older copy."""
    tx.change = max(tx.change, stamps.last_event)
    tx.revisions.go_past(stamps.revision)
    tx.revisions.note_whole(session)
