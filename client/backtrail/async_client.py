"""The asyncio client."""

from functools import partial
from typing import Any, Self, Unpack, cast

from backtrail import requests
from backtrail.async_memory import AsyncMemories
from backtrail.connection import AsyncConnection
from backtrail.endpoint import Credentials, Endpoint
from backtrail.requests import (
    DiagnoseOptions,
    Filters,
    ListOptions,
    OpenOptions,
    PurgeOptions,
    ReadOptions,
    SearchOptions,
    StatsOptions,
    WatchOptions,
    fields,
)
from backtrail.results import AsyncResults, OnProgress
from backtrail.v1 import logs_pb2 as logs
from backtrail.v1.common_pb2 import Record, Session
from backtrail.v1.logs_pb2_grpc import LogServiceStub
from backtrail.watching import AsyncWatch


class AsyncClient:
    """`Client` for asyncio: the same methods, awaited or iterated with `async for`."""

    def __init__(
        self,
        address: str | None = None,
        *,
        timeout: float | None = None,
        on_progress: OnProgress | None = None,
        **credentials: Unpack[Credentials],
    ) -> None:
        self._connection = AsyncConnection(Endpoint(address, credentials), timeout)
        self._on_progress = on_progress
        self.memory = AsyncMemories(self._connection)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._connection.close()

    async def locate(self) -> logs.LocateResponse:
        return cast(logs.LocateResponse, await self._connection.unary(LogServiceStub, "Locate", requests.locate()))

    def sessions(self, **options: Unpack[ListOptions]) -> AsyncResults[Session, logs.SessionTotals]:
        return self._stream("ListSessions", logs.ListSessionsRequest(**fields(options)), "sessions")

    def search(self, query: str, **options: Unpack[SearchOptions]) -> AsyncResults[logs.Match, logs.SearchSummary]:
        return self._stream("Search", logs.SearchRequest(**fields(options, query=query)), "matches")

    def read_session(self, session: str, **options: Unpack[ReadOptions]) -> AsyncResults[Record, Session]:
        return self._stream("ReadSession", logs.ReadSessionRequest(**fields(options, session=session)), "records")

    def records(self, **options: Unpack[ReadOptions]) -> AsyncResults[Record, None]:
        return self._stream("StreamRecords", logs.StreamRecordsRequest(**fields(options)), "records")

    def stats(self, **options: Unpack[StatsOptions]) -> AsyncResults[None, logs.Stats]:
        return self._stream("GetStats", logs.GetStatsRequest(**fields(options)), None)

    def tools(self, **options: Unpack[Filters]) -> AsyncResults[logs.ToolCount, None]:
        return self._stream("ListTools", logs.ListToolsRequest(**fields(options)), "tools")

    async def purge(self, **options: Unpack[PurgeOptions]) -> list[Session]:
        return [session async for session in self._stream("Purge", logs.PurgeRequest(**fields(options)), "sessions")]

    def open(self, pointer: str, **options: Unpack[OpenOptions]) -> AsyncResults[Record, logs.Citation]:
        return self._stream("Open", logs.OpenRequest(**fields(options, pointer=pointer)), "records")

    def timeline(self, **options: Unpack[ListOptions]) -> AsyncResults[logs.TimelineEntry, logs.SessionTotals]:
        return self._stream("Timeline", logs.TimelineRequest(**fields(options)), "entries")

    def now(self, **options: Unpack[ListOptions]) -> AsyncResults[logs.ActiveSession, logs.Present]:
        return self._stream("Now", logs.NowRequest(**fields({"fresh": True, **options})), "sessions")

    def diagnose(self, **options: Unpack[DiagnoseOptions]) -> AsyncResults[logs.Check, logs.Diagnosis]:
        return self._stream("Diagnose", logs.DiagnoseRequest(**fields(options)), "checks")

    def watch(self, query: str = "", *, timeout: float | None = None, **options: Unpack[WatchOptions]) -> AsyncWatch:
        request = logs.WatchRequest(**fields(options, query=query))
        return AsyncWatch(partial(self._connection.begin, LogServiceStub, "Watch"), request, timeout, self._on_progress)

    def _stream(self, method: str, request: object, field: str | None) -> AsyncResults[Any, Any]:
        return AsyncResults(self._connection.stream(LogServiceStub, method, request), field, self._on_progress)
