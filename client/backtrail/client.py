"""The blocking client."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

import grpc

from backtrail import requests
from backtrail.endpoint import CHANNEL_OPTIONS, Endpoint
from backtrail.requests import Filters, ListOptions, PurgeOptions, ReadOptions, SearchOptions, fields
from backtrail.results import OnProgress, Results, failure
from backtrail.v1 import logs_pb2 as logs
from backtrail.v1.common_pb2 import Record, Session
from backtrail.v1.logs_pb2_grpc import LogServiceStub

if TYPE_CHECKING:
    from backtrail.memory import Memories


class Client:
    """Calls the daemon at `address`, or else the local one, which it starts if none runs.

    Calls see this process's working directory and discovery variables, and raise BacktrailError.
    `timeout` is each call's deadline in seconds. `on_progress` hears of logs being indexed.
    """

    def __init__(
        self, address: str | None = None, *, timeout: float | None = None, on_progress: OnProgress | None = None
    ) -> None:
        self._endpoint = Endpoint(address)
        self._timeout = timeout
        self._on_progress = on_progress
        self._channel = grpc.insecure_channel(self._endpoint.resolve(), CHANNEL_OPTIONS)
        self._logs = LogServiceStub(self._channel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    @cached_property
    def memory(self) -> "Memories":
        """Long-term memory. Imported on first use, which spares other commands the time."""
        from backtrail.memory import Memories

        return Memories(self._channel, self._timeout)

    def locate(self) -> logs.LocateResponse:
        """The sources that were found, and where the daemon looked."""
        return cast(logs.LocateResponse, self._unary(self._logs.Locate, requests.locate()))

    def sessions(self, **options: Unpack[ListOptions]) -> Results[Session, logs.SessionTotals]:
        """Sessions, newest first."""
        return self._stream(self._logs.ListSessions, logs.ListSessionsRequest(**fields(options)), "sessions")

    def search(self, query: str, **options: Unpack[SearchOptions]) -> Results[logs.Match, logs.SearchSummary]:
        """One match a message, newest first: 50 unless `limit` says otherwise (0 for all)."""
        return self._stream(self._logs.Search, logs.SearchRequest(**fields(options, query=query)), "matches")

    def read_session(self, session: str, **options: Unpack[ReadOptions]) -> Results[Record, Session]:
        """The records of one session, in order."""
        request = logs.ReadSessionRequest(**fields(options, session=session))
        return self._stream(self._logs.ReadSession, request, "records")

    def records(self, **options: Unpack[ReadOptions]) -> Results[Record, None]:
        """Every record in scope, once."""
        return self._stream(self._logs.StreamRecords, logs.StreamRecordsRequest(**fields(options)), "records")

    def stats(self, **options: Unpack[Filters]) -> Results[None, logs.Stats]:
        """Counts of sessions, messages, tokens and cost: `stats().finish()`."""
        return self._stream(self._logs.GetStats, logs.GetStatsRequest(**fields(options)), None)

    def tools(self, **options: Unpack[Filters]) -> Results[logs.ToolCount, None]:
        """Tool calls by tool, most called first."""
        return self._stream(self._logs.ListTools, logs.ListToolsRequest(**fields(options)), "tools")

    def purge(self, **options: Unpack[PurgeOptions]) -> list[Session]:
        """Erase sessions from the store for good, and return them."""
        return list(self._stream(self._logs.Purge, logs.PurgeRequest(**fields(options)), "sessions"))

    def _unary(self, method: Any, request: object) -> Any:
        try:
            return method(request, timeout=self._timeout)
        except grpc.RpcError as error:
            raise failure(error) from None

    def _stream(self, method: Any, request: object, field: str | None) -> Results[Any, Any]:
        return Results(method(request, timeout=self._timeout), field, self._on_progress)
