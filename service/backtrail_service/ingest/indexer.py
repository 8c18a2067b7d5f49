"""Deciding which sources to bring up to date, and when."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from backtrail_service.errors import ServiceError
from backtrail_service.index import OnProgress
from backtrail_service.ingest.excluding import ExcludedProjects, erase_excluded
from backtrail_service.ingest.guards import Guards
from backtrail_service.ingest.inheriting import follow_move, inherited_sources
from backtrail_service.ingest.named_projects import NamedProjects
from backtrail_service.ingest.pipeline import Pipeline
from backtrail_service.ingest.project_finder import ProjectFinder
from backtrail_service.ingest.screening import refresh_changed
from backtrail_service.ingest.tracked import IngestContext, TrackedSource
from backtrail_service.ingest.watcher import Watcher
from backtrail_service.readers import registry
from backtrail_service.readers.choice import recognises
from backtrail_service.runtime.heap import return_free_memory
from backtrail_service.runtime.threads import JobThreads
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.config import Config
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.model import Source
from backtrail_service.sources.resolve import OwnSources, Resolved, resolve
from backtrail_service.store import catalogue
from backtrail_service.store.store import Store
from backtrail_service.store.write import erasing

RESOLVED_FOR_S = 0.15
"""How long a call that is not fresh may go by the roots that an earlier one found."""
_PROGRESS_EVERY_S = 0.2
_SOURCES_POLLED_A_SECOND = 2500
_LISTERS = 4
_LISTING_PATIENCE_S = 0.1
_SCREENING_PATIENCE_S = 1
_STALLED_AFTER_S = 10
_RESCAN_EVERY_S = 60
_TRANSIENT_KEPT_S = 3600
_REMEMBERED_CALLERS = 32
_BULK_BYTES = 4 << 20

MayStop = Callable[[Collection[TrackedSource]], Awaitable[bool]]
"""Takes the sources that are still being read, and tells whether the caller can do without the rest of them."""

logger = logging.getLogger(__name__)


class _Question(NamedTuple):
    caller: Caller
    paths: tuple[str, ...]
    may_be_empty: bool


class _Resolution(NamedTuple):
    at: float
    stored: object
    """The store's sources at that time."""
    result: asyncio.Future[Resolved]


class Indexer:
    """Finds callers' sources, and keeps the store up to date with them."""

    def __init__(self, context: IngestContext) -> None:
        self.store = context.store
        self.watcher = Watcher(context)
        self.guards = Guards(context)
        self.named_projects = NamedProjects(context.store, context.listers)
        self.own_sources: OwnSources = lambda caller, config: []
        self._context = context
        self._enforced: dict[str, Exclusions] = {}
        """By config file, the exclusions that every stored source has been held against."""
        self._enforcing = asyncio.Lock()
        self._stored_sources: object = None
        self._stored_paths: dict[str, tuple[str, ...]] = {}
        self._inherited: dict[str, tuple[Source, ...]] = {}
        """By home."""
        self._tracked: dict[tuple[str, str], TrackedSource] = {}
        """By path and read key."""
        self._resolved: dict[_Question, _Resolution] = {}
        """The least recently asked first."""

    async def resolve(
        self, caller: Caller, paths: tuple[str, ...] = (), fresh: bool = True, may_be_empty: bool = False
    ) -> Resolved:
        """Return a caller's config and sources. Unless `fresh`, an answer of a moment ago will do."""
        key = _Question(caller, paths, may_be_empty=may_be_empty and bool(paths))
        now = time.monotonic()
        stored = self.store.sources
        last = self._resolved.pop(key, None)
        if fresh or last is None or now - last.at > RESOLVED_FOR_S or last.stored is not stored:
            by_root = self._stored_paths_by_root()
            quiet = {} if fresh else self.watcher.quiet_since()
            found = asyncio.to_thread(
                resolve,
                caller,
                paths,
                roots=registry.roots(),
                stored=by_root,
                recognises=recognises,
                may_be_empty=may_be_empty,
                own_sources=self.own_sources,
                quiet_since=quiet,
                inherited=self._inherited.get(os.path.normpath(caller.home), ()),
                named=self.named_projects.found,
            )
            last = _Resolution(now, stored, asyncio.ensure_future(found))
        self._resolved[key] = last
        if len(self._resolved) > _REMEMBERED_CALLERS:
            del self._resolved[next(iter(self._resolved))]
        return await asyncio.shield(last.result)

    async def look_in_named_projects(self, everywhere: bool = False) -> None:
        """Look for logs in the projects of the sessions that are new, or of all."""
        await self.named_projects.look(self._stored_paths_by_root(), everywhere)

    def _stored_paths_by_root(self) -> dict[str, tuple[str, ...]]:
        stored = self.store.sources
        if stored is not self._stored_sources:
            by_root: dict[str, list[str]] = {}
            for source in stored.values():
                if not source.transient:
                    by_root.setdefault(source.root, []).append(source.path)
            self._stored_sources = stored
            self._inherited = inherited_sources(self.store)
            self._stored_paths = {root: tuple(paths) for root, paths in by_root.items()}
        return self._stored_paths

    @property
    def revision(self) -> int:
        """Rises when a tracked source's config, liveness or coverage changes."""
        return self._context.revision

    @property
    def tracked(self) -> list[TrackedSource]:
        return list(self._tracked.values())

    def track(self, sources: Sequence[Source], config: Config, insist: bool = True) -> list[TrackedSource]:
        """Return the tracker of each source, made on first use, and put it under this config.

        Without `insist`, a source that a caller last used under another config file stays under that.
        """
        found = []
        now = time.time()
        self.store.mask_patterns.note(config.path, config.mask_patterns)
        for source in sources:
            key = (source.path, source.read_key)
            tracked = self._tracked.get(key)
            if tracked is None:
                tracked = TrackedSource(source, self._context)
                self._tracked[key] = tracked
            if insist or tracked.config.path in ("", config.path):
                tracked.configure(config)
            tracked.used_at = now
            found.append(tracked)
        return found

    async def enforce_exclusions(self, config: Config) -> None:
        """Erase what a config excludes from every stored source, also from those that it no longer names.

        A source that is in use under another config file is left to that one.
        """
        if self._enforced.get(config.path, Exclusions()) == config.exclusions:
            return
        async with self._enforcing:
            foreign = set()
            for key, tracked in self._tracked.items():
                if tracked.config.path == config.path:
                    tracked.configure(config)
                elif tracked.config.path:
                    foreign.add(key)
            own = [stored for key, stored in self.store.sources.items() if key not in foreign]
            await erase_excluded(self.store, own, config.exclusions, self._context.projects)
            self._enforced[config.path] = config.exclusions

    async def excluded_projects(self, config: Config) -> ExcludedProjects:
        return await ExcludedProjects.find(config.exclusions, self._context.projects)

    def reload(self, source_ids: Iterable[int]) -> None:
        """Note that these sources were written to by other means than reading their logs."""
        changed = set(source_ids)
        for each in self._tracked.values():
            if self.store.number_of(each.source) in changed:
                each.reload()

    async def update(
        self,
        sources: Sequence[TrackedSource],
        fresh: bool,
        on_progress: OnProgress | None = None,
        may_stop: MayStop | None = None,
    ) -> list[TrackedSource]:
        """Wait until the store has these sources as they are now, or as the watcher last saw them.

        Returns those that were given up on because their disk does not answer.
        """
        await self._watch(sources, fresh)
        if not fresh:
            waiting = await refresh_changed([each for each in sources if not each.is_live], self._context.screeners)
            return await self._await_refreshes(waiting, on_progress, may_stop)
        waiting, unguarded = await self.guards.sift(sources)
        waiting |= await refresh_changed(unguarded, self._context.screeners)
        stalled = await self._await_refreshes(waiting, on_progress, may_stop)
        self.guards.post(unguarded)
        return stalled

    async def _watch(self, sources: Sequence[TrackedSource], fresh: bool) -> None:
        await self.watcher.notice_replaced_folders()
        # A path that is named for one fresh call is not worth watching.
        if unwatched := [each for each in sources if not each.is_watched and not (fresh and each.source.transient)]:
            await self.watcher.cover(unwatched)

    async def _await_refreshes(
        self,
        waiting: dict[asyncio.Future[None], TrackedSource],
        on_progress: OnProgress | None,
        may_stop: MayStop | None,
    ) -> list[TrackedSource]:
        """Wait for refreshes, and report their progress. Return the sources that have stalled."""
        sizes: dict[TrackedSource, int] = {}
        while waiting:
            # Each round goes through all of them, so rounds are fewer where there are thousands.
            pause = max(_PROGRESS_EVERY_S, len(waiting) / _SOURCES_POLLED_A_SECOND)
            _, pending = await asyncio.wait(waiting, timeout=pause)
            waiting = {done: waiting[done] for done in pending}
            if waiting and all(_is_stalled(each) for each in waiting.values()):
                break
            if waiting and may_stop and await may_stop(waiting.values()):
                return []
            sizes |= {each: each.total_bytes for each in waiting.values() if each.total_bytes}
            if waiting and sizes and on_progress:
                left = sum(max(each.total_bytes - each.done_bytes, 0) for each in waiting.values())
                await on_progress(sum(sizes.values()) - left, sum(sizes.values()))
        return list(waiting.values())

    async def rescan(self) -> None:
        """Find new roots for the daemon's own home and for recent callers, and look at every file."""
        await self.look_in_named_projects(everywhere=True)
        recent = [question.caller for question in reversed(self._resolved) if not question.paths]
        for caller in dict.fromkeys([*recent, Caller.of()]):
            with suppress(ServiceError):  # its next call will hear of a broken config
                resolved = await self.resolve(caller)
                await self.enforce_exclusions(resolved.config)
                wanted = [each for each in resolved.sources if each.default_on]
                self.track(wanted, resolved.config, insist=False)
        kept_current = [each for each in self._tracked.values() if each.is_watched or not each.source.transient]
        await self._watch(kept_current, fresh=True)
        # It goes past the guards, which do not hear of a write through a memory map or a new hard link.
        waiting = await refresh_changed(kept_current, self._context.screeners)
        await self._await_refreshes(waiting, on_progress=None, may_stop=None)
        self.guards.post(kept_current)

    async def repair(self) -> None:
        await self.store.repair()
        for each in self._tracked.values():
            each.reload()

    def _is_reading_in_bulk(self) -> bool:
        return sum(each.total_bytes for each in self._tracked.values()) > _BULK_BYTES

    async def keep_house(self) -> None:
        """Rescan, tidy and build the derived indexes, at the start and then each minute."""
        while True:
            try:
                await self.rescan()
                await self._evict_transient_sources()
                await self.store.tidy()
                for index in self.store.derived:
                    await index.catch_up(should_give_way=self._is_reading_in_bulk)
                return_free_memory()
            except Exception:
                logger.exception("housekeeping failed")
            await asyncio.sleep(_RESCAN_EVERY_S)
            self.watcher.retry()
            self.guards.retry()

    async def _evict_transient_sources(self) -> None:
        """Forget the paths that were named for one call, once they have long been unused."""
        now = time.time()
        transient = {key: each for key, each in self._tracked.items() if each.source.transient}
        if used := [each.id for each in transient.values() if each.used_at > now - 2 * _RESCAN_EVERY_S]:
            await self.store.write(catalogue.note_use, used)
        for key, each in transient.items():
            if each.used_at < now - _TRANSIENT_KEPT_S and not each.is_busy:
                self.watcher.release(self._tracked.pop(key))
        for stored in self.store.sources.values():
            is_tracked = (stored.path, stored.read_key) in self._tracked
            if stored.transient and not is_tracked and stored.used_at < now - _TRANSIENT_KEPT_S:
                await self.store.write(erasing.delete_source, stored.id)
                if revived := self._tracked.pop((stored.path, stored.read_key), None):
                    self.watcher.release(revived)


def _is_stalled(tracked: TrackedSource) -> bool:
    return tracked.listing_since is not None and time.monotonic() - tracked.listing_since > _STALLED_AFTER_S


@asynccontextmanager
async def running_indexer(store: Store) -> AsyncIterator[Indexer]:
    """Run an indexer. Leaving abandons the refreshes under way; each batch is stored whole or not at all."""
    await follow_move(store, os.path.normpath(Caller.of().home))
    pipeline = Pipeline()
    listers = JobThreads(_LISTERS, _LISTING_PATIENCE_S, "lister")
    screeners = JobThreads(_LISTERS, _SCREENING_PATIENCE_S, "screener")
    finder = ProjectFinder()
    try:
        async with asyncio.TaskGroup() as tasks:
            context = IngestContext(store, pipeline, listers=listers, tasks=tasks, screeners=screeners, projects=finder)
            indexer = Indexer(context)
            tasks.create_task(indexer.keep_house())
            try:
                yield indexer
            finally:
                indexer.watcher.close()
                indexer.guards.close()
            raise _LeftError
    except* _LeftError:
        pass
    finally:
        await pipeline.close()
        listers.close(wait=False)
        screeners.close(wait=False)
        finder.close()


class _LeftError(Exception):
    """Makes a TaskGroup cancel its tasks."""
