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

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 2.0
_LATE_S = 10
"""How long after its time-out a watch still tries to learn what was written before it."""


class _Position:
    cursor: str
    """Resumes after the last event that was handed out."""
    coverage: Coverage

    def __init__(
        self, begin: Begin, request: WatchRequest, timeout: float | None, on_progress: OnProgress | None
    ) -> None:
        self.cursor = request.cursor
        self._begin = begin
        self._request = request
        self._deadline = math.inf if timeout is None else time.monotonic() + timeout
        self._on_progress = on_progress or (lambda _: None)
        self._call: Any = None
        self._has_begun = self._has_ended = False
        self._pause = 0.0
        self._received: deque[Event] = deque()
        self._reached = ""
        self._unfinished: Event | None = None
        self._joiner = RecordJoiner()

    def close(self) -> None:
        self._has_ended = True
        if self._call is not None:
            self._call.cancel()

    def _resumed(self) -> WatchRequest:
        self._request.cursor = self.cursor
        # A record that was cut off is sent again from its start.
        self._unfinished = None
        self._joiner = RecordJoiner()
        if self._deadline < math.inf:
            self._request.duration.FromMilliseconds(max(round((self._deadline - time.monotonic()) * 1000), 0))
        return self._request

    def _take(self, response: WatchResponse | None) -> None:
        if response is None:
            self._has_ended = True
        elif response.HasField("progress"):
            self._on_progress(response.progress)
        else:
            if response.HasField("coverage"):
                self.coverage = response.coverage
                self._on_progress(None)
            self._has_begun, self._pause, self._reached = True, 0, response.cursor
            for event in response.events:
                self._rejoin(event)
            self.cursor = self.cursor if self._received else self._reached

    def _rejoin(self, event: Event) -> None:
        """Queue the event once its record is whole. A long one takes its cursor and its match from its later pieces."""
        first = self._unfinished
        if first is None:
            first = event
        else:
            match = event.match if event.HasField("match") else None
            first.MergeFrom(Event(cursor=event.cursor, match=match))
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
        """Raises unless another try may help."""
        problem = failure(error) if isinstance(error, grpc.RpcError) else error
        is_passing = problem.code in ("UNAVAILABLE", "CANCELLED") and time.monotonic() < self._deadline + _LATE_S
        if not self._has_ended and not (is_passing and (self._has_begun or not self._pause)):
            raise problem from None
        self._call, self._pause = None, min(2 * self._pause or _FIRST_PAUSE_S, _LONGEST_PAUSE_S)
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
        while not self._has_begun and not self._has_ended:
            self._receive()
        return self

    def _receive(self) -> None:
        try:
            self._call = self._call or self._begin(self._resumed(), bool(self._pause))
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
            self._call = self._call or await self._begin(self._resumed(), bool(self._pause))
            self._take(await self._call.read() or None)
        except (grpc.RpcError, BacktrailError) as error:
            await asyncio.sleep(self._pause_after(error))
        except asyncio.CancelledError:
            self._call = None  # gRPC has cancelled it too; another step goes on from the cursor
            task = asyncio.current_task()
            if not self._has_ended or (task and task.cancelling()):
                raise
