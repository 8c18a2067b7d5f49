"""The connections to memory.db, and the threads that use them."""

import asyncio
import logging
import os
import queue
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from backtrail_service.errors import PreconditionError, ServiceError
from backtrail_service.memory.db import places, rows
from backtrail_service.memory.db.schema import Connection, backups, open_for_reading, open_for_writing
from backtrail_service.memory.db.transaction import Transaction
from backtrail_service.memory.search import ranking
from backtrail_service.memory.search.duplicates import DuplicateIndex
from backtrail_service.store.schema import release_space, snapshot

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

MEMORY_FILE = "memory.db"
_READERS = 4
_CHECKPOINT_AFTER_S = 0.1

logger = logging.getLogger(__name__)


class MemoryStore:
    """Runs the reads and writes of memory.db off the event loop.

    Writes run one at a time in one thread, and are not undone by cancelling their caller.
    Each read sees one snapshot, and none waits for a write.

    A file that cannot be used fails every call here, and leaves the rest of the daemon running.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / MEMORY_FILE
        self.scopes: frozenset[str] = frozenset()
        """Those that hold a memory that is not void."""
        self.places: dict[str, places.Place] = {}
        """By scope."""
        self.former_homes: Callable[[str], Sequence[str]] = lambda home: ()
        """Gives the homes that a home has inherited from. The log store knows them."""
        self.failure = ""
        self._writer = ThreadPoolExecutor(1, "memory-writer")
        self._readers = ThreadPoolExecutor(_READERS, "memory-reader")
        self._idle_connections: queue.LifoQueue[Connection] = queue.LifoQueue()
        self._duplicate_indexes: dict[str, DuplicateIndex] = {}
        self._is_writing = False
        self._checkpoint_timer: asyncio.TimerHandle | None = None
        try:
            self._db = open_for_writing(self.path)
            ranking.ensure_index(self._db)
            self.scopes = rows.occupied_scopes(self._db)
            self.places = places.all_places(self._db)
            self._checkpoint()
        except (PreconditionError, sqlite3.Error) as error:
            self.failure = str(error) if isinstance(error, ServiceError) else f"cannot open {self.path}: {error}"
            logger.error("%s", self.failure)
        self._stamp_when_left = self._stamp()

    def is_as_left(self) -> bool:
        """Return whether nobody else has written to the file, as by copying a backup over it."""
        # A write of our own changes the file before it notes the new stamp, so the order of these reads matters.
        expected = self._stamp_when_left
        return self._stamp() == expected or self._is_writing or expected != self._stamp_when_left

    def close(self) -> None:
        if self._checkpoint_timer:
            self._checkpoint_timer.cancel()
        self._writer.shutdown(cancel_futures=True)
        self._readers.shutdown(cancel_futures=True)
        while not self._idle_connections.empty():
            self._idle_connections.get().close()
        if not self.failure:
            with suppress(sqlite3.Error):
                self._checkpoint()  # closing does not, if the file was moved
            self._db.close()

    async def read(
        self,
        query: Callable[Concatenate[Connection, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        def run() -> Result:
            try:
                db = self._idle_connections.get_nowait()
            except queue.Empty:
                db = open_for_reading(self.path)
            try:
                with snapshot(db):
                    return query(db, *args, **kwargs)
            finally:
                self._idle_connections.put(db)

        return await self._run(self._readers, run)

    async def write(
        self,
        change: Callable[Concatenate[Transaction, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Run `change` in one transaction, and return its result once that is on disk."""
        return await self._in_writer(lambda: self._commit(lambda tx: change(tx, *args, **kwargs)))

    def write_blocking(self, change: Callable[[Transaction], None]) -> None:
        """Like `write`, for a caller that runs in a thread."""

        def work() -> None:
            self._commit(change)
            self._checkpoint()

        self._writer.submit(self._as_own_write, work).result()

    async def scrub(self) -> None:
        """Remove deleted text from the search index, free pages, the WAL and the backups of upgrades."""
        await self._in_writer(self._scrub)

    async def _in_writer(self, work: Callable[[], Result]) -> Result:
        try:
            return await self._run(self._writer, lambda: self._as_own_write(work))
        finally:
            self._plan_checkpoint()

    def _plan_checkpoint(self) -> None:
        """Empty the WAL soon after the last write, so that the file alone can be copied, or be copied over."""
        if self._checkpoint_timer:
            self._checkpoint_timer.cancel()
        if not self.failure:
            self._checkpoint_timer = asyncio.get_running_loop().call_later(
                _CHECKPOINT_AFTER_S, self._writer.submit, self._as_own_write, self._checkpoint
            )

    def _checkpoint(self) -> None:
        release_space(self._db)

    def _as_own_write(self, work: Callable[[], Result]) -> Result:
        """Run `work`, and note the file's new stamp so that `is_as_left` does not blame another writer."""
        was_as_left = self.is_as_left()
        self._is_writing = True
        try:
            return work()
        finally:
            if was_as_left:
                self._stamp_when_left = self._stamp()
            self._is_writing = False

    def _stamp(self) -> int | None:
        """Return when the file was last written to, or None if it is not there."""
        try:
            return self.path.stat().st_mtime_ns
        except OSError:
            return None

    async def _run(self, threads: ThreadPoolExecutor, work: Callable[[], Result]) -> Result:
        if self.failure:
            raise PreconditionError(self.failure, "MEMORY_STORE_UNUSABLE")
        return await asyncio.get_running_loop().run_in_executor(threads, work)

    def _commit(self, change: Callable[[Transaction], Result]) -> Result:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            tx = Transaction(self._db, self._duplicate_indexes)
            result = change(tx)
        tx.update_duplicate_indexes()
        if tx.changes_places:
            self.places = places.all_places(self._db)
        if touched := tx.touched_scopes:
            occupied = {scope for scope in touched if rows.is_occupied(self._db, scope)}
            self.scopes = (self.scopes - touched) | occupied
            # Log search goes by file stamps, and the WAL's moves before a commit can be read.
            now_ns = time.time_ns()
            os.utime(self.path, ns=(now_ns, now_ns))
        return result

    def _scrub(self) -> None:
        ranking.drop_deleted_terms(self._db)
        self._db.execute("VACUUM")
        for backup in backups(self.path):
            backup.unlink()
        is_busy, _, _ = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_busy:
            raise ServiceError("a long read keeps deleted text in the WAL of the memory store")
