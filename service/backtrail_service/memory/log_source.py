"""Showing memories in log search, and taking erased ones out of the log store again."""

import asyncio
import os

from backtrail_service.errors import ServiceError
from backtrail_service.ingest.indexer import Indexer
from backtrail_service.memory.access import scope_of
from backtrail_service.memory.db.store import MemoryStore
from backtrail_service.memory.following import follow_project
from backtrail_service.memory.model import GLOBAL
from backtrail_service.memory.reader import ROOT
from backtrail_service.memory.settings import settings_of
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.config import Config
from backtrail_service.sources.model import Source
from backtrail_service.store.catalogue import StoredSource
from backtrail_service.store.write import erasing


def sources_for(store: MemoryStore, caller: Caller, config: Config) -> list[Source]:
    """Return one source with the caller's memories and the global ones; none while it has neither.

    A store that cannot be used is listed, so that a search says what it misses.
    """
    scope = scope_of(caller, settings_of(config, caller)) if store.scopes else GLOBAL
    follow_project(store, caller, scope)
    scope = scope if scope in store.scopes else GLOBAL  # projects without memories share one source
    if scope not in store.scopes and not store.failure:
        return []
    return [Source(ROOT.name, ROOT.kind, ROOT.format, str(store.path), root=ROOT.name, options=(("scope", scope),))]


async def erase_copies(store: MemoryStore, indexer: Indexer) -> None:
    """Read memory.db again for every scope that the log store has a copy of, then scrub that store."""
    stored = list(indexer.store.sources.values())
    copies = await asyncio.to_thread(_sources_at, str(store.path), stored)
    strays = [each for each in stored if each.root == ROOT.name and each not in copies]
    for stray in strays:  # read before the data folder was moved
        await indexer.store.write(erasing.delete_source, stray.id)
    tracked = indexer.track(
        [copy.as_source(ROOT.name) for copy in copies], Config("", keep_deleted=False), insist=False
    )
    stalled = await indexer.update(tracked, fresh=True)
    if stalled or any(each.problems or not all(file.stamp for file in each.known.values()) for each in tracked):
        raise ServiceError("the log store could not read the memory store again")
    if copies or strays:
        await indexer.store.purge(())


def _sources_at(path: str, sources: list[StoredSource]) -> list[StoredSource]:
    real_path = os.path.realpath(path)
    return [each for each in sources if os.path.realpath(each.path) == real_path]
