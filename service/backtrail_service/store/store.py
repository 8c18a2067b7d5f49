"""The store's connections, and the threads that use them."""

import asyncio
import queue
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from backtrail_service.errors import ServiceError
from backtrail_service.store import catalogue, compaction, erasing
from backtrail_service.store.blocks import block_infos, block_text
from backtrail_service.store.grams import signature
from backtrail_service.store.schema import Connection, open_for_reading, open_for_writing, snapshot
from backtrail_service.store.signatures import Signatures
from backtrail_service.store.transaction import Transaction

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

STORE_FILE = "store.db"
_READERS = 8


class Store:
    """Writes run one at a time in one thread, and are not undone by cancelling their caller.

    Each read sees one snapshot, and none waits for a write.
    """

    def __init__(self, folder: Path) -> None:
        self.path = str(folder / STORE_FILE)
        self._db = open_for_writing(self.path)
        self.id, self.change = self._db.execute("SELECT store_id, change FROM counters").fetchone()
        self.sources = catalogue.stored_sources(self._db)
        self.signatures = Signatures(folder / "signatures", block_infos(self._db), self._sign)
        self._writer = ThreadPoolExecutor(1, "store-writer")
        self._readers = ThreadPoolExecutor(_READERS, "store-reader")
        self._idle_connections: queue.LifoQueue[Connection] = queue.LifoQueue()
        self._changed = asyncio.Event()

    def close(self) -> None:
        self._writer.shutdown(cancel_futures=True)
        self._readers.shutdown(cancel_futures=True)
        self._close_idle_connections()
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

        return await asyncio.get_running_loop().run_in_executor(self._readers, run)

    async def write(
        self,
        change: Callable[Concatenate[Transaction, Arguments], None],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> None:
        await self._in_writer(partial(self._write, lambda tx: change(tx, *args, **kwargs)))

    async def changed_since(self, change: int) -> None:
        """Wait until the change number has passed this one."""
        while self.change <= change:
            await self._changed.wait()

    async def purge(self, sessions: Collection[int]) -> None:
        """Erase sessions, and their text from shared blocks, signatures, free pages and the WAL."""
        await self._in_writer(partial(self._purge, sessions))

    async def tidy(self) -> None:
        await self._in_writer(self._tidy)

    async def _in_writer(self, work: Callable[[], None]) -> None:
        done = asyncio.get_running_loop().run_in_executor(self._writer, work)
        done.add_done_callback(self._wake_waiters)
        await asyncio.shield(done)

    def _wake_waiters(self, _: object) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _write(self, change: Callable[[Transaction], None]) -> None:
        self._commit(change)
        while compaction.loose_blocks(self._db)[0] > compaction.TOLERATED_LOOSE_BLOCKS:
            self._commit(compaction.compact)

    def _commit(self, change: Callable[[Transaction], None]) -> None:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            tx = Transaction(self._db)
            change(tx)
            tx.settle()
        self.change = tx.change
        if tx.changes_sources:
            self.sources = catalogue.stored_sources(self._db)
        self.signatures.update(tx.added_blocks, tx.removed_blocks)

    def _drop_deleted_text(self) -> None:
        while compaction.loose_blocks(self._db)[1]:
            self._commit(compaction.compact)

    def _tidy(self) -> None:
        self._drop_deleted_text()
        self._commit(erasing.forget_old_removals)
        self.signatures.drop_segments(below_share=0.5)
        self.signatures.release_memory()
        self._db.execute("PRAGMA shrink_memory")
        self._close_idle_connections()

    def _purge(self, sessions: Collection[int]) -> None:
        self._commit(lambda tx: erasing.purge_sessions(tx, sessions))
        self._drop_deleted_text()
        self.signatures.drop_segments(below_share=1)
        self._db.executescript("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY")
        if self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise ServiceError("the sessions are erased, but a long search keeps their text in the WAL; purge again")

    def _sign(self, block: int) -> bytes:
        return signature(block_text(self._db, block))

    def _close_idle_connections(self) -> None:
        try:
            while True:
                self._idle_connections.get_nowait().close()
        except queue.Empty:
            pass
