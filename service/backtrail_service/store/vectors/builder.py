"""The vector index, which one task builds in the background. No search waits for it."""

import asyncio
import json
import logging
import sqlite3
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from backtrail_service.meaning.folder import ModelError, Models
from backtrail_service.meaning.runner import ModelRunner
from backtrail_service.redaction.masking import Masker
from backtrail_service.runtime.own_files import database_files
from backtrail_service.runtime.storage_errors import is_damage
from backtrail_service.store.derived import Commit, Origin
from backtrail_service.store.read.feed import ChangeRange
from backtrail_service.store.schema import Connection, open_for_reading
from backtrail_service.store.vectors.file import NO_VECTORS, Bookmark, Tally, VectorFile, Vectors
from backtrail_service.store.vectors.texts import passages, worth_a_vector

# Raise it when the choice of messages or masking changes. Only the texts that differ are embedded again.
_VERSION = 1
_CHANGES_A_STEP = 20_000
_MESSAGES_A_STEP = 64
_PROGRESS_EVERY_S = 0.2
_KEPT_IN_MEMORY_S = 300
_SWEEP_EVERY_S = 600

logger = logging.getLogger(__name__)


class Snapshot(NamedTuple):
    vectors: Vectors
    share: float
    """Of the messages that should have a vector."""


class VectorIndex:
    """A derived index of masked text. It is built with the models of the last caller who had any, newest first."""

    def __init__(self, store: Origin, store_path: str, folder: Path) -> None:
        self.runner = ModelRunner()
        self._file = VectorFile(folder / "vectors.db")
        self._store = store
        self._store_path = store_path
        self._models: Models | None = None
        self._should_give_way: Callable[[], bool] = lambda: False
        self._task: asyncio.Task[None] | None = None
        self._waiting_calls = 0
        self._last_used = 0.0
        self._next_sweep = 0.0
        self._last_failure = ""

    @property
    def paths(self) -> list[Path]:
        return database_files(self._file.path)

    def choose(self, models: Models) -> None:
        """Say which models to build with from now on."""
        self._models = models

    def start(self, models: Models) -> asyncio.Task[None]:
        """Build with these models in the background, unless that is under way."""
        self.choose(models)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._build())
            self._task.add_done_callback(self._log_failure)
        return self._task

    async def complete(self, models: Models) -> AsyncGenerator[Tally, None]:
        """Build until all that the store has now has its vector, and yield the progress."""
        goal = self._store.change
        self._waiting_calls += 1
        try:
            while True:
                models.check()
                task = self.start(models)
                await asyncio.wait([task], timeout=_PROGRESS_EVERY_S)
                if task.done() and not task.cancelled():
                    task.result()
                tally = await self.tally(models)
                yield tally
                if tally.share_of(min(goal, self._store.change)) == 1:
                    return
        finally:
            self._waiting_calls -= 1

    async def tally(self, models: Models) -> Tally:
        with suppress(sqlite3.DatabaseError):  # a damaged file is built again
            return await asyncio.to_thread(self._file.tally, self._edition(models, self._masker))
        return Tally()

    async def snapshot(self, models: Models) -> Snapshot:
        """Return the vectors that there are so far, and have the rest built."""
        edition = self._edition(models, self._masker)
        self._last_used = time.monotonic()

        def read() -> Snapshot:
            with suppress(sqlite3.DatabaseError):  # a damaged file is built again
                return Snapshot(self._file.load(edition), self._file.tally(edition).share_of(self._store.change))
            return Snapshot(NO_VECTORS, 0.0)

        snapshot = await asyncio.to_thread(read)
        if snapshot.share < 1:
            self.start(models)
        return snapshot

    async def stop(self) -> None:
        """Stop building, and end the models' workers."""
        self._models = None
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
        await self.runner.aclose()

    async def catch_up(self, should_give_way: Callable[[], bool]) -> None:
        self._should_give_way = should_give_way
        if not self._next_sweep:  # a crash may have come between a purge and its erasure here
            self._next_sweep = time.monotonic() + _SWEEP_EVERY_S
            await asyncio.to_thread(self.erase)
        if self._models and self._models.present:
            self.start(self._models)

    def note_commit(self, commit: Commit) -> None:
        """Do nothing: a vector goes by its record, whichever session that is in."""

    def erase(self) -> None:
        with closing(open_for_reading(self._store_path)) as db:
            self._file.erase(db)

    def discard(self) -> None:
        self._file.discard()

    def tidy(self) -> None:
        if time.monotonic() - self._last_used > _KEPT_IN_MEMORY_S:
            self._file.close()

    def close(self) -> None:
        if self._task:
            self._task.cancel()
        self._file.close()

    @property
    def _masker(self) -> Masker:
        return self._store.mask_patterns.masker()

    def _edition(self, models: Models, masker: Masker) -> str:
        return json.dumps([_VERSION, self._store.id, masker.settings, models.embedder.model.revision])

    async def _build(self) -> None:
        while self._models and (self._waiting_calls or not self._should_give_way()):
            self._models.check()
            try:
                if not await self._step(self._models):
                    break
            except sqlite3.DatabaseError as error:
                if not is_damage(error) or self._file.path.exists():  # else it was this file, which is begun again
                    raise

    async def _step(self, models: Models) -> bool:
        """Queue or embed some messages. Return whether there were any."""
        masker = self._masker
        change = self._store.change
        bookmark = await asyncio.to_thread(self._file.bookmark, self._edition(models, masker), change)
        has_new = bookmark.through < change
        if has_new:
            await self._store.read(self._enqueue, bookmark, min(bookmark.through + _CHANGES_A_STEP, change))
        if bookmark.through + _CHANGES_A_STEP < change:  # which are the newest is not known yet
            return True
        taken = await asyncio.to_thread(self._file.newest_queued, _MESSAGES_A_STEP)
        if taken:
            await self._embed(models, masker, bookmark, taken)
        elif not has_new and time.monotonic() > self._next_sweep:
            self._next_sweep = time.monotonic() + _SWEEP_EVERY_S
            await self._store.read(self._file.sweep)
        return bool(taken) or has_new

    def _enqueue(self, db: Connection, bookmark: Bookmark, through: int) -> None:
        self._file.enqueue(bookmark, through, worth_a_vector(db, ChangeRange(bookmark.through, through)))

    async def _embed(self, models: Models, masker: Masker, bookmark: Bookmark, taken: list[int]) -> None:
        found = await self._store.read(passages, taken, masker, models.embedder.model.name)
        known = await asyncio.to_thread(self._file.known, [each.key for each in found])
        texts = {each.key: each.text for each in found if each.key not in known}
        new = {}
        if texts:
            embed = self.runner.embed_in_bulk if self._waiting_calls else self.runner.embed_in_background
            vectors = await embed(models, list(texts.values()))
            new = dict(zip(texts, vectors, strict=True))
        await asyncio.to_thread(self._file.add, bookmark, taken, found, new)

    def _log_failure(self, task: asyncio.Task[None]) -> None:
        """Log why the build ended, but not each minute anew."""
        error = None if task.cancelled() else task.exception()
        if error and str(error) != self._last_failure:
            self._last_failure = str(error)
            logger.warning("cannot build vectors: %s", error, exc_info=None if isinstance(error, ModelError) else error)
