"""The store: its one writer, its readers, and the indexes that are derived from it."""

import asyncio
import logging
import os
import threading
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from backtrail_service.errors import ServiceError
from backtrail_service.runtime.own_files import database_files
from backtrail_service.runtime.storage_errors import STORE_ERRORS, is_damage
from backtrail_service.sources.model import Source
from backtrail_service.store import catalogue, health, homes, salvage
from backtrail_service.store.announcer import Announcer
from backtrail_service.store.blocks import block_infos, block_text
from backtrail_service.store.cold import changes as cold
from backtrail_service.store.derived import Commit, DerivedIndex, MaskPatterns
from backtrail_service.store.exact.grams import signature
from backtrail_service.store.exact.signatures import Signatures
from backtrail_service.store.journal import Journal
from backtrail_service.store.ranked.builder import RankedIndex
from backtrail_service.store.read.pool import ReadPool
from backtrail_service.store.schema import Connection, open_for_writing, release_space, vacuum, vacuum_unless
from backtrail_service.store.vectors.builder import VectorIndex
from backtrail_service.store.write import compaction, erasing
from backtrail_service.store.write.grouping import Change, WriteGroups
from backtrail_service.store.write.transaction import Transaction

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

STORE_FILE = "store.db"

logger = logging.getLogger(__name__)


class Store:
    """Writes run one at a time in one thread, and are not undone by cancelling their caller."""

    id: str
    change: int
    """The last change number."""
    sources: dict[tuple[str, str], catalogue.StoredSource]
    inheritances: dict[str, homes.Inheritance]
    """By home. It is replaced along with `sources`."""
    signatures: Signatures
    _db: Connection

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = str(folder / STORE_FILE)
        self.commits = 0
        """Rises with each write, also one that changes no record."""
        self.sources_revision = 0
        """Rises whenever `sources` is replaced."""
        self.set_aside = ""
        """Where a damaged store went, if this process found one."""
        self.erasures: set[asyncio.Future[None]] = set()
        """Those under way."""
        self.journal: Journal | None = None
        """Set while a hub is being pushed to."""
        self.mask_patterns = MaskPatterns()
        self.ranked = RankedIndex(self, folder)
        self.vectors = VectorIndex(self, self.path, folder)
        self._holds_erased_text = False
        self._writer_is_wanted = threading.Event()
        """Set by whatever should not wait for the file to shrink."""
        try:
            self._open()
        except STORE_ERRORS as error:
            if not is_damage(error):
                raise
            self._replace_damaged()
            self._open()
        self.readers = ReadPool(self.path)
        self.announcer = Announcer(lambda: self.change)
        self._writer = ThreadPoolExecutor(1, "store-writer")
        self._groups = WriteGroups(self._write_all)

    @property
    def derived(self) -> list[DerivedIndex]:
        """Every index that is derived from the store."""
        return [self.signatures, self.ranked, self.vectors]

    @property
    def vital_files(self) -> list[Path]:
        """What the store cannot do without while it is open. A repair may replace each."""
        return [*database_files(Path(self.path)), *self.signatures.paths]

    def close(self) -> None:
        self._writer_is_wanted.set()
        self._writer.shutdown(cancel_futures=True)
        self.readers.close()
        for index in self.derived:
            index.close()
        self._db.close()

    def number_of(self, source: Source) -> int:
        """Return the source's row id, or 0 if nothing of it was ever stored."""
        stored = self.sources.get((source.path, source.read_key))
        return stored.id if stored else 0

    def former_homes(self, home: str) -> list[str]:
        """Return the homes whose history has come to this one."""
        return self.inheritances.get(os.path.normpath(home), homes.Inheritance()).former_homes

    async def read(
        self,
        query: Callable[Concatenate[Connection, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Run a query on a snapshot."""
        return await self.readers.read(lambda db: query(db, *args, **kwargs))

    async def write(
        self,
        change: Callable[Concatenate[Transaction, Arguments], None],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> None:
        """Make a change in a transaction of its own."""
        await self._write_all([lambda tx: change(tx, *args, **kwargs)])

    async def write_together(
        self,
        change: Callable[Concatenate[Transaction, Arguments], None],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> None:
        """Make a change along with the others of this turn of the event loop.

        It may be tried twice, so `change` must do nothing but write.
        """
        await self._groups.write(lambda tx: change(tx, *args, **kwargs))

    async def purge(self, sessions: Collection[int]) -> None:
        """Erase sessions, and keep their logs from bringing them back."""
        await self.erase(lambda tx: erasing.purge_sessions(tx, sessions))

    async def erase(self, deletion: Change) -> None:
        """Make a deletion, and leave no trace of what it deleted in any file."""
        erasure = asyncio.ensure_future(self._in_writer(partial(self._erase, deletion)))
        self.erasures.add(erasure)
        erasure.add_done_callback(self.erasures.discard)
        await asyncio.shield(erasure)

    async def repair(self) -> None:
        """Rebuild all that is derived, and replace the store if it is damaged."""
        await self._in_writer(self._repair)

    async def tidy(self) -> None:
        """Drop deleted text, and give back memory and disk space."""
        # In steps, so that neither a write nor a stop has to wait until thousands of blocks are thawed.
        while await self._in_writer(self._drop_some_deleted_text, is_urgent=False):
            pass
        await self._in_writer(self._tidy, is_urgent=False)

    async def shrink(self) -> bool:
        """Rewrite the file without its free pages. Return False if that was given up for a write."""
        self._writer_is_wanted.clear()
        return await self._in_writer(self._shrink, is_urgent=False)

    async def _write_all(self, changes: list[Change], on_commit: Callable[[], None] = lambda: None) -> None:
        def work() -> None:
            self._commit(*changes)
            on_commit()
            self._compact()

        await self._in_writer(work)

    async def _in_writer(self, work: Callable[[], Result], is_urgent: bool = True) -> Result:
        if is_urgent:
            self._writer_is_wanted.set()
        done = asyncio.get_running_loop().run_in_executor(self._writer, work)
        done.add_done_callback(lambda _: self._note_write())
        return await asyncio.shield(done)

    def _note_write(self) -> None:
        self.announcer.note_write()
        if self.journal:
            self.journal.on_write()

    def _commit(self, *changes: Change) -> None:
        """Make all of the changes or none. Each is settled before the next begins."""
        made = []
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            for change in changes:
                tx = Transaction(self._db)
                change(tx)
                tx.settle()
                made.append(tx)
                if journal := self.journal:  # before the commit, so that it has every revision that can be read
                    journal.add(tx.revisions.steps)
        # A watcher that sees the new change number must also see the sources that it belongs to.
        if any(tx.changes_sources for tx in made):
            self._load_sources()
        self.change = made[-1].change
        self.commits += 1
        commit = Commit(
            added_blocks=[block for tx in made for block in tx.added_blocks],
            removed_blocks=[block for tx in made for block in tx.removed_blocks],
            regroups_records=any(tx.regroups_records for tx in made),
            reclassified_records=[record for tx in made for record in tx.reclassified_records],
        )
        for index in self.derived:
            index.note_commit(commit)
        if any(tx.erases_text for tx in made):
            self._holds_erased_text = True

    def _load_sources(self) -> None:
        self.inheritances = homes.inheritances(self._db)
        self.sources = catalogue.stored_sources(self._db)
        self.sources_revision += 1

    def _compact(self) -> None:
        if self._holds_erased_text:
            self._scrub()
        while compaction.loose_blocks(self._db).total > compaction.TOLERATED_LOOSE_BLOCKS:
            self._commit(compaction.compact)

    def _drop_deleted_text(self) -> None:
        while compaction.holds_deleted_text(self._db):
            self._commit(compaction.drop_deleted_text)

    def _drop_some_deleted_text(self) -> bool:
        """Repack the stale blocks, and thaw some blocks of a stale dictionary. Return whether there was one."""
        while compaction.loose_blocks(self._db).stale:
            self._commit(compaction.compact)
        if not cold.has_stale_dictionary(self._db):
            return False
        self._commit(cold.thaw)
        return True

    def _tidy(self) -> None:
        self._commit(erasing.forget_old_removals)
        self.readers.disconnect()
        release_space(self._db)
        for index in self.derived:
            index.tidy()

    def _shrink(self) -> bool:
        try:
            return vacuum_unless(self._db, self._writer_is_wanted.is_set)
        finally:
            release_space(self._db)

    def _erase(self, deletion: Change) -> None:
        for index in self.derived:
            index.erase()  # first in case of a crash, and again in case it was being built
        self._commit(deletion)
        self._scrub()

    def _scrub(self) -> None:
        """Remove every trace of deleted text from the store's files."""
        self._holds_erased_text = False
        self._drop_deleted_text()
        for index in self.derived:
            index.erase()
        vacuum(self._db)
        is_busy, *_ = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_busy:
            raise ServiceError("the sessions are erased, but a long search keeps their text in the WAL; purge again")

    def _open(self) -> None:
        self._db = open_for_writing(self.path)
        try:
            self._prepare()
            self.id, self.change = self._db.execute("SELECT store_id, change FROM counters").fetchone()
            self.commits += 1
            self._load_sources()
            self.signatures = Signatures(self.folder / "signatures", block_infos(self._db), self._sign)
        except BaseException:
            self._db.close()
            raise

    def _prepare(self) -> None:
        """Set up the new connection before anything is read. A hub adds its own tables here."""

    def _repair(self) -> None:
        is_damaged = bool(health.find_damage(self._db, deep=True))
        if not is_damaged:
            self._commit(salvage.rebuild_derived)
        self.readers.disconnect()
        self._db.close()
        try:
            if is_damaged:
                self._replace_damaged()
            for index in self.derived:
                index.discard()
        finally:
            self._open()
            self.announcer.change = self.change
            self.readers.disconnect()

    def _replace_damaged(self) -> None:
        self.set_aside = salvage.replace_damaged(self.path)
        logger.warning("the store was damaged; it is now %s, and a new one has what was readable", self.set_aside)

    def _sign(self, block: int) -> bytes:
        return signature(block_text(self._db, block))
