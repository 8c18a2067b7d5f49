"""Making calls. One that found no daemon listening is made once more, on a new connection."""

import asyncio
from collections.abc import AsyncGenerator, Generator
from typing import Any, cast

import grpc

from backtrail.endpoint import Endpoint, Route
from backtrail.errors import BacktrailError
from backtrail.requests import drop_caller


def failure(error: grpc.RpcError) -> BacktrailError:
    from google.rpc import error_details_pb2, status_pb2

    info = error_details_pb2.ErrorInfo()
    for key, value in cast(Any, error.trailing_metadata()) or ():
        if key == "grpc-status-details-bin":
            for detail in status_pb2.Status.FromString(value).details:
                detail.Unpack(info)
    message = error.details() or error.code().name
    if error.code() is grpc.StatusCode.UNAVAILABLE and not info.reason:
        message = f"cannot reach the daemon: {message}"
    return BacktrailError(message, error.code().name, info.reason, info.metadata)


def _raise_unless_unsent(error: grpc.RpcError, is_second_try: bool) -> None:
    problem = failure(error)
    found_no_daemon = error.code() is grpc.StatusCode.UNAVAILABLE and "failed to connect" in (error.details() or "")
    was_turned_away = problem.reason == "CALL_AGAIN"  # by a daemon that is stopping, before it did anything
    if is_second_try or not (found_no_daemon or was_turned_away):
        raise problem from None


class _Line:
    """One channel, with the stubs that were made on it. It closes when its last call lets go of it."""

    def __init__(self, endpoint: Endpoint, library: Any, route: Route) -> None:
        self.channel = route.channel(library)
        self._is_remote = endpoint.is_remote
        self._metadata = route.metadata
        self._stubs: dict[Any, Any] = {}

    def begin(self, stub: Any, method: str, request: Any, timeout: float | None) -> Any:
        if stub not in self._stubs:
            self._stubs[stub] = stub(self.channel)
        if self._is_remote:
            drop_caller(request)
        requests = iter(request) if isinstance(request, list) else request
        return getattr(self._stubs[stub], method)(requests, timeout=timeout, metadata=self._metadata)


class Connection:
    def __init__(self, endpoint: Endpoint, timeout: float | None) -> None:
        self._endpoint = endpoint
        self._timeout = timeout
        self._line = _Line(endpoint, grpc, endpoint.resolve())

    def close(self) -> None:
        self._line.channel.close()

    def begin(self, stub: Any, method: str, request: Any, anew: bool, timeout: float | None = None) -> Any:
        """`request` is a list for a method that takes a stream."""
        if anew:
            self._line = _Line(self._endpoint, grpc, self._endpoint.resolve())
        return self._line.begin(stub, method, request, timeout)

    def unary(self, stub: Any, method: str, request: Any, anew: bool = False) -> Any:
        try:
            return self.begin(stub, method, request, anew, self._timeout)
        except grpc.RpcError as error:
            _raise_unless_unsent(error, anew)
        return self.unary(stub, method, request, anew=True)

    def stream(self, stub: Any, method: str, request: Any) -> Generator[Any, None, None]:
        for anew in (False, True):
            call = self.begin(stub, method, request, anew, self._timeout)
            try:
                yield from call
                return
            except grpc.RpcError as error:
                _raise_unless_unsent(error, anew)
            finally:
                call.cancel()


class AsyncConnection:
    """Connects with its first call."""

    def __init__(self, endpoint: Endpoint, timeout: float | None) -> None:

        self._endpoint = endpoint
        self._timeout = timeout
        self._connecting = asyncio.Lock()
        self._line: _Line | None = None

    async def close(self) -> None:
        line, self._line = self._line, None
        if line is not None:
            await line.channel.close()

    async def begin(self, stub: Any, method: str, request: Any, anew: bool, timeout: float | None = None) -> Any:
        async with self._connecting:
            if self._line is None or anew:
                self._line = _Line(self._endpoint, grpc.aio, await asyncio.to_thread(self._endpoint.resolve))
            return self._line.begin(stub, method, request, timeout)

    async def unary(self, stub: Any, method: str, request: Any, anew: bool = False) -> Any:
        try:
            return await (await self.begin(stub, method, request, anew, self._timeout))
        except grpc.RpcError as error:
            _raise_unless_unsent(error, anew)
        return await self.unary(stub, method, request, anew=True)

    async def stream(self, stub: Any, method: str, request: Any) -> AsyncGenerator[Any, None]:
        for anew in (False, True):
            call = await self.begin(stub, method, request, anew, self._timeout)
            try:
                async for response in call:
                    yield response
                return
            except grpc.RpcError as error:
                _raise_unless_unsent(error, anew)
            finally:
                call.cancel()
