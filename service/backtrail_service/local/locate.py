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
    with_logs = await asyncio.to_thread(_with_logs, resolved.sources)
    with_sessions = await indexer.store.read(catalogue.sources_with_sessions)
    sources = [
        source
        for source, has_logs in zip(resolved.sources, with_logs, strict=True)
        if has_logs or indexer.store.number_of(source) in with_sessions
    ]
    sources += [source for source in resolved.inherited if indexer.store.number_of(source) in with_sessions]
    callers = [caller, *(home.caller for home in resolved.config.homes)]
    searched = await asyncio.to_thread(_places, callers)
    return Located(sources, searched, resolved.config)


def _places(callers: list[Caller]) -> list[str]:
    return [place for caller in callers for root in registry.roots() for place in places_of(root, caller)]


def _with_logs(sources: list[Source]) -> list[bool]:
    """Tell for each whether it holds logs. A configured one counts even while it is empty."""
    return [not source.root or holds_logs(source) for source in sources]
