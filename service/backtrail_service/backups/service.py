"""Writing a backup, and restoring one."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from backtrail.version import __version__
from backtrail_service.backups import file, sessions, snapshots
from backtrail_service.backups.memories import MemoryCounts, merge_memories
from backtrail_service.backups.progress import Progress
from backtrail_service.backups.sessions import SessionCounts, SessionMerger
from backtrail_service.errors import InvalidArgumentError, PreconditionError
from backtrail_service.index import OnProgress
from backtrail_service.ingest.inheriting import homes_of, roots_in_projects
from backtrail_service.local.views import LocalView, LocalViews
from backtrail_service.memory.db import schema as memory_schema
from backtrail_service.memory.db.store import MEMORY_FILE, MemoryStore
from backtrail_service.memory.model import now
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.homes import Move
from backtrail_service.sources.spellings import posix_spelling
from backtrail_service.store.schema import Connection, open_for_reading
from backtrail_service.store.store import STORE_FILE
from backtrail_service.views import Coverage, Scope


class Written(NamedTuple):
    path: Path
    size: int
    contents: snapshots.Contents
    coverage: Coverage


class Restored(NamedTuple):
    path: Path
    manifest: file.Manifest
    sessions: SessionCounts
    memories: MemoryCounts


class Backups:
    def __init__(self, views: LocalViews, memories: MemoryStore) -> None:
        self._views = views
        self._indexer = views.indexer
        self._store = views.indexer.store
        self._memories = memories

    async def write(self, caller: Caller, name: str, overwrite: bool, on_progress: OnProgress) -> Written:
        """Read what is new in the caller's logs, and then write the store and the memories to one file."""
        path = await asyncio.to_thread(self._destination, caller, name, overwrite)
        self._require_memories()
        view = await self._open(caller, on_progress)
        progress = Progress(on_progress)
        async with _scratch_folder() as folder:
            await progress.run(partial(self._copy_databases, folder, progress))
            home = os.path.normpath(caller.home)
            manifest = file.Manifest(
                format=file.FORMAT,
                release=__version__,
                created_at=now(),
                home=home,
                former_homes=self._store.former_homes(home),
                own_sources=await asyncio.to_thread(self._own_sources, view, home),
            )
            contents = await asyncio.to_thread(snapshots.contents, folder)
            await progress.run(partial(file.write, path, manifest, folder, progress))
        size = await asyncio.to_thread(os.path.getsize, path)
        return Written(path, size, contents, await view.full_coverage())

    async def restore(self, caller: Caller, name: str, on_progress: OnProgress) -> Restored:
        """Merge a backup into the store. Nothing changes until the whole file has proved sound."""
        path = _named_file(caller, name)
        self._require_memories()
        progress = Progress(on_progress)
        async with _scratch_folder() as folder:
            manifest = await progress.run(partial(file.unpack, path, folder, progress))
            await progress.run(partial(snapshots.upgrade_and_check, path, folder, progress))
            view = await self._open(caller, on_progress)
            # A write that has begun goes on after its caller has left, so the backup must stay open for it.
            merging = asyncio.ensure_future(self._merge(view, manifest, folder, progress))
            session_counts, memory_counts = await progress.follow(merging)
        return Restored(path, manifest, session_counts, memory_counts)

    async def _open(self, caller: Caller, on_progress: OnProgress) -> LocalView:
        return await self._views.open(Scope(caller, fresh=True, kinds=("session",)), on_progress, may_be_empty=True)

    def _require_memories(self) -> None:
        if self._memories.failure:
            raise PreconditionError(self._memories.failure, "MEMORY_STORE_UNUSABLE")

    def _destination(self, caller: Caller, name: str, overwrite: bool) -> Path:
        path = Path(os.path.realpath(_named_file(caller, name)))
        if path.is_relative_to(self._store.folder.resolve()):
            raise InvalidArgumentError(f"{path} is in backtrail's data folder; keep a backup elsewhere", "BAD_PATH")
        if name.endswith(("/", os.sep)) and not os.path.isdir(path):
            raise InvalidArgumentError(f"there is no folder {path}; name a file in one that exists", "BAD_PATH")
        try:
            file.check_destination(path, overwrite)
        except OSError as error:
            raise PreconditionError(f"cannot write {path}: {error.strerror}", "CANNOT_WRITE") from None
        return path

    def _copy_databases(self, folder: Path, progress: Progress) -> None:
        store = Path(self._store.path)
        # Each byte is copied, and then packed.
        progress.total = 2 * (store.stat().st_size + self._memories.path.stat().st_size)
        # In this order, whatever a memory cites is in the backup.
        snapshots.copy_memories(self._memories.path, folder, progress)
        snapshots.copy_store(store, folder, progress)

    def _own_sources(self, view: LocalView, home: str) -> list[int]:
        """Return the sources in the caller's scope, and those of its agents that other folders or variables reach."""
        found_by_roots = [each for each in self._store.sources.values() if each.root and not each.transient]
        homes = homes_of(found_by_roots)
        in_projects = roots_in_projects()
        own = {each.id for each in found_by_roots if homes[each.id] in ("", home) or each.root in in_projects}
        return sorted(own | view.sources.keys())

    async def _merge(
        self, view: LocalView, manifest: file.Manifest, folder: Path, progress: Progress
    ) -> tuple[SessionCounts, MemoryCounts]:
        with closing(open_for_reading(str(folder / STORE_FILE))) as backup:
            session_counts = await self._merge_sessions(view, manifest, backup, progress)
        with closing(memory_schema.open_for_reading(folder / MEMORY_FILE)) as backup:
            return session_counts, await self._memories.write(merge_memories, backup)

    async def _merge_sessions(
        self, view: LocalView, manifest: file.Manifest, backup: Connection, progress: Progress
    ) -> SessionCounts:
        store = self._store
        move = Move(old=manifest.home, new=os.path.normpath(view.scope.caller.home))
        former_homes = [manifest.home, *manifest.former_homes]
        excluded = await self._indexer.excluded_projects(view.resolved.config)
        merger = SessionMerger(backup, move, manifest.own_sources, excluded)

        spared = await store.read(sessions.purged_elsewhere, backup, move, former_homes)
        await store.write(sessions.merge_marks, backup, move.new, former_homes, spared)
        merger.counts.purged_there = sorted({session.name for session in spared})
        before = progress.done
        try:
            while not merger.is_finished:
                progress.advance(0)
                await store.write(merger.merge_some, view.sources.keys())
                progress.done = before + round((progress.total - before) * merger.share_done)
        finally:
            self._indexer.reload(merger.source_ids.values())
        return merger.counts


def _named_file(caller: Caller, name: str) -> Path:
    if name == "-":
        raise InvalidArgumentError("a backup is a file, and cannot go through a pipe; name one", "BAD_PATH")
    if not name.strip() or "\0" in name:
        raise InvalidArgumentError("name the backup's file", "BAD_PATH")
    return Path(caller.absolute(name if os.name == "nt" else posix_spelling(name)))


@asynccontextmanager
async def _scratch_folder() -> AsyncIterator[Path]:
    """Yield a folder in the daemon's own scratch space, which is private, and is cleared after a crash."""
    folder = await asyncio.to_thread(tempfile.mkdtemp, prefix="backup-")
    try:
        yield Path(folder)
    finally:
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)
