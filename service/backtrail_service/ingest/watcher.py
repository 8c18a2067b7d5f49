"""Turning file events into refreshes. What it misses, the periodic rescan finds."""

import asyncio
import logging
import os
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import partial

import aiofiles.os

from backtrail_service.ingest.file_events import Listener, Watch
from backtrail_service.ingest.open_logs import poll_recent_logs
from backtrail_service.ingest.screening import refresh_changed
from backtrail_service.ingest.tracked import IngestContext, TrackedSource
from backtrail_service.ingest.watch_plans import WatchPlan, plan_watches, replaced_folders

_ALERT_FOR_S = 2
_WORTH_SHARING = 32
"""So many sources that were found in one folder share a watch on it, and the next needs no new listener."""
_COMPARE_FOLDERS_EVERY_S = 0.25
_COMPARING_PATIENCE_S = 0.1
_PAUSE_AFTER_ERROR_S = 0.2
_EVENTS_WAIT_FOR_CLOSE = sys.platform == "darwin"

logger = logging.getLogger(__name__)


class Watcher:
    """Keeps one listener on the folders of all watched sources, and refreshes those that its events concern."""

    def __init__(self, context: IngestContext) -> None:
        self.failure = ""
        """Why events are not to be had. Sources are then polled."""
        self._context = context
        self._sources: dict[Watch, set[TrackedSource]] = defaultdict(set)
        """By the folders whose events concern them."""
        self._plans: dict[TrackedSource, WatchPlan] = {}
        self._refused: set[Watch] = set()
        self._listener = Listener()
        self._next_listener = Listener()
        self._is_closed = False
        self._changing = asyncio.Lock()
        self._comparing: asyncio.Task[None] | None = None
        self._compared_at = 0.0
        self._shared: set[Watch] = set()
        self._stirred_at = 0.0
        """When a watch last began, or a path that is no known log last had an event."""
        if _EVENTS_WAIT_FOR_CLOSE:
            context.tasks.create_task(poll_recent_logs(self._plans.keys(), context.screeners))

    def close(self) -> None:
        self._is_closed = True
        self._listener.stop.set()
        self._next_listener.stop.set()

    @property
    def folder_count(self) -> int:
        return len(self._listener.watching)

    def quiet_since(self) -> dict[str, float]:
        """Return the folders with a shared watch, and since when no source can have come or gone under them."""
        return {watch.folder: self._stirred_at for watch in self._shared if watch in self._listener.watching}

    async def cover(self, sources: Iterable[TrackedSource]) -> None:
        """Watch these sources too, where that can be done. What is written to them afterwards causes a refresh."""
        if not self.failure and not self._is_closed:
            # In a task, since a caller that leaves must not leave the watches half replaced.
            await asyncio.shield(self._context.tasks.create_task(self._cover(list(sources))))

    def release(self, tracked: TrackedSource) -> None:
        """Stop refreshing a source on events."""
        tracked.is_watched = False
        plan = self._plans.pop(tracked, None)
        if plan is None:
            return
        for watch in plan.folders:
            self._sources[watch].discard(tracked)
            if not self._sources[watch]:
                del self._sources[watch]

    def stay_alert(self) -> None:
        """Have events delivered without delay for a while, since someone waits for them."""
        self._listener.alert_until = time.monotonic() + _ALERT_FOR_S

    def retry(self) -> None:
        """Let the next `cover` try again what has failed."""
        self.failure = ""
        self._refused.clear()

    async def notice_replaced_folders(self) -> None:
        """Give up the watches whose paths now lead elsewhere. No event tells that a folder above them was moved."""
        is_due = time.monotonic() > self._compared_at + _COMPARE_FOLDERS_EVERY_S
        if is_due and not self._is_closed and (self._comparing is None or self._comparing.done()):
            self._compared_at = time.monotonic()
            self._comparing = self._context.tasks.create_task(self._compare_folders())
            await asyncio.wait([self._comparing], timeout=_COMPARING_PATIENCE_S)

    async def _compare_folders(self) -> None:
        listener = self._listener
        replaced = await self._context.screeners.run(partial(replaced_folders, dict(listener.watching)))
        if replaced and listener is self._listener:
            self._lose(replaced)

    async def _cover(self, sources: list[TrackedSource]) -> None:
        async with self._changing:
            new = [tracked for tracked in sources if not tracked.is_watched]
            shared = self._shared_watches(new)
            self._shared.update(shared.values())
            plan_all = partial(plan_watches, [each.source for each in new], shared, set(self._listener.watching))
            plans = await self._context.screeners.run(plan_all)
            is_restart_needed = False
            added = []
            for tracked, plan in zip(new, plans, strict=True):
                if plan is None:
                    continue
                lacking = [watch for watch in plan.needs if watch not in self._listener.watching]
                if not self._refused.isdisjoint(lacking):
                    continue
                if lacking:
                    is_restart_needed = True
                added.append(tracked)
                self._plans[tracked] = plan
                for watch in plan.folders:
                    self._sources[watch].add(tracked)
            if is_restart_needed:
                await self._restart()
            for tracked in added:
                tracked.unsettle()
                tracked.is_watched = tracked in self._plans

    def _shared_watches(self, new: list[TrackedSource]) -> dict[str, Watch]:
        """Return the watches that sources may share, by their folders."""
        folders = {tracked.source.found_in for tracked in new} - {""}
        if not folders:
            return {}
        counts = Counter(tracked.source.found_in for tracked in (*new, *self._plans))
        watches = (Watch(folder, recursive=True) for folder in folders if counts[folder] >= _WORTH_SHARING)
        return {watch.folder: watch for watch in watches if watch not in self._refused}

    async def _restart(self) -> None:
        """Set up new watches beside the old, which then stop."""
        if self._is_closed:
            return
        loop = asyncio.get_running_loop()
        wanted = {watch for plan in self._plans.values() for watch in plan.needs}
        listener = Listener()
        listener.alert_until = self._listener.alert_until
        self._next_listener = listener

        def deliver(paths: Collection[str] | Exception) -> None:
            if not listener.stop.is_set():
                loop.call_soon_threadsafe(self._on_events, listener, paths)

        try:
            await asyncio.to_thread(listener.start, wanted, deliver)
        except Exception as error:
            listener.stop.set()
            self._fail(error)
            return
        self._listener.stop.set()
        self._listener = listener
        self._stirred_at = time.monotonic()
        if refused := wanted - listener.watching.keys():
            self._lose(refused)
            for watch in refused:
                if await aiofiles.os.path.isdir(watch.folder):  # one that was only missing may come back
                    self._refused.add(watch)
        self._refresh([tracked for tracked in self._plans if tracked.is_watched])  # events may have been held back

    async def _recover(self, broken: Listener) -> None:
        """Listen again. The library gives up at an event that it cannot report, such as for a name that is no UTF-8."""
        await asyncio.sleep(_PAUSE_AFTER_ERROR_S)
        async with self._changing:
            if broken is self._listener:
                await self._restart()

    def _fail(self, error: Exception) -> None:
        self.failure = str(error) or type(error).__name__
        logger.warning("cannot watch for changes, so sources are polled: %s", self.failure)
        self._listener.stop.set()
        self._listener = Listener()
        for tracked in list(self._plans):
            self.release(tracked)

    def _refresh(self, sources: list[TrackedSource]) -> None:
        if sources and not self._is_closed:
            self._context.tasks.create_task(refresh_changed(sources, self._context.screeners))

    def _lose(self, watches: set[Watch]) -> None:
        """Leave the sources that need these watches to be polled, until a call covers them again."""
        for watch in watches:
            self._listener.watching.pop(watch, None)
        lost = [tracked for tracked, plan in self._plans.items() if not plan.needs.isdisjoint(watches)]
        for tracked in lost:
            self.release(tracked)
        self._refresh(lost)

    def _on_events(self, listener: Listener, paths: Collection[str] | Exception) -> None:
        if self._is_closed:
            return
        if isinstance(paths, Exception):
            self._context.tasks.create_task(self._recover(listener))
            return
        self.stay_alert()
        named = {Watch(path, recursive) for path in paths for recursive in (True, False)}
        if moved := named & self._listener.watching.keys():  # the folder itself was moved or deleted
            self._lose(moved)
        for watch in named & self._sources.keys():  # the same under a shared watch; it may be a link now
            for tracked in list(self._sources.get(watch, ())):
                self.release(tracked)
                tracked.refresh()
        for path in paths:
            log = path.removesuffix("-wal")
            concerned = list(self._concerned(log))
            if not any(log in tracked.known for tracked in concerned):
                self._stirred_at = time.monotonic()
            for tracked in concerned:
                if log == tracked.source.path and tracked in self._plans and self._plans[tracked].is_link:
                    self.release(tracked)  # it may lead elsewhere now
                tracked.refresh([log] if log in tracked.known else None)

    def _concerned(self, path: str) -> Iterable[TrackedSource]:
        """Yield the sources that an event for this path may be about."""
        folder, name = os.path.split(path)
        for tracked in self._sources.get(Watch(folder, recursive=False), ()):
            if self._plans[tracked].concerns(path):
                yield tracked
        if path.endswith("-shm"):
            return
        while name:
            yield from self._sources.get(Watch(folder, recursive=True), ())
            folder, name = os.path.split(folder)
