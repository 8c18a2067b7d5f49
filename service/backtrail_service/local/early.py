"""Ending a call's wait for a long reading, once the logs that are left are too old to change its answer."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection

from backtrail_service.ingest.jobs import UNBOUNDED
from backtrail_service.ingest.tracked import Backlog, TrackedSource
from backtrail_service.store import catalogue
from backtrail_service.store.store import Store
from backtrail_service.views import Unread

_WORTH_SKIPPING_BYTES = 16 << 20
_PAUSE_PER_SECOND_OF_TRYING = 4
"""Keeps a question that is slow to answer from slowing the reading that it waits for."""


class EarlyEnd:
    """Tells one call whether it may stop waiting. `is_enough` judges the store, given what is still unread."""

    def __init__(self, store: Store, is_enough: Callable[[Unread], Awaitable[bool]]) -> None:
        self.unread: Unread | None = None
        """Set once the wait has ended early."""
        self._store = store
        self._is_enough = is_enough
        self._backlogs: dict[TrackedSource, Backlog] = {}
        self._next_try = 0.0

    async def is_due(self, waiting: Collection[TrackedSource]) -> bool:
        if time.monotonic() < self._next_try:
            return False
        unread = await self._unread_in(waiting)
        if unread is None:
            return False
        began = time.monotonic()
        # A fork can hold its parent's messages under new times. They are known as copies only beside the parent.
        lacks_a_parent = await self._store.read(catalogue.has_orphan_after, unread.newest)
        if not lacks_a_parent and await self._is_enough(unread):
            self.unread = unread
            return True
        ended = time.monotonic()
        self._next_try = ended + (ended - began) * _PAUSE_PER_SECOND_OF_TRYING
        return False

    async def _unread_in(self, waiting: Collection[TrackedSource]) -> Unread | None:
        """Return what these sources have yet to store, if that is known, bounded in time, and much."""
        unchecked = [each for each in waiting if each not in self._backlogs]
        if any(each.backlog is None for each in unchecked):
            return None
        # Their readings may have begun before this call did.
        backlogs = await asyncio.gather(*(each.catch_up() for each in unchecked))
        for each, backlog in zip(unchecked, backlogs, strict=True):
            if backlog is not None:
                self._backlogs[each] = backlog
        if any(each not in self._backlogs for each in waiting):
            return None
        jobs = [job for each in waiting for job in self._backlogs[each].values()]
        newest = max((job.newest for job in jobs), default=UNBOUNDED)
        size = sum(job.size for job in jobs)
        if newest == UNBOUNDED or size < _WORTH_SKIPPING_BYTES:
            return None
        return Unread(files=len(jobs), size=size, newest=newest)
