"""The pages' connection to the daemon or the hub."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

from starlette.requests import Request

from backtrail.async_client import AsyncClient
from backtrail.errors import BacktrailError
from backtrail.v1.common_pb2 import Progress


class Backend:
    """Holds the client. On entry it has the logs read, so that the first page can show how far that is."""

    def __init__(self, connection: Mapping[str, Any]) -> None:
        self.client = AsyncClient(**connection)
        self.is_hub = bool(connection.get("hub"))
        self.local = AsyncClient() if self.is_hub else self.client
        """A hub holds no memories, so they come from this machine's daemon."""
        self.stopping = asyncio.Event()
        self.is_indexed = asyncio.Event()
        self.progress = Progress()
        """Of the first reading."""
        self._connection = connection

    async def __aenter__(self) -> Self:
        self._indexing = asyncio.create_task(self._index())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._indexing.cancel()
        await self.client.close()
        if self.is_hub:
            await self.local.close()

    async def _index(self) -> None:
        def note(progress: Progress | None) -> None:
            if progress is not None:
                self.progress = progress

        try:
            with suppress(BacktrailError):  # each page meets the same failure, and explains it
                async with AsyncClient(on_progress=note, **self._connection) as client:
                    await client.now(limit=1).finish()
        finally:
            self.is_indexed.set()


def backend_of(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


def client_of(request: Request) -> AsyncClient:
    return backend_of(request).client
