"""The blocking client."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

from backtrail import requests
from backtrail.connection import Connection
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
from backtrail.results import OnProgress, Results
from backtrail.v1 import logs_pb2 as logs
from backtrail.v1.common_pb2 import Record, Session
from backtrail.v1.logs_pb2_grpc import LogServiceStub

if TYPE_CHECKING:
    from backtrail.memory import Memories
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
        self._connection = Connection(Endpoint(address, credentials), timeout)
        self._on_progress = on_progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    @cached_property
    def memory(self) -> "Memories":
        """Long-term memory."""
        from backtrail.memory import Memories

        return Memories(self._connection)

    def locate(self) -> logs.LocateResponse:
        """The sources that were found, and where the daemon looked."""
        return cast(logs.LocateResponse, self._connection.unary(LogServiceStub, "Locate", requests.locate()))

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

        request = logs.WatchRequest(**fields(options, query=query))
        return Watch(
            partial(self._connection.begin, LogServiceStub, "Watch"), request, timeout, self._on_progress
        ).begin()

    def _stream(self, method: str, request: object, field: str | None) -> Results[Any, Any]:
        return Results(self._connection.stream(LogServiceStub, method, request), field, self._on_progress)
