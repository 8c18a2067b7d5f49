"""The asyncio client."""

import asyncio
from typing import Any, Self, Unpack, cast

import grpc

from backtrail import requests
from backtrail.async_memory import AsyncMemories
from backtrail.endpoint import CHANNEL_OPTIONS, Endpoint
from backtrail.requests import Filters, ListOptions, PurgeOptions, ReadOptions, SearchOptions, fields
from backtrail.results import AsyncResults, OnProgress, failure
from backtrail.v1 import logs_pb2 as logs
from backtrail.v1.common_pb2 import Record, Session
from backtrail.v1.logs_pb2_grpc import LogServiceStub


class AsyncClient:
    """`Client` for asyncio: the same methods, awaited or iterated with `async for`."""

    def __init__(
        self, address: str | None = None, *, timeout: float | None = None, on_progress: OnProgress | None = None
    ) -> None:
        self._endpoint = Endpoint(address)
        self._timeout = timeout
        self._on_progress = on_progress
        self._connecting = asyncio.Lock()
        self._channel: grpc.aio.Channel | None = None
        self.memory = AsyncMemories(self._connect, timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        channel, self._channel = self._channel, None
        if channel is not None:
            await channel.close()

    async def locate(self) -> logs.LocateResponse:
        return cast(logs.LocateResponse, await self._unary("Locate", requests.locate()))

    def sessions(self, **options: Unpack[ListOptions]) -> AsyncResults[Session, logs.SessionTotals]:
        return self._stream("ListSessions", logs.ListSessionsRequest(**fields(options)), "sessions")

    def search(self, query: str, **options: Unpack[SearchOptions]) -> AsyncResults[logs.Match, logs.SearchSummary]:
        return self._stream("Search", logs.SearchRequest(**fields(options, query=query)), "matches")

    def read_session(self, session: str, **options: Unpack[ReadOptions]) -> AsyncResults[Record, Session]:
        return self._stream("ReadSession", logs.ReadSessionRequest(**fields(options, session=session)), "records")

    def records(self, **options: Unpack[ReadOptions]) -> AsyncResults[Record, None]:
        return self._stream("StreamRecords", logs.StreamRecordsRequest(**fields(options)), "records")

    def stats(self, **options: Unpack[Filters]) -> AsyncResults[None, logs.Stats]:
        return self._stream("GetStats", logs.GetStatsRequest(**fields(options)), None)

    def tools(self, **options: Unpack[Filters]) -> AsyncResults[logs.ToolCount, None]:
        return self._stream("ListTools", logs.ListToolsRequest(**fields(options)), "tools")

    async def purge(self, **options: Unpack[PurgeOptions]) -> list[Session]:
        return [session async for session in self._stream("Purge", logs.PurgeRequest(**fields(options)), "sessions")]

    async def _connect(self) -> grpc.aio.Channel:
        async with self._connecting:
            if self._channel is None:
                address = await asyncio.to_thread(self._endpoint.resolve)
                self._channel = grpc.aio.insecure_channel(address, CHANNEL_OPTIONS)
                self._logs = LogServiceStub(self._channel)
            return self._channel

    async def _begin(self, method: str, request: object) -> Any:
        await self._connect()
        return getattr(self._logs, method)(request, timeout=self._timeout)

    async def _unary(self, method: str, request: object) -> Any:
        try:
            return await (await self._begin(method, request))
        except grpc.RpcError as error:
            raise failure(error) from None

    def _stream(self, method: str, request: object, field: str | None) -> AsyncResults[Any, Any]:
        return AsyncResults(lambda: self._begin(method, request), field, self._on_progress)
