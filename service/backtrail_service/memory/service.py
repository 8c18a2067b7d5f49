"""The memory store beside the logs: starting it, and what takes both to do."""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from pathlib import Path

from backtrail_service.errors import PreconditionError, ServiceError
from backtrail_service.local.views import LocalViews
from backtrail_service.memory import changes, log_source
from backtrail_service.memory.access import Access
from backtrail_service.memory.db import rows
from backtrail_service.memory.db.store import MemoryStore
from backtrail_service.memory.db.transaction import Transaction
from backtrail_service.memory.evidence import EvidenceResolver
from backtrail_service.memory.search.by_meaning import SearchByMeaning
from backtrail_service.memory.settings import settings_of
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.config import Config, load_config

_FAILURES = (ServiceError, sqlite3.Error, OSError)

logger = logging.getLogger(__name__)


class MemoryService:
    def __init__(self, store: MemoryStore, views: LocalViews) -> None:
        self.store = store
        self.by_meaning = SearchByMeaning(store, views.indexer.store.vectors.runner)
        self._views = views
        self._erasing = asyncio.Lock()

    def resolver(self, access: Access) -> EvidenceResolver:
        return EvidenceResolver(self._views, access)

    async def forget(self, access: Access, target: changes.Target) -> None:
        """Runs to its end if the caller is cancelled. What a crash cuts short, the next start finishes."""
        await asyncio.shield(self._forget(access, target))

    async def finish_erasing(self) -> None:
        async with self._erasing:
            if pending := await self.store.read(rows.unerased):
                await self.store.scrub()
                await log_source.erase_copies(self.store, self._views.indexer)
                await self.store.write(Transaction.note_erased, pending)

    async def _forget(self, access: Access, target: changes.Target) -> None:
        await self.store.write(changes.delete, access, target)
        self.by_meaning.clear()
        try:
            await self.finish_erasing()
        except _FAILURES as error:
            message = f"memory {target.id} is deleted, but its text is still on disk until the daemon restarts"
            raise ServiceError(f"{message}: {error}") from error


@asynccontextmanager
async def running_memory_service(folder: Path, views: LocalViews) -> AsyncIterator[MemoryService]:
    with closing(MemoryStore(folder)) as store:
        service = MemoryService(store, views)
        store.former_homes = views.indexer.store.former_homes
        views.indexer.own_sources = partial(log_source.sources_for, store)
        try:
            await service.finish_erasing()
        except _FAILURES as error:
            logger.error("cannot look for the text of forgotten memories: %s", error)
        try:
            yield service
        finally:
            service.by_meaning.clear()


def check_own_settings() -> None:
    """For start-up. A caller with another config file hears of its faults when it calls."""
    caller, config = Caller.of(), Config("")
    with suppress(PreconditionError):  # each call hears of a file that is broken as a whole
        config = load_config(caller)
    settings_of(config, caller)
