"""Opening the SQLite engine. One process at a time may have a folder open."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, closing
from pathlib import Path

from backtrail_service.hub.engine import Contact, Engine
from backtrail_service.hub.sqlite import machines
from backtrail_service.hub.sqlite.inbox import SqliteInbox
from backtrail_service.hub.sqlite.index import HubIndex
from backtrail_service.hub.sqlite.scrubbing import Scrubber
from backtrail_service.hub.sqlite.store import HubStore
from backtrail_service.hub.sqlite.tokens import SqliteTokens
from backtrail_service.sources.model import Source
from backtrail_service.store.cold.cooler import keep_small

_BETWEEN_CHORES_S = 60

logger = logging.getLogger(__name__)


class SqliteEngine:
    """`Engine` says what each member does."""

    def __init__(self, store: HubStore, index: HubIndex, tokens: SqliteTokens, inbox: SqliteInbox) -> None:
        self.index = index
        self.tokens = tokens
        self.inbox = inbox
        self._store = store

    @property
    def sources_revision(self) -> int:
        return self._store.sources_revision

    async def sources(self) -> Mapping[int, Source]:
        return self._store.pushed_sources

    async def contacts(self) -> Mapping[str, Contact]:
        return dict(self.inbox.contacts)

    async def catch_up(self) -> None:
        """Do nothing, since a push is acknowledged only once it can be read."""


@asynccontextmanager
async def open_engine(folder: Path) -> AsyncIterator[Engine]:
    """Open the hub's store in a folder, and look after it until the block ends."""
    await asyncio.to_thread(folder.mkdir, mode=0o700, parents=True, exist_ok=True)
    async with AsyncExitStack() as stack:
        store = stack.enter_context(closing(HubStore(folder)))
        index = await stack.enter_async_context(aclosing(HubIndex(store)))
        tokens = SqliteTokens(store)
        await tokens.load()
        scrubber = Scrubber(store)
        inbox = SqliteInbox(store, scrubber, await store.read(machines.contacts))
        stack.push_async_callback(inbox.aclose)
        stack.callback(asyncio.create_task(_do_chores(store, inbox, scrubber)).cancel)
        stack.callback(asyncio.create_task(keep_small(store)).cancel)
        yield SqliteEngine(store, index, tokens, inbox)


async def _do_chores(store: HubStore, inbox: SqliteInbox, scrubber: Scrubber) -> None:
    """Scrub, tidy and build the ranked index, at the start and then each minute."""
    while True:
        try:
            await scrubber.scrub_if_due()
            await store.tidy()
            # The build goes on by itself, and must not hold up the next scrub.
            async with asyncio.timeout(_BETWEEN_CHORES_S):
                await store.ranked.catch_up(should_give_way=lambda: inbox.has_backlog)
        except TimeoutError:
            continue
        except Exception:
            logger.exception("the hub's upkeep failed, and will be tried again")
        await asyncio.sleep(_BETWEEN_CHORES_S)
