"""Opening the OpenSearch engine. Any number of gateways may have one cluster open."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

from backtrail_service.errors import ServiceError
from backtrail_service.hub.engine import Contact, Engine
from backtrail_service.hub.opensearch.catalogue import Catalogue
from backtrail_service.hub.opensearch.connection import Cluster
from backtrail_service.hub.opensearch.erasing import Eraser
from backtrail_service.hub.opensearch.feed import Feed
from backtrail_service.hub.opensearch.horizon import forget_old_removals
from backtrail_service.hub.opensearch.inbox import ClusterInbox
from backtrail_service.hub.opensearch.index import ClusterIndex
from backtrail_service.hub.opensearch.indices import ensure_indices
from backtrail_service.hub.opensearch.reader import Reader
from backtrail_service.hub.opensearch.settings import Settings
from backtrail_service.hub.opensearch.tokens import ClusterTokens
from backtrail_service.runtime.workers import CORES, WorkerPool
from backtrail_service.sources.model import Source

_BETWEEN_CHORES_S = 60
_MOST_SLOW_REGEXES = 12

logger = logging.getLogger(__name__)


class ClusterEngine:
    """`Engine` says what each member does."""

    def __init__(self, reader: Reader, index: ClusterIndex, inbox: ClusterInbox) -> None:
        self.index = index
        self.tokens = ClusterTokens(reader.cluster)
        self.inbox = inbox
        self._reader = reader
        self._catalogue = reader.catalogue

    @property
    def sources_revision(self) -> int:
        return self._catalogue.sources_revision

    async def sources(self) -> Mapping[int, Source]:
        await self._catalogue.sync_if_stale()
        return self._catalogue.sources

    async def contacts(self) -> Mapping[str, Contact]:
        await self._catalogue.sync_if_stale()
        return dict(self._catalogue.contacts)

    async def catch_up(self) -> None:
        await asyncio.gather(self._reader.refresh(), self._catalogue.sync())


@asynccontextmanager
async def open_engine(settings: Settings) -> AsyncIterator[Engine]:
    """Connect to the cluster, make the hub's indices if it lacks them, and look after them until the block ends."""
    async with AsyncExitStack() as stack:
        cluster = await stack.enter_async_context(aclosing(Cluster(settings)))
        shards = await ensure_indices(cluster)
        catalogue = Catalogue(cluster)
        reader = Reader(cluster, catalogue)
        stack.push_async_callback(catalogue.sync.aclose)
        stack.push_async_callback(reader.refresh.aclose)
        feed = await stack.enter_async_context(aclosing(Feed(reader, shards)))
        regex_workers = WorkerPool(CORES + 2, warm=1, most_slow=_MOST_SLOW_REGEXES)
        stack.push_async_callback(regex_workers.close)
        eraser = Eraser(reader)
        await catalogue.sync()
        stack.callback(asyncio.create_task(_do_chores(cluster, shards, eraser)).cancel)
        index = ClusterIndex(reader, feed, regex_workers)
        inbox = await stack.enter_async_context(aclosing(ClusterInbox(reader, eraser)))
        yield ClusterEngine(reader, index, inbox)


async def _do_chores(cluster: Cluster, shards: int, eraser: Eraser) -> None:
    while True:
        await asyncio.sleep(_BETWEEN_CHORES_S)
        try:
            await forget_old_removals(cluster, shards, time.time())
            await eraser.expunge(time.time())
        except ServiceError as error:
            logger.warning("the hub's upkeep failed, and will be tried again: %s", error)
