"""A watch that outlives its connection: it goes on from its cursor when the daemon is back."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Self

import grpc

from backtrail.connection import failure
from backtrail.errors import BacktrailError
from backtrail.results import OnProgress, RecordJoiner
from backtrail.v1.common_pb2 import Coverage
from backtrail.v1.logs_pb2 import Event, WatchRequest, WatchResponse

Begin = Callable[[WatchRequest, bool], Any]
"""Starts a call; with True, on a new connection."""

_FIRST_PAUSE_S = 0.1
_LONGEST_PAUSE_S = 2.0
_LATE_S = 10
"""How long after its time-out a watch still tries to learn what was written before it."""


class _Position:
    """What the blocking and the asyncio watch share: the cursor, the events received, and when to retry."""

    cursor: str
    """Resumes after the last event that was handed out."""
    coverage: Coverage

    def __init__(
        self,
        begin: Begin,
        request: WatchRequest,
        timeout: float | None,
        on_progress: OnProgress | None,
        peer: str = "the daemon",
    ) -> None:
        self._peer = peer
        self.cursor = request.cursor
        self._begin = begin
        self._request = request
        self._deadline = math.inf if timeout is None else time.monotonic() + timeout
        self._on_progress = on_progress or (lambda _: None)
        self._call: Any = None
        self._has_begun = False
        self._has_ended = False
        self._pause = 0.0  # the last wait before a retry; 0 while the call is well
        self._received: deque[Event] = deque()
        self._reached = ""  # the cursor of the last response
        self._unfinished: Event | None = None
        self._joiner = RecordJoiner()

    def close(self) -> None:
        self._has_ended = True
        if self._call is not None:
            self._call.cancel()

    def _resumed(self) -> WatchRequest:
        """Return the request that goes on from the cursor, for the time that is left."""
        self._request.cursor = self.cursor
        # A record that was cut off is sent again from its start.
        self._unfinished = None
        self._joiner = RecordJoiner()
        if self._deadline < math.inf:
            left_ms = round((self._deadline - time.monotonic()) * 1000)
            self._request.duration.FromMilliseconds(max(left_ms, 0))
        return self._request

    def _take(self, response: WatchResponse | None) -> None:
        """Queue a response's events. None is the end of the call."""
        if response is None:
            self._has_ended = True
        elif response.HasField("progress"):
            self._on_progress(response.progress)
        else:
            if response.HasField("coverage"):
                self.coverage = response.coverage
                self._on_progress(None)
            self._has_begun = True
            self._pause = 0
            self._reached = response.cursor
            for event in response.events:
                self._rejoin(event)
            if not self._received:
                self.cursor = self._reached

    def _rejoin(self, event: Event) -> None:
        """Queue the event once its record is whole. A long one takes its other fields from its later pieces."""
        first = self._unfinished
        if first is None:
            first = event
        else:
            rest = Event()
            rest.CopyFrom(event)
            rest.ClearField("record")
            first.MergeFrom(rest)
        if self._joiner.add(event.record) is None:
            self._unfinished = first
        else:
            self._unfinished = None
            self._received.append(first)

    def _hand_out(self) -> Event:
        event = self._received.popleft()
        self.cursor = event.cursor if self._received else self._reached
        return event

    def _pause_after(self, error: grpc.RpcError | BacktrailError) -> float:
        """Return how long to wait before a retry. Raise the error if a retry cannot help."""
        problem = failure(error, self._peer) if isinstance(error, grpc.RpcError) else error
        is_transient = problem.code in ("UNAVAILABLE", "CANCELLED")
        has_time = time.monotonic() < self._deadline + _LATE_S
        has_tries = self._has_begun or not self._pause  # a watch that never began is retried once
        may_retry = is_transient and has_time and has_tries
        if not may_retry and not self._has_ended:
            raise problem from None
        self._call = None
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_S) if self._pause else _FIRST_PAUSE_S
        return self._pause


class Watch(_Position):
    """An iterator of events. `close`, from any thread, or leaving its `with` block ends it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        while not self._received:
            if self._has_ended:
                raise StopIteration
            self._receive()
        return self._hand_out()

    def begin(self) -> Self:
        """Wait until the daemon is watching."""
        while not self._has_begun and not self._has_ended:
            self._receive()
        return self

    def _receive(self) -> None:
        try:
            if not self._call:
                reconnect = self._pause > 0
                self._call = self._begin(self._resumed(), reconnect)
            self._take(next(self._call, None))
        except (grpc.RpcError, BacktrailError) as error:
            time.sleep(self._pause_after(error))


class AsyncWatch(_Position):
    """An asynchronous iterator of events. It begins on entering its `async with` block, or with the first step."""

    async def __aenter__(self) -> Self:
        while not self._has_begun and not self._has_ended:
            await self._receive()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        while not self._received:
            if self._has_ended:
                raise StopAsyncIteration
            await self._receive()
        return self._hand_out()

    async def _receive(self) -> None:
        try:
            if not self._call:
                reconnect = self._pause > 0
                self._call = await self._begin(self._resumed(), reconnect)
            response = await self._call.read()
            self._take(None if response is grpc.aio.EOF else response)
        except (grpc.RpcError, BacktrailError) as error:
            await asyncio.sleep(self._pause_after(error))
        except asyncio.CancelledError:
            self._call = None  # gRPC has cancelled it too; another step goes on from the cursor
            task = asyncio.current_task()
            if not self._has_ended or (task and task.cancelling()):
                raise
