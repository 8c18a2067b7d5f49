"""The store's connections, and the threads that use them."""

import asyncio
import logging
import queue
import shutil
from collections.abc import Callable, Collection, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar, cast

from backtrail_service.errors import ServiceError
from backtrail_service.runtime.threads import JobThreads
from backtrail_service.sources.model import Source
from backtrail_service.store import catalogue, health, salvage
from backtrail_service.store.blocks import block_infos, block_text
from backtrail_service.store.exact.grams import signature
from backtrail_service.store.exact.signatures import Signatures
from backtrail_service.store.ranked.postings import RankedIndex
from backtrail_service.store.schema import Connection, open_for_reading, open_for_writing, release_space, snapshot
from backtrail_service.store.selection import Selection
from backtrail_service.store.write import compaction, erasing
from backtrail_service.store.write.transaction import Transaction

Arguments = ParamSpec("Arguments")
Request = TypeVar("Request", bound=Hashable)
Result = TypeVar("Result")

STORE_FILE = "store.db"
_READERS, _READING_PATIENCE_S = 8, 0.04
_REMEMBERED_FAULTS = 16
_BETWEEN_ANNOUNCEMENTS_S = 0.05

logger = logging.getLogger(__name__)


class _WaitingWrite(NamedTuple):
    change: Callable[[Transaction], None]
    done: asyncio.Future[None]


class Store:
    """Writes run one at a time in one thread, and are not undone by cancelling their caller.

    Each read sees one snapshot, and none waits for a write.
    """

    id: str
    change: int
    announced: int
    """The change number that watchers were last told of. Going by it keeps them in step."""
    sources: dict[tuple[str, str], catalogue.StoredSource]
    signatures: Signatures
    _db: Connection

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = str(folder / STORE_FILE)
        self.ranked = RankedIndex(folder)
        self._faults: dict[object, catalogue.Faults] = {}
        self._holds_erased_text = False
        self.set_aside = ""
        """Where a damaged store went, if this process found one."""
        try:
            self._open()
        except health.STORE_ERRORS as error:
            if not health.is_damage(error):
                raise
            self._replace_damaged()
            self._open()
        self._writer = ThreadPoolExecutor(1, "store-writer")
        self._readers = JobThreads(_READERS, _READING_PATIENCE_S, "store-reader")
        self._idle_connections: queue.LifoQueue[Connection] = queue.LifoQueue()
        self._shared_reads: dict[object, asyncio.Future[object]] = {}
        self._waiting_writes: list[_WaitingWrite] = []
        self._group_writers: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._announced_at = 0.0

    def close(self) -> None:
        self._writer.shutdown(cancel_futures=True)
        self._readers.close(wait=True)
        self._close_idle_connections()
        self.signatures.save()
        self.ranked.close()
        self._db.close()

    def number_of(self, source: Source) -> int:
        """0 if nothing of it was ever stored."""
        stored = self.sources.get((source.path, source.reading))
        return stored.id if stored else 0

    async def read(
        self,
        query: Callable[Concatenate[Connection, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        def run() -> Result:
            idle = self._idle_connections  # a repair replaces it, along with the file
            try:
                db = idle.get_nowait()
            except queue.Empty:
                db = open_for_reading(self.path)
            try:
                with snapshot(db):
                    return query(db, *args, **kwargs)
            finally:
                idle.put(db)

        return await self._readers.run(run)

    async def read_shared(self, query: Callable[[Connection, Request], Result], request: Request) -> Result:
        """For answers that a later write cannot outdate. Callers who ask the same at once get the same object."""
        key = (query, request)
        if (shared := self._shared_reads.get(key)) is None:
            shared = self._shared_reads[key] = asyncio.ensure_future(self.read(query, request))
            shared.add_done_callback(lambda _: self._shared_reads.pop(key))
        return cast(Result, await asyncio.shield(shared))

    async def faults(self, selection: Selection) -> catalogue.Faults:
        """Every answer ends with these, so they are kept until the next write."""
        known, key = self._faults, (selection.sources, selection.sessions, selection.agents)
        if key not in known:
            if len(known) >= _REMEMBERED_FAULTS:
                known.clear()
            known[key] = await self.read(catalogue.faults, selection)
        return known[key]

    async def write(
        self,
        change: Callable[Concatenate[Transaction, Arguments], None],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> None:
        await self._in_writer(partial(self._write, lambda tx: change(tx, *args, **kwargs)))

    async def write_together(
        self,
        change: Callable[Concatenate[Transaction, Arguments], None],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> None:
        """Like `write`, in one transaction with the others that are asked for in this turn of the event loop.

        If that fails, each is tried again alone, so `change` must do nothing but write.
        """
        if not self._waiting_writes:
            task = asyncio.create_task(self._write_waiting())
            self._group_writers.add(task)
            task.add_done_callback(self._group_writers.discard)
        done = asyncio.get_running_loop().create_future()
        self._waiting_writes.append(_WaitingWrite(lambda tx: change(tx, *args, **kwargs), done))
        await done

    async def _write_waiting(self) -> None:
        writes = self._waiting_writes
        self._waiting_writes = []
        await self._write_group(writes)

    async def _write_group(self, writes: list[_WaitingWrite]) -> None:
        is_committed = False

        def work() -> None:
            nonlocal is_committed
            self._commit(*(write.change for write in writes))
            is_committed = True
            self._compact()

        failure = None
        try:
            await self._in_writer(work)
        except Exception as error:
            failure = error
        if failure and not is_committed and len(writes) > 1:
            for write in writes:
                await self._write_group([write])
            return
        for write in writes:
            if write.done.cancelled():
                continue
            if failure:
                write.done.set_exception(failure)
            else:
                write.done.set_result(None)

    async def changed_since(self, change: int) -> None:
        """Wait until a later change is announced."""
        while self.announced <= change:
            await self._changed.wait()

    async def purge(self, sessions: Collection[int]) -> None:
        """Erase sessions, and keep their logs from bringing them back."""
        await self.erase(lambda tx: erasing.purge_sessions(tx, sessions))

    async def erase(self, deletion: Callable[[Transaction], None]) -> None:
        """Make a deletion, and leave no trace of what it deleted in any file."""
        await self._in_writer(partial(self._erase, deletion))

    async def repair(self) -> None:
        await self._in_writer(self._repair)

    async def tidy(self) -> None:
        await self._in_writer(self._tidy)

    async def _in_writer(self, work: Callable[[], None]) -> None:
        done = asyncio.get_running_loop().run_in_executor(self._writer, work)
        done.add_done_callback(self._plan_announcement)
        await asyncio.shield(done)

    def _plan_announcement(self, _: object) -> None:
        """At once after a pause, else in rounds: waking every watcher for each write would starve the writes."""
        loop = asyncio.get_running_loop()
        if self._announced_at <= loop.time() and self.announced != self.change:
            self._announced_at = max(self._announced_at + _BETWEEN_ANNOUNCEMENTS_S, loop.time())
            loop.call_at(self._announced_at, self._announce)

    def _announce(self) -> None:
        self.announced = self.change
        self._changed.set()
        self._changed = asyncio.Event()

    def _write(self, change: Callable[[Transaction], None]) -> None:
        self._commit(change)
        self._compact()

    def _compact(self) -> None:
        if self._holds_erased_text:
            self._scrub()
        while compaction.loose_blocks(self._db)[0] > compaction.TOLERATED_LOOSE_BLOCKS:
            self._commit(compaction.compact)

    def _commit(self, *changes: Callable[[Transaction], None]) -> None:
        """Make all of the changes or none. Each is settled before the next begins."""
        made = []
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            for change in changes:
                tx = Transaction(self._db)
                change(tx)
                tx.settle()
                made.append(tx)
        self.change = made[-1].change
        self._faults = {}
        if any(tx.changes_sources for tx in made):
            self.sources = catalogue.stored_sources(self._db)
        added = [block for tx in made for block in tx.added_blocks]
        removed = [block for tx in made for block in tx.removed_blocks]
        self.signatures.update(added, removed)
        if any(tx.regroups_records for tx in made):
            self.ranked.discard()
        if any(tx.erases_text for tx in made):
            self._holds_erased_text = True

    def _drop_deleted_text(self) -> None:
        while compaction.loose_blocks(self._db)[1]:
            self._commit(compaction.compact)

    def _tidy(self) -> None:
        self._drop_deleted_text()
        self._commit(erasing.forget_old_removals)
        self.signatures.drop_segments(below_share=0.5)
        self.signatures.release_memory()
        self._close_idle_connections()
        release_space(self._db)
        self.ranked.tidy()

    def _erase(self, deletion: Callable[[Transaction], None]) -> None:
        self.ranked.discard()  # first in case of a crash, and again in case it was being built
        self._commit(deletion)
        self._scrub()

    def _scrub(self) -> None:
        """Remove every trace of deleted text from the store's files."""
        self._holds_erased_text = False
        self.ranked.discard()
        self._drop_deleted_text()
        self.signatures.drop_segments(below_share=1)
        self._db.executescript("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY")
        if self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise ServiceError("the sessions are erased, but a long search keeps their text in the WAL; purge again")

    def _open(self) -> None:
        db = open_for_writing(self.path)
        try:
            self.id, self.change = db.execute("SELECT store_id, change FROM counters").fetchone()
            self.announced = self.change
            self._db, self.sources, self._faults = db, catalogue.stored_sources(db), {}
            self.signatures = Signatures(self.folder / "signatures", block_infos(db), self._sign)
        except BaseException:
            db.close()
            raise

    def _repair(self) -> None:
        is_damaged = bool(health.find_damage(self._db, deep=True))
        if not is_damaged:
            self._commit(salvage.rebuild_derived)
        self._close_idle_connections()
        self._db.close()
        try:
            if is_damaged:
                self._replace_damaged()
            shutil.rmtree(self.folder / "signatures", ignore_errors=True)
            self.ranked.discard()
        finally:
            self._open()
            self._idle_connections = queue.LifoQueue()

    def _replace_damaged(self) -> None:
        self.set_aside = salvage.replace_damaged(self.path)
        logger.warning("the store was damaged; it is now %s, and a new one has what was readable", self.set_aside)

    def _sign(self, block: int) -> bytes:
        return signature(block_text(self._db, block))

    def _close_idle_connections(self) -> None:
        try:
            while True:
                self._idle_connections.get_nowait().close()
        except queue.Empty:
            pass
