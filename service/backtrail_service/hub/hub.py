"""A running hub's parts, over the engine that its settings choose."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from importlib.util import find_spec
from pathlib import Path

from backtrail_service.errors import PreconditionError
from backtrail_service.hub.engine import Engine, Grant
from backtrail_service.hub.intake import Intake
from backtrail_service.hub.tokens import Keyring
from backtrail_service.hub.views import Catalogue, HubViews


class Hub:
    def __init__(self, engine: Engine, push_bytes_per_s: float) -> None:
        self.engine = engine
        self.keyring = Keyring(engine.tokens)
        self.intake = Intake(engine, push_bytes_per_s)
        self._catalogue = Catalogue(engine)

    def views_for(self, grant: Grant) -> HubViews:
        return HubViews(self.engine, self._catalogue, self.keyring, grant)


@asynccontextmanager
async def running_hub(folder: Path, push_bytes_per_s: float) -> AsyncIterator[Hub]:
    async with _chosen_engine(folder) as engine:
        hub = Hub(engine, push_bytes_per_s)
        await hub.keyring.review()
        reviewing = asyncio.create_task(hub.keyring.keep_reviewing())
        try:
            yield hub
        finally:
            reviewing.cancel()


def _chosen_engine(folder: Path) -> AbstractAsyncContextManager[Engine]:
    """Import only the engine that is used: the other takes memory, or is not installed."""
    if not os.environ.get("BACKTRAIL_OPENSEARCH"):
        from backtrail_service.hub.sqlite import engine as sqlite

        return sqlite.open_engine(folder)
    if find_spec("opensearchpy") is None:
        raise PreconditionError("BACKTRAIL_OPENSEARCH is set, which needs the extra: install 'backtrail[opensearch]'")
    from backtrail_service.hub.opensearch import engine, settings

    return engine.open_engine(settings.from_environment())
