"""Which sources a caller has, told without reading them."""

import asyncio
from typing import NamedTuple

from backtrail_service.ingest.indexer import Indexer
from backtrail_service.readers import registry
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.config import Config
from backtrail_service.sources.known import places_of
from backtrail_service.sources.listing import holds_logs
from backtrail_service.sources.model import Source
from backtrail_service.store import catalogue


class Located(NamedTuple):
    sources: list[Source]
    searched: list[str]
    config: Config


async def locate(indexer: Indexer, caller: Caller) -> Located:
    resolved = await indexer.resolve(caller)
    sources = []
    for source in resolved.sources:
        number = indexer.store.number_of(source)
        if (
            not source.root
            or await asyncio.to_thread(holds_logs, source)
            or (number and await indexer.store.read(catalogue.has_sessions, number))
        ):
            sources.append(source)
    return Located(sources, [place for root in registry.roots() for place in places_of(root, caller)], resolved.config)
