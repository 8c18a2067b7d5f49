"""The blocking client."""

from typing import TYPE_CHECKING, Any, Self, Unpack, cast

import grpc

from backtrail import requests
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
from backtrail.results import OnProgress, Results, failure, never_left
from backtrail.v1 import logs_pb2 as logs
from backtrail.v1.common_pb2 import Record, Session
from backtrail.v1.logs_pb2_grpc import LogServiceStub

if TYPE_CHECKING:
    from backtrail.watching import Watch


class Client:
    """Calls the daemon at `address` or BACKTRAIL_ADDRESS, or else the local one, which it starts if none runs.

    Local calls see this process's working directory and discovery variables. All raise BacktrailError.
    `timeout` is each call's deadline in seconds. `on_progress` hears of logs being indexed.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        timeout: float | None = None,
        on_progress: OnProgress | None = None,
        **credentials: Unpack[Credentials],
    ) -> None:
        self._endpoint = Endpoint(address, credentials)
        self._timeout = timeout
        self._on_progress = on_progress
        self._connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._channel.close()

    def locate(self) -> logs.LocateResponse:
        """The sources that were found, and where the daemon looked."""
        return cast(logs.LocateResponse, self._unary("Locate", requests.locate()))

    def sessions(self, **options: Unpack[ListOptions]) -> Results[Session, logs.SessionTotals]:
        """Sessions, newest first."""
        return self._stream("ListSessions", logs.ListSessionsRequest(**fields(options)), "sessions")

    def search(self, query: str, **options: Unpack[SearchOptions]) -> Results[logs.Match, logs.SearchSummary]:
        """One match a message, newest first: 50 unless `limit` says otherwise (0 for all). See also `ranked`."""
        return self._stream("Search", logs.SearchRequest(**fields(options, query=query)), "matches")

    def read_session(self, session: str, **options: Unpack[ReadOptions]) -> Results[Record, Session]:
        """The records of one session, in order."""
        request = logs.ReadSessionRequest(**fields(options, session=session))
        return self._stream("ReadSession", request, "records")

    def records(self, **options: Unpack[ReadOptions]) -> Results[Record, None]:
        """Every record in scope, once."""
        return self._stream("StreamRecords", logs.StreamRecordsRequest(**fields(options)), "records")

    def stats(self, **options: Unpack[StatsOptions]) -> Results[None, logs.Stats]:
        """Counts of sessions, messages, tokens and cost: `stats().finish()`."""
        return self._stream("GetStats", logs.GetStatsRequest(**fields(options)), None)

    def tools(self, **options: Unpack[Filters]) -> Results[logs.ToolCount, None]:
        """Tool calls by tool, most called first."""
        return self._stream("ListTools", logs.ListToolsRequest(**fields(options)), "tools")

    def purge(self, **options: Unpack[PurgeOptions]) -> list[Session]:
        """Erase sessions from the store for good, and return them."""
        return list(self._stream("Purge", logs.PurgeRequest(**fields(options)), "sessions"))

    def open(self, pointer: str, **options: Unpack[OpenOptions]) -> Results[Record, logs.Citation]:
        """The record that a pointer cites. `summary.status` says whether it still holds."""
        return self._stream("Open", logs.OpenRequest(**fields(options, pointer=pointer)), "records")

    def timeline(self, **options: Unpack[ListOptions]) -> Results[logs.TimelineEntry, logs.SessionTotals]:
        """What was asked and done, session by session, the earliest first."""
        return self._stream("Timeline", logs.TimelineRequest(**fields(options)), "entries")

    def now(self, **options: Unpack[ListOptions]) -> Results[logs.ActiveSession, logs.Present]:
        """Recently active sessions. `summary.cursor` lets a later watch begin at this moment."""
        return self._stream("Now", logs.NowRequest(**fields({"fresh": True, **options})), "sessions")

    def diagnose(self, **options: Unpack[DiagnoseOptions]) -> Results[logs.Check, logs.Diagnosis]:
        """Checks of the sources, the watcher and the store."""
        return self._stream("Diagnose", logs.DiagnoseRequest(**fields(options)), "checks")

    def watch(self, query: str = "", *, timeout: float | None = None, **options: Unpack[WatchOptions]) -> "Watch":
        """Changes to records, for ever or for `timeout` seconds. What is written after this returns is in it."""
        from backtrail.watching import Watch

        def begin(request: logs.WatchRequest, anew: bool) -> Any:
            return self._begin("Watch", request, anew, has_deadline=False)

        return Watch(begin, logs.WatchRequest(**fields(options, query=query)), timeout, self._on_progress).begin()

    def _connect(self) -> None:
        self._route = self._endpoint.resolve()
        self._channel = self._route.channel(grpc)
        self._stubs: dict[Any, Any] = {}

    def _begin(
        self, method: str, request: Any, anew: bool = False, has_deadline: bool = True, stub: Any = LogServiceStub
    ) -> Any:
        if anew:
            self._connect()  # the old channel closes when its last call lets go of it
        if self._endpoint.is_remote:
            requests.drop_caller(request)
        if stub not in self._stubs:
            self._stubs[stub] = stub(self._channel)
        timeout = self._timeout if has_deadline else None
        return getattr(self._stubs[stub], method)(request, timeout=timeout, metadata=self._route.metadata)

    def _unary(self, method: str, request: object, stub: Any = LogServiceStub) -> Any:
        for anew in (False, True):
            try:
                return self._begin(method, request, anew, stub=stub)
            except grpc.RpcError as error:
                if anew or not never_left(error):
                    raise failure(error) from None
        return None

    def _stream(self, method: str, request: object, field: str | None, stub: Any = LogServiceStub) -> Results[Any, Any]:
        return Results(lambda anew: self._begin(method, request, anew, stub=stub), field, self._on_progress)
