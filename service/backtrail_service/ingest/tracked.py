"""One source that the daemon keeps up to date."""

import asyncio
import logging
import os
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from backtrail_service.ingest import wal
from backtrail_service.ingest.changes import Baseline, Changes, find_changes
from backtrail_service.ingest.commits.following import resuming
from backtrail_service.ingest.excluding import ExcludedProjects, erase_excluded, excluded_in
from backtrail_service.ingest.jobs import Job, SourceJobs
from backtrail_service.ingest.pipeline import Pipeline
from backtrail_service.ingest.placing import place_batch, place_stored
from backtrail_service.ingest.project_finder import ProjectFinder
from backtrail_service.ingest.versions import candidates_hash
from backtrail_service.records import Problem
from backtrail_service.runtime.storage_errors import explained
from backtrail_service.runtime.threads import JobThreads
from backtrail_service.sources.config import Config
from backtrail_service.sources.homes import lies_in_absent_home
from backtrail_service.sources.listing import FolderNames
from backtrail_service.sources.model import Source
from backtrail_service.sources.stamps import side_stamp
from backtrail_service.store import catalogue
from backtrail_service.store.store import Store
from backtrail_service.store.write import erasing
from backtrail_service.store.write.batch import Batch, KnownFile
from backtrail_service.store.write.writing import Destination, apply_batch

Backlog = Mapping[str, Job]
"""By path, the files that a refresh has yet to store. It shrinks as they are."""

logger = logging.getLogger(__name__)


@dataclass
class IngestContext:
    """What all sources share."""

    store: Store
    pipeline: Pipeline
    listers: JobThreads
    tasks: asyncio.TaskGroup
    screeners: JobThreads
    projects: ProjectFinder
    revision: int = 0
    """Rises when a source's config, liveness or coverage changes. What is derived from those holds until then."""


class TrackedSource:
    """Keeps the store's copy of one source up to date. Its refreshes run one at a time."""

    def __init__(self, source: Source, context: IngestContext) -> None:
        self.source = source
        self.id = 0
        """Its row id in the store; 0 until there is something to store."""
        self.config = Config("")
        self.used_at = time.time()
        self.known: dict[str, KnownFile] = {}
        self.problems: list[Problem] = []
        self.has_logs = False
        self.log_count = 0
        self.baseline: Baseline | None = None
        """What to compare the disk with, to tell that no refresh is needed. None during one."""
        self.shape = 0
        """Rises when the set of its files, with their side files, changes."""
        self.done_bytes = 0
        self.total_bytes = 0
        self.listing_since: float | None = None
        self.backlog: dict[str, Job] | None = None
        """Set while reading these files is all that the refresh under way has left to do."""
        self._catching_up = asyncio.Lock()
        self._context = context
        self._store = context.store
        self._candidates_hash = candidates_hash(source)
        self._folders: FolderNames | None = None
        self._is_watched = False
        self._is_loaded = False
        self._is_settled = False
        self._is_running = False
        self._lacks_projects = False
        """Some of its stored sessions may have no project yet."""
        self._next: asyncio.Future[None] | None = None
        self._next_paths: set[str] | None = None
        """The files that the next refresh looks at; None for all."""
        self._wal_timer: asyncio.Task[None] | None = None
        self._wal_settles_at = 0.0

    @property
    def is_watched(self) -> bool:
        return self._is_watched

    @is_watched.setter
    def is_watched(self, is_watched: bool) -> None:
        self._is_watched = is_watched
        self._context.revision += 1

    @property
    def is_live(self) -> bool:
        """It has been read whole, and the watcher keeps it so."""
        return self._is_watched and self._is_settled

    @property
    def logs_in_sight(self) -> int:
        """How many logs it has, with those that a refresh under way has found."""
        if self.backlog is None:
            return self.log_count
        files: dict[str, KnownFile | Job] = {**self.known, **self.backlog}
        return sum(not file.is_index for file in files.values())

    @property
    def is_busy(self) -> bool:
        return self._is_running

    def settle(self) -> None:
        """Note that it was found unchanged after its watch began."""
        if not self._is_settled:
            self._is_settled = True
            self._context.revision += 1

    def unsettle(self) -> None:
        """Note that file events may have been missed."""
        self._is_settled = False
        self._context.revision += 1
        if self.baseline:  # a comparison that is under way began too early to settle it
            self.baseline = Baseline(*self.baseline)

    def reload(self) -> None:
        """The store no longer has what this remembers of it."""
        self._is_loaded = False
        self.shape += 1
        self.baseline = None
        self.unsettle()

    def configure(self, config: Config) -> None:
        if config is not self.config and config != self.config:
            self._context.revision += 1
            if config.exclusions != self.config.exclusions:
                self.reload()
        self.config = config

    async def unread_changes(self) -> list[int]:
        """Return when each file that has changed since it was read did so, in nanoseconds."""
        changes = await self._find_changes(None, self.known)
        awaited = self.unsettled_databases()
        paths = [job.path for job in changes.jobs if job.path not in awaited]
        stamps = await self._context.listers.run(lambda: [side_stamp(path) for path in paths])
        return [stamp.mtime_ns for stamp in stamps if stamp]

    def refresh(self, only: Collection[str] | None = None) -> asyncio.Future[None]:
        """Return a refresh that begins after this call, shared by all who ask until it does.

        It runs on if they are cancelled, and never fails: what went wrong is in `problems`.
        """
        if self._next is None:
            self._next = asyncio.get_running_loop().create_future()
            self._next_paths = set()
        if only is None:
            self._next_paths = None
        elif self._next_paths is not None:
            self._next_paths = self._next_paths | set(only)
        self.baseline = None
        if not self._is_running:
            self._is_running = True
            self._context.tasks.create_task(self._run())
        return self._next

    def catch_up(self) -> asyncio.Future[Backlog | None]:
        """During a refresh, store what has changed beside its backlog. Return the backlog, if nothing else is unread.

        Like a refresh, it runs on if its caller is cancelled, and never fails.
        """
        return asyncio.shield(self._context.tasks.create_task(self._catch_up()))

    async def _catch_up(self) -> Backlog | None:
        async with self._catching_up:
            backlog = self.backlog
            if backlog is None or not self._is_loaded:
                return None
            stamps = {path: job.stamp for path, job in backlog.items()}
            try:
                changes = await self._find_changes(None, dict(self.known))  # the refresh goes on adding to it
                is_outdated = any(stamps.get(job.path, job.stamp) != job.stamp for job in changes.jobs)
                if is_outdated or changes.missing or changes.outranked:
                    return None
                if others := [job for job in changes.jobs if job.path not in stamps]:
                    await self._store_files(await self._work_for(others), outranked=())
                    await self._count_logs()  # no later refresh finds these new
            except Exception:  # the refresh that the caller waits for instead will report it
                logger.exception("cannot catch up with %s", self.source.path)
                return None
            return backlog

    async def _run(self) -> None:
        while self._next is not None:
            done = self._next
            self._next = None
            was_watched = self.is_watched
            before = self._outward_state()
            try:
                is_whole = await self._refresh(self._next_paths if self._is_settled else None)
                self._is_settled = is_whole and was_watched and self._is_loaded
                if is_whole and self._is_loaded and self._folders is not None and self._next is None:
                    self.baseline = Baseline(self._folders, self.known)
            except Exception as error:
                logger.exception("cannot index %s", self.source.path)
                self.problems = [Problem(self.source.path, f"could not be indexed: {explained(error) or error}")]
                self.reload()
                self.has_logs = True
            self.done_bytes = 0
            self.total_bytes = 0
            if self._outward_state() != before:
                self._context.revision += 1
            done.set_result(None)
        self._is_running = False

    def _outward_state(self) -> object:
        return (self.is_live, self.has_logs, self.log_count, self.problems)

    async def _refresh(self, only: Collection[str] | None) -> bool:
        """Bring the store up to date. Return whether nothing is left that another try might get."""
        if not self._is_loaded:
            await self._load()
        self.listing_since = time.monotonic()
        try:
            changes = await self._find_changes(only, self.known)
        finally:
            self.listing_since = None
        if changes.problems is not None:
            self.problems = changes.problems
            self._folders = changes.folders
        if changes.jobs:
            await self._read(changes)
        may_learn_folders = bool(changes.jobs) or self._lacks_projects
        if self._lacks_projects:
            self._lacks_projects = not await place_stored(self._store, self.id, self._context.projects)
        # Some agents tell a session's folder only in an index. A config that changed meanwhile is left to `_load`.
        if may_learn_folders and self._is_loaded and self.config.exclusions.projects:
            await self._erase_excluded()
        if changes.missing or changes.outranked:
            await self._store.write(erasing.retire_files, self.id, changes.outranked, archive=False)
            await self._store.write(erasing.retire_files, self.id, changes.missing, self._archives)
            for path in (*changes.missing, *changes.outranked):
                del self.known[path]
            self.shape += 1
        if changes.problems is not None and (changes.jobs or changes.missing or not self.log_count):
            await self._count_logs()
        if any(job.path not in self.known for job in changes.jobs):  # it went while it was read, and may be back
            self._folders = None
        is_read = all(self.known[job.path].stamp for job in changes.jobs if job.path in self.known)
        return is_read and not self._lacks_projects

    async def _find_changes(self, only: Collection[str] | None, known: Mapping[str, KnownFile]) -> Changes:
        arguments = (self.source, known, only, str(self._store.folder), self.config.exclusions)
        listers = self._context.listers
        changes = await listers.run(partial(find_changes, *arguments))
        if changes.missing and self.config.homes:
            is_out_of_sight = await listers.run(partial(lies_in_absent_home, self.source.path, self.config.homes))
            if is_out_of_sight:
                changes.missing = []
        return changes

    async def _load(self) -> None:
        """Fetch what the store knows of the source, after erasing what is newly excluded."""
        self._is_loaded = True
        self.log_count = 0
        stored = self._store.sources.get((self.source.path, self.source.read_key))
        if stored is None:
            self.id = 0
            self.known = {}
            return
        self.id = stored.id
        self._lacks_projects = True
        exclusions = str(self.config.exclusions)
        if stored.exclusions != exclusions:
            await erase_excluded(self._store, [stored], self.config.exclusions, self._context.projects)
            await self._store.write(catalogue.read_again, self.id, exclusions)
        self.known = await self._store.read(catalogue.known_files, self.id, self._candidates_hash)

    async def _erase_excluded(self) -> None:
        excluded = await ExcludedProjects.find(self.config.exclusions, self._context.projects, fresh=False)
        if sessions := await self._store.read(excluded_in, self.id, excluded, is_new_config=False):
            await self._store.erase(partial(erasing.exclude_sessions, sessions=sessions))

    async def _count_logs(self) -> None:
        self.log_count = sum(not file.is_index for file in self.known.values())
        self.has_logs = bool(self.log_count or self.problems) or (
            bool(self.id) and await self._store.read(catalogue.has_sessions, self.id)
        )

    @property
    def _archives(self) -> bool:
        return self.config.keep_deleted and self.source.kind == "session" and not self.source.transient

    async def _read(self, changes: Changes) -> None:
        if not self.id:
            await self._store.write_together(catalogue.add_source, self.source, str(self.config.exclusions))
            await self._load()
            self._lacks_projects = False  # nothing of it is stored yet
        work = await self._work_for(changes.jobs)
        if not (changes.missing or changes.outranked or self.config.exclusions.projects):
            self.backlog = {job.path: job for job in work.jobs}
        try:
            await self._store_files(work, changes.outranked)
        finally:
            self.backlog = None
            async with self._catching_up:  # no file may be read twice at once
                pass

    async def _work_for(self, jobs: Sequence[Job]) -> SourceJobs:
        seen = [job.path for job in jobs if job.path in self.known]
        points = await self._store.read(catalogue.resume_points, self.id, seen) if seen else {}
        resumed = [resuming(job, points.get(job.path)) for job in jobs]
        self.total_bytes += sum(job.size for job in resumed)
        return await self._context.pipeline.survey(SourceJobs(self.source, self.config.exclusions, resumed))

    async def _store_files(self, work: SourceJobs, outranked: Collection[str]) -> None:
        destination = Destination(
            self.id,
            agent=self.source.agent,
            transient=self.source.transient,
            keeps_deleted=self._archives,
            is_gone=lambda path: path in outranked or not os.path.exists(path),
        )
        await self._context.pipeline.run(work, partial(self._write, destination))

    async def _write(self, destination: Destination, batch: Batch) -> None:
        if batch.files:
            if not await place_batch(batch, self.config.exclusions, self._context.projects):
                self._lacks_projects = True
            await self._store.write_together(apply_batch, batch, destination)
        if batch.unchanged:
            await self._store.write_together(catalogue.note_unchanged, self.id, self._candidates_hash, batch.unchanged)
        self.done_bytes += batch.log_bytes
        for unchanged in batch.unchanged:
            self._remember(unchanged.path, unchanged.known)
        for file in batch.files:
            if file.side_files is None:
                self._remember(file.path, KnownFile(stamp=None, side_files={}, is_index=file.is_index))
                continue
            self._remember(file.path, KnownFile(file.stamp, file.side_files, file.is_index))
            if wal.is_unsettled(file.side_files):
                self._look_again_when_settled()
        if self.backlog:
            for path in batch.finished_paths:
                self.backlog.pop(path, None)

    def _remember(self, path: str, file: KnownFile) -> None:
        before = self.known.get(path)
        if before is None or before.side_files.keys() != file.side_files.keys():
            self.shape += 1
        self.known[path] = file

    def _look_again_when_settled(self) -> None:
        """Have the databases read once more, for a commit that became visible without a file event."""
        self._wal_settles_at = time.monotonic() + wal.SETTLES_AFTER_S
        if self._wal_timer is None:
            self._wal_timer = self._context.tasks.create_task(self._await_settled_wals())

    async def _await_settled_wals(self) -> None:
        while time.monotonic() < self._wal_settles_at:  # each further reading moves it on
            await asyncio.sleep(self._wal_settles_at - time.monotonic())
        self._wal_timer = None
        paths = self.unsettled_databases()
        if paths and self._is_watched:  # any other source is refreshed by each call
            self.refresh(paths)

    @property
    def awaits_commit(self) -> bool:
        """Whether one of its databases may yet show a commit, without any file event."""
        return self._wal_timer is not None

    def unsettled_databases(self) -> set[str]:
        return {path for path, file in self.known.items() if wal.is_unsettled(file.side_files)}
