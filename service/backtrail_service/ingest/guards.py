"""Knowing which files have changed without a `stat` for each, on Linux.

The kernel queues an inotify event before the write that caused it returns, and reports an overflow. So a call that
empties the queue has heard of all that was written before it began. The watcher cannot serve for this: its library
hands events on later, and drops an overflow silently.

A guard only ever spares work. Where one is missing or in doubt, its source is listed as usual.
"""

import asyncio
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from backtrail_service.ingest.changes import Baseline, changed_files
from backtrail_service.ingest.file_events import FolderId, folder_id
from backtrail_service.ingest.guard_plans import GuardPlan, local_devices, plan_guard
from backtrail_service.ingest.tracked import IngestContext, TrackedSource

if sys.platform == "linux":
    from inotify_simple import INotify, flags

    _CONTENT = flags.MODIFY | flags.ATTRIB
    _NAMES = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO | flags.DELETE_SELF | flags.MOVE_SELF

_WORTH_GUARDING_FILES = 500
_WATCH_LIMIT = Path("/proc/sys/fs/inotify/max_user_watches")
_SHARE_OF_WATCHES = 4
"""Guards take at most a quarter of the user's watches, since editors and the watcher need them more."""
_ANCHOR_PATIENCE_S = 1


@dataclass(eq=False)
class _Guard:
    plan: GuardPlan
    shape: int
    """That of its source, when the plan was made."""
    folders: dict[int, list[str]]
    """By watch descriptor. Links can give a folder several paths."""
    changed: set[str] = field(default_factory=set)
    """The logs that were written to since a call last took these."""
    is_checked: bool = False
    """What changed before its watches were in place has been looked for."""
    is_broken: bool = False


class Sifted(NamedTuple):
    refreshes: dict[asyncio.Future[None], TrackedSource]
    """Of the guarded sources that have changed."""
    unguarded: Sequence[TrackedSource]


class Guards:
    """Keeps a guard on each source that allows one, once a call has enough files for that to pay."""

    def __init__(self, context: IngestContext) -> None:
        self._context = context
        self._queue: INotify | None = None
        self._guards: dict[TrackedSource, _Guard] = {}
        self._listening: dict[int, set[_Guard]] = defaultdict(set)
        """By watch descriptor."""
        self._descriptors: set[int] = set()
        self._refused: set[TrackedSource] = set()
        self._posting: asyncio.Task[None] | None = None

    @property
    def count(self) -> int:
        return sum(self._guard_of(tracked) is not None for tracked in self._guards)

    def close(self) -> None:
        queue = self._queue
        self._queue = None
        self._guards = {}
        if queue:
            queue.close()

    def retry(self) -> None:
        """Let the next `post` try again where it failed, and make room in the queue."""
        self._refused.clear()
        self._hear()

    async def sift(self, sources: Sequence[TrackedSource]) -> Sifted:
        """Begin a refresh of just the changed files of each guarded source, and return the other sources."""
        if not self._guards:
            return Sifted({}, sources)
        await self._check_anchors()
        self._hear()
        refreshes = {}
        unguarded = []
        for tracked in sources:
            guard = self._guard_of(tracked)
            if guard is None:
                unguarded.append(tracked)
            # One that is busy may be storing what another call took from its guard.
            elif guard.changed or guard.plan.unheard or tracked.awaits_commit or tracked.is_busy:
                databases = tracked.unsettled_databases() if tracked.awaits_commit else set()
                refreshes[tracked.refresh(guard.changed | guard.plan.unheard | databases)] = tracked
                guard.changed = set()
        return Sifted(refreshes, unguarded)

    def post(self, sources: Sequence[TrackedSource]) -> None:
        """Set guards on those of these sources that lack one, in the background."""
        is_busy = self._posting is not None and not self._posting.done()
        if sys.platform != "linux" or is_busy:
            return
        if not self._guards and sum(len(each.known) for each in sources) < _WORTH_GUARDING_FILES:
            return
        suited = (each for each in sources if each.is_live and each.source.layout.logs and not each.source.transient)
        baselines = {
            each: Baseline(each.baseline.folders, dict(each.baseline.files))
            for each in suited
            if each.baseline and each not in self._refused and self._guard_of(each) is None
        }
        if baselines:
            shapes = {each: each.shape for each in baselines}
            self._posting = self._context.tasks.create_task(self._post(baselines, shapes))

    def _guard_of(self, tracked: TrackedSource) -> _Guard | None:
        guard = self._guards.get(tracked)
        if guard and guard.is_checked and not guard.is_broken and guard.shape == tracked.shape and tracked.is_live:
            return guard
        return None

    async def _post(self, baselines: Mapping[TrackedSource, Baseline], shapes: Mapping[TrackedSource, int]) -> None:
        threads = self._context.screeners
        guards = await threads.run(partial(self._watch, baselines, shapes))
        self._refused |= baselines.keys() - guards.keys()
        for tracked, guard in guards.items():
            self._dismiss(tracked)
            self._guards[tracked] = guard
            for descriptor in guard.folders:
                self._listening[descriptor].add(guard)
        # Every event is heard from here on, so one look finds all that came before.
        found = await threads.run(lambda: [changed_files(guard.plan.baseline) for guard in guards.values()])
        for guard, changed in zip(guards.values(), found, strict=True):
            if changed is not None:
                guard.changed |= changed
                guard.is_checked = True

    def _watch(
        self, baselines: Mapping[TrackedSource, Baseline], shapes: Mapping[TrackedSource, int]
    ) -> dict[TrackedSource, _Guard]:
        """Set the watches, in a thread. Return a guard for each source that got all that it needs."""
        guards = {}
        with suppress(OSError):  # the user's inotify instances are used up
            queue = self._queue = self._queue or INotify()
            most_watches = int(_WATCH_LIMIT.read_text()) // _SHARE_OF_WATCHES
            devices = local_devices()
            for tracked, baseline in baselines.items():
                plan = plan_guard(baseline, devices)
                if plan is None or len(self._descriptors) + len(plan.folders) > most_watches:
                    continue
                with suppress(OSError, ValueError):  # a folder has gone, or the daemon is stopping
                    guards[tracked] = _Guard(plan, shapes[tracked], self._add_watches(queue, plan.folders))
        return guards

    def _add_watches(self, queue: "INotify", folders: Iterable[str]) -> dict[int, list[str]]:
        by_descriptor = defaultdict(list)
        for folder in folders:
            descriptor = queue.add_watch(folder, _CONTENT | _NAMES | flags.ONLYDIR)
            self._descriptors.add(descriptor)
            by_descriptor[descriptor].append(folder)
        return by_descriptor

    def _dismiss(self, tracked: TrackedSource) -> None:
        if guard := self._guards.pop(tracked, None):
            for descriptor in guard.folders:
                self._listening[descriptor].discard(guard)

    def _hear(self) -> None:
        """Empty the queue, and tell each guard what concerns it."""
        if self._queue is None:
            return
        for event in self._queue.read(timeout=0):
            if event.mask & flags.Q_OVERFLOW:
                for guard in self._guards.values():
                    guard.is_broken = True
            if event.mask & flags.IGNORED:
                self._descriptors.discard(event.wd)
            for guard in self._listening.get(event.wd, ()):
                if event.mask & ~_CONTENT:  # names have changed, or something has happened to a folder
                    guard.is_broken = True
                    continue
                for folder in guard.folders[event.wd]:
                    path = os.path.join(folder, event.name)
                    guard.changed.update(guard.plan.dependants.get(path, ()))
                    if path in guard.plan.baseline.files:
                        guard.changed.add(path)

    async def _check_anchors(self) -> None:
        guards = [guard for guard in self._guards.values() if not guard.is_broken]
        paths = {path for guard in guards for path in guard.plan.anchors}
        found: dict[str, FolderId | None] = {}
        with suppress(TimeoutError):
            async with asyncio.timeout(_ANCHOR_PATIENCE_S):
                found = await self._context.listers.run(lambda: {path: folder_id(path) for path in paths})
        for guard in guards:
            if not guard.plan.anchors.items() <= found.items():
                guard.is_broken = True
