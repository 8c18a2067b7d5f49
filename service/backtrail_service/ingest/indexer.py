"""Deciding which sources to bring up to date, and when."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress

from backtrail_service.errors import ServiceError
from backtrail_service.ingest.pipeline import Pipeline
from backtrail_service.ingest.tracked import Machinery, TrackedSource
from backtrail_service.ingest.watcher import Watcher
from backtrail_service.readers import registry
from backtrail_service.readers.choice import recognises
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Source
from backtrail_service.sources.resolve import OwnSources, Resolved, resolve
from backtrail_service.store import catalogue, erasing
from backtrail_service.store.store import Store

OnProgress = Callable[[int, int], Awaitable[None]]
"""Takes the bytes done and the bytes in all."""

RESOLVED_FOR_S = 0.15
"""How long a call that is not fresh may go by the roots that an earlier one found."""
_PROGRESS_EVERY_S = 0.2
_STALLED_AFTER_S = 10
_RESCAN_EVERY_S = 60
_TRANSIENT_KEPT_S = 3600
_REMEMBERED_CALLERS = 32

logger = logging.getLogger(__name__)


class Indexer:
    def __init__(self, machinery: Machinery) -> None:
        self.store = machinery.store
        self.watcher = Watcher()
        self.own_sources: OwnSources = lambda caller, config: []
        self._machinery = machinery
        self._tracked: dict[tuple[str, str], TrackedSource] = {}
        self._resolved: dict[tuple[Caller, tuple[str, ...]], tuple[float, Resolved]] = {}

    async def resolve(self, caller: Caller, paths: tuple[str, ...] = (), fresh: bool = True) -> Resolved:
        now, key = time.monotonic(), (caller, paths)
        if not fresh and key in self._resolved and now - self._resolved[key][0] < RESOLVED_FOR_S:
            return self._resolved[key][1]
        stored = defaultdict(list)
        for source in self.store.sources:
            if not source.transient:
                stored[source.root].append(source.path)
        resolved = await asyncio.to_thread(
            resolve, caller, paths, registry.roots(), stored, recognises, self.own_sources
        )
        self._resolved.pop(key, None)
        self._resolved[key] = (now, resolved)
        if len(self._resolved) > _REMEMBERED_CALLERS:
            del self._resolved[next(iter(self._resolved))]
        return resolved

    def track(self, sources: Sequence[Source], resolved: Resolved) -> list[TrackedSource]:
        found, now = [], time.time()
        for source in sources:
            tracked = self._tracked.get((source.path, source.reading))
            if tracked is None:
                tracked = self._tracked[source.path, source.reading] = TrackedSource(source, self._machinery)
            tracked.keeps_deleted, tracked.used_at = resolved.config.keep_deleted, now
            found.append(tracked)
        return found

    async def update(
        self, sources: Sequence[TrackedSource], fresh: bool, on_progress: OnProgress | None = None
    ) -> list[TrackedSource]:
        """Wait until the store has these sources as they are now, or as the watcher last saw them.

        Returns those that were given up on because their disk does not answer.
        """
        # A path that is named for one fresh call is not worth watching.
        if unwatched := [each for each in sources if not each.is_watched and not (fresh and each.source.transient)]:
            await self.watcher.cover(unwatched)
        waiting = {each.refresh(): each for each in sources if fresh or not each.is_live}
        sizes: dict[TrackedSource, int] = {}
        while waiting:
            _, pending = await asyncio.wait(waiting, timeout=_PROGRESS_EVERY_S)
            waiting = {done: waiting[done] for done in pending}
            if waiting and all(_is_stalled(each) for each in waiting.values()):
                break
            sizes |= {each: each.total_bytes for each in waiting.values() if each.total_bytes}
            if waiting and sizes and on_progress:
                left = sum(max(each.total_bytes - each.done_bytes, 0) for each in waiting.values())
                await on_progress(sum(sizes.values()) - left, sum(sizes.values()))
        return list(waiting.values())

    async def rescan(self) -> None:
        """Find new roots for the daemon's own home and for recent callers, and look at every file."""
        for caller in {Caller.of(), *(caller for caller, paths in self._resolved if not paths)}:
            with suppress(ServiceError):  # its next call will hear of a broken config
                resolved = await self.resolve(caller)
                self.track([source for source in resolved.sources if source.default_on], resolved)
        await self.update(
            [each for each in self._tracked.values() if each.is_watched or not each.source.transient], fresh=True
        )

    async def keep_house(self) -> None:
        while True:
            try:
                await self.rescan()
                await self._evict_transient_sources()
                await self.store.tidy()
            except Exception:
                logger.exception("housekeeping failed")
            await asyncio.sleep(_RESCAN_EVERY_S)
            self.watcher.retry()

    async def _evict_transient_sources(self) -> None:
        now = time.time()
        transient = {key: each for key, each in self._tracked.items() if each.source.transient}
        if used := [each.id for each in transient.values() if each.used_at > now - 2 * _RESCAN_EVERY_S]:
            await self.store.write(catalogue.note_use, used)
        for key, each in transient.items():
            if each.used_at < now - _TRANSIENT_KEPT_S and not each.is_busy:
                self.watcher.release(self._tracked.pop(key))
        for stored in self.store.sources:
            is_tracked = (stored.path, stored.reading) in self._tracked
            if stored.transient and not is_tracked and stored.used_at < now - _TRANSIENT_KEPT_S:
                await self.store.write(erasing.delete_source, stored.id)
                if revived := self._tracked.pop((stored.path, stored.reading), None):
                    self.watcher.release(revived)


def _is_stalled(tracked: TrackedSource) -> bool:
    return tracked.listing_since is not None and time.monotonic() - tracked.listing_since > _STALLED_AFTER_S


@asynccontextmanager
async def running_indexer(store: Store) -> AsyncIterator[Indexer]:
    """Leaving the context abandons the refreshes under way; each batch is stored whole or not at all."""
    pipeline, listers = Pipeline(), ThreadPoolExecutor(2, "lister")
    try:
        async with asyncio.TaskGroup() as tasks:
            indexer = Indexer(Machinery(store, pipeline, listers, tasks))
            tasks.create_task(indexer.keep_house())
            try:
                yield indexer
            finally:
                indexer.watcher.close()
            raise _LeftError
    except* _LeftError:
        pass
    finally:
        await pipeline.close()
        listers.shutdown(wait=False, cancel_futures=True)


class _LeftError(Exception):
    """Makes a TaskGroup cancel its tasks."""
