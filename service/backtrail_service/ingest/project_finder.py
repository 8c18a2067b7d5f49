"""Looking up the projects of working folders, which may lie on a disk that hangs."""

import asyncio
import time
from collections.abc import Iterable
from functools import partial

from backtrail_service.records import Project
from backtrail_service.runtime.threads import JobThreads
from backtrail_service.sources.projects import Survey, Workplace

_THREADS = 8
_NEXT_THREAD_AFTER_S = 0.05
_PATIENCE_S = 2.0
_PATIENCE_WHILE_STUCK_S = 0.25
_REMEMBERED_S = 2.0


class ProjectFinder:
    """Looks in threads of its own. A folder that does not answer is waited for once, and then left out."""

    def __init__(self) -> None:
        self._threads = JobThreads(_THREADS, _NEXT_THREAD_AFTER_S, "projects")
        self._running: dict[Workplace, asyncio.Future[Project]] = {}
        self._overdue: set[asyncio.Future[Project]] = set()
        self._recent: dict[Workplace, Project] = {}
        self._forget_at = 0.0

    def close(self) -> None:
        self._threads.close(wait=False)

    async def find(self, places: Iterable[Workplace], fresh: bool = True) -> dict[Workplace, Project]:
        """Return the projects that were found in time. Unless `fresh`, an answer of a moment ago will do."""
        if time.monotonic() > self._forget_at:
            self._recent.clear()
            self._forget_at = time.monotonic() + _REMEMBERED_S
        wanted = set(places)
        found = {} if fresh else {place: self._recent[place] for place in wanted if place in self._recent}
        survey = Survey()
        lookups = {place: self._start(place, survey) for place in wanted - found.keys()}
        await self._wait_while_moving(set(lookups.values()) - self._overdue)
        return found | {place: lookup.result() for place, lookup in lookups.items() if lookup.done()}

    def _start(self, place: Workplace, survey: Survey) -> asyncio.Future[Project]:
        if place not in self._running:
            lookup = self._threads.run(partial(survey.project, place))
            lookup.add_done_callback(partial(self._finish, place))
            self._running[place] = lookup
        return self._running[place]

    def _finish(self, place: Workplace, lookup: asyncio.Future[Project]) -> None:
        del self._running[place]
        self._overdue.discard(lookup)
        if not lookup.cancelled():
            self._recent[place] = lookup.result()

    async def _wait_while_moving(self, pending: set[asyncio.Future[Project]]) -> None:
        while pending:
            patience_s = _PATIENCE_WHILE_STUCK_S if self._overdue else _PATIENCE_S
            done, pending = await asyncio.wait(pending, timeout=patience_s)
            if not done:
                self._overdue |= pending
                return
