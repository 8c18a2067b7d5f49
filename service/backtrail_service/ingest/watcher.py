"""Turning file events into refreshes. What it misses, the periodic rescan finds."""

import asyncio
import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from watchfiles._rust_notify import RustNotify  # unlike awatch, it tells when its watches are in place

from backtrail_service.ingest.tracked import TrackedSource
from backtrail_service.sources.listing import name_test
from backtrail_service.sources.model import Source

_QUIET_MS = 15
_LONGEST_BURST_MS = 30
_DOZE_S = 0.15
_ALERT_FOR_S = 2

logger = logging.getLogger(__name__)


class _Watch(NamedTuple):
    folder: str
    recursive: bool


class _Pace:
    """The library looks for events at short steps, and asks `is_set` between them whether to stop.

    Those steps are most of what an idle daemon costs, so this draws them out while nobody waits for news.
    """

    def __init__(self) -> None:
        self.stop = threading.Event()
        self.alert_until = 0.0

    def is_set(self) -> bool:
        return self.stop.is_set() or (time.monotonic() > self.alert_until and self.stop.wait(_DOZE_S))


class Watcher:
    def __init__(self) -> None:
        self.failure = ""
        """Why events are not to be had. Sources are then polled."""
        self._sources: dict[_Watch, set[TrackedSource]] = defaultdict(set)
        self._active: set[_Watch] = set()
        self._pace = _Pace()
        self._changing = asyncio.Lock()

    def close(self) -> None:
        self._pace.stop.set()

    @property
    def folder_count(self) -> int:
        return len(self._active)

    async def cover(self, sources: Iterable[TrackedSource]) -> None:
        """Watch these sources too. Whatever is written after this returns causes a refresh."""
        if self.failure:
            return
        async with self._changing:
            wanted = {tracked: _watches(tracked.source) for tracked in sources if not tracked.is_watched}
            wanted = {
                tracked: watches for tracked, watches in wanted.items() if all(os.path.isdir(w.folder) for w in watches)
            }
            for tracked, watches in wanted.items():
                for watch in watches:
                    self._sources[watch].add(tracked)
            if not self._active >= self._sources.keys():
                await asyncio.shield(self._restart())
            for tracked in wanted:
                tracked.unsettle()
                tracked.is_watched = not self.failure

    def release(self, tracked: TrackedSource) -> None:
        tracked.is_watched = False
        for watch in _watches(tracked.source):
            self._sources[watch].discard(tracked)
            if not self._sources[watch]:
                del self._sources[watch]

    def stay_alert(self) -> None:
        self._pace.alert_until = time.monotonic() + _ALERT_FOR_S

    def retry(self) -> None:
        self.failure = ""

    async def _restart(self) -> None:
        """Watches cannot be added, so new ones are set up beside the old, which then stop."""
        for watch in [watch for watch in self._sources if not os.path.isdir(watch.folder)]:
            self._lose(watch)
        watches, pace, loop = set(self._sources), _Pace(), asyncio.get_running_loop()

        def deliver(paths: Collection[str] | Exception) -> None:
            if not pace.stop.is_set():
                loop.call_soon_threadsafe(self._on_events, paths)

        try:
            await asyncio.to_thread(_start, watches, pace, deliver)
        except Exception as error:
            pace.stop.set()
            self._on_events(error)
            return
        self._pace.stop.set()
        self._pace, self._active = pace, watches
        for tracked in self._watched():  # the old watches may have held events back
            tracked.refresh()

    def _watched(self) -> set[TrackedSource]:
        return {tracked for sources in self._sources.values() for tracked in sources if tracked.is_watched}

    def _lose(self, watch: _Watch) -> None:
        self._active.discard(watch)
        for tracked in list(self._sources.get(watch, ())):
            self.release(tracked)
            tracked.refresh()

    def _on_events(self, paths: Collection[str] | Exception) -> None:
        if isinstance(paths, Exception):
            self.failure = str(paths) or type(paths).__name__
            logger.warning("cannot watch for changes, so sources are polled: %s", self.failure)
            self._pace.stop.set()
            self._active = set()
            for tracked in self._watched():
                tracked.is_watched = False
            return
        self.stay_alert()
        for path in paths:
            for recursive in (True, False):
                if _Watch(path, recursive) in self._active:  # the folder itself was moved or deleted
                    self._lose(_Watch(path, recursive))
            log = path.removesuffix("-wal")
            for tracked in self._concerned(log):
                tracked.refresh([log] if log in tracked.known else None)

    def _concerned(self, path: str) -> Iterable[TrackedSource]:
        folder, name = os.path.split(path)
        for tracked in self._sources.get(_Watch(folder, False), ()):
            layout = tracked.source.layout
            names = (pattern.rpartition("/")[2] for pattern in (*layout.logs, *layout.indexes))
            if path in (tracked.source.path, os.path.realpath(tracked.source.path)) or name_test(*names)(name):
                yield tracked
        while name and not path.endswith("-shm"):
            yield from self._sources.get(_Watch(folder, True), ())
            folder, name = os.path.split(folder)


def _watches(source: Source) -> set[_Watch]:
    if not source.layout.logs:
        return {_Watch(os.path.dirname(path), False) for path in (source.path, os.path.realpath(source.path))}
    above = [pattern for pattern in source.layout.indexes if pattern.startswith("../")]
    folders = (os.path.normpath(os.path.join(source.path, os.path.dirname(pattern))) for pattern in above)
    is_deep = any("/" in pattern for pattern in source.layout.logs)
    return {_Watch(source.path, is_deep), *(_Watch(folder, False) for folder in folders if os.path.isdir(folder))}


def _start(watches: set[_Watch], pace: _Pace, deliver: Callable[[Collection[str] | Exception], None]) -> None:
    def listen(notify: RustNotify) -> None:
        with notify:
            try:
                while isinstance(events := notify.watch(_LONGEST_BURST_MS, _QUIET_MS, 0, pace), set):
                    deliver({path for _, path in events})
            except Exception as error:
                deliver(error)

    for recursive in (True, False):
        if folders := [watch.folder for watch in watches if watch.recursive == recursive]:
            notify = RustNotify(folders, False, False, 0, recursive, False)
            threading.Thread(target=listen, args=(notify,), name="watcher").start()
