"""Making calls. One that found no daemon listening is made once more, on a new connection."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import closing
from typing import TYPE_CHECKING, Any, TypeVar, cast

import grpc

from backtrail.endpoint import Endpoint, Route
from backtrail.errors import BacktrailError
from backtrail.requests import drop_caller
from backtrail.v1.logs_pb2_grpc import LogServiceStub

if TYPE_CHECKING:
    from backtrail.v1.memory_pb2_grpc import MemoryServiceStub

Request = TypeVar("Request")
Response = TypeVar("Response")
Stub = TypeVar("Stub")


class Stubs:
    """The generated stubs of one channel, each made when it is first used."""

    def __init__(self, channel: Any) -> None:
        self._channel = channel
        self._made: dict[object, Any] = {}

    @property
    def logs(self) -> LogServiceStub:
        return self.of(LogServiceStub)

    @property
    def memory(self) -> "MemoryServiceStub":
        from backtrail.v1.memory_pb2_grpc import MemoryServiceStub

        return self.of(MemoryServiceStub)

    def of(self, stub_class: type[Stub]) -> Stub:
        if stub_class not in self._made:
            self._made[stub_class] = cast(Any, stub_class)(self._channel)
        return cast(Stub, self._made[stub_class])


# An RPC is given as a function that picks it, such as `lambda stubs: stubs.logs.Search`: a retry has new stubs.
Rpc = Callable[[Stubs], Any]
if TYPE_CHECKING:
    UnaryRpc = Callable[[Stubs], grpc.UnaryUnaryMultiCallable[Request, Response]]
    StreamRpc = Callable[[Stubs], grpc.UnaryStreamMultiCallable[Request, Response]]
    UploadRpc = Callable[[Stubs], grpc.StreamUnaryMultiCallable[Request, Response]]


def failure(error: grpc.RpcError, peer: str = "the daemon") -> BacktrailError:
    """Return gRPC's error as ours, with the reason and details of its ErrorInfo."""
    from google.rpc import error_details_pb2, status_pb2

    info = error_details_pb2.ErrorInfo()
    for key, value in cast(Any, error.trailing_metadata()) or ():
        if key == "grpc-status-details-bin":
            for detail in status_pb2.Status.FromString(value).details:
                detail.Unpack(info)
    message = error.details() or error.code().name
    if error.code() is grpc.StatusCode.UNAVAILABLE and not info.reason:
        message = f"cannot reach {peer}: {message}"
    return BacktrailError(message, error.code().name, info.reason, info.metadata)


def _raise_unless_unsent(error: grpc.RpcError, is_retry: bool, peer: str) -> None:
    """Raise the error as a BacktrailError, unless the call did nothing and has not been retried yet."""
    problem = failure(error, peer)
    found_no_daemon = error.code() is grpc.StatusCode.UNAVAILABLE and "failed to connect" in (error.details() or "")
    was_turned_away = problem.reason == "CALL_AGAIN"  # by a daemon that is stopping, before it did anything
    if is_retry or not (found_no_daemon or was_turned_away):
        raise problem from None


def _describe_checkout(request: Any, timeout: float | None) -> None:
    """Have the local daemon describe the paths that a request names, since a hub cannot look at them."""
    from backtrail import checkouts
    from backtrail.v1.checkouts_pb2_grpc import CheckoutServiceStub

    if question := checkouts.question_for(request):
        with closing(Connection(Endpoint.local(), timeout)) as local:
            checkouts.fill_in(
                request, local.call(lambda stubs: stubs.of(CheckoutServiceStub).DescribeCheckout, question)
            )


def _by_name(stub: Any, method: str) -> Rpc:
    return lambda stubs: getattr(stubs.of(stub), method)


class _Channel:
    """One gRPC channel and its stubs. It closes when its last call lets go of it."""

    def __init__(self, endpoint: Endpoint, library: Any, route: Route) -> None:
        self._grpc_channel = route.channel(library)
        self._stubs = Stubs(self._grpc_channel)
        self._is_remote = endpoint.is_remote
        self._metadata = route.metadata

    def start(self, rpc: Rpc, request: Any, timeout: float | None) -> Any:
        if self._is_remote:
            drop_caller(request)
        if isinstance(request, list):
            request = iter(request)
        return rpc(self._stubs)(request, timeout=timeout, metadata=self._metadata)

    def close(self) -> Any:
        """Close the channel. For an asyncio channel, the result must be awaited."""
        return self._grpc_channel.close()


class Connection:
    """Makes blocking calls. It connects, and starts the local daemon if need be, when it is created."""

    def __init__(self, endpoint: Endpoint, timeout: float | None) -> None:
        self._endpoint = endpoint
        self._timeout = timeout
        self.peer = endpoint.name
        self._channel = _Channel(endpoint, grpc, endpoint.resolve())

    def close(self) -> None:
        self._channel.close()

    def call(self, rpc: "UnaryRpc[Request, Response]", request: Request) -> Response:
        """Send one request, and return the response."""
        return cast(Response, self._call(rpc, request))

    def upload(self, rpc: "UploadRpc[Request, Response]", requests: list[Request]) -> Response:
        """Send a stream of requests, and return the response."""
        return cast(Response, self._call(rpc, requests))

    def responses(
        self, rpc: "StreamRpc[Request, Response]", request: Request, sent: Any = None
    ) -> Generator[Response, None, None]:
        """Send one request, and yield the responses. Closing the generator cancels the call.

        `sent` is the call from `send`, if the request has been sent already.
        """
        for is_retry in (False, True):
            call = self.send(rpc, request, is_retry) if is_retry or sent is None else sent
            try:
                yield from call
                return
            except grpc.RpcError as error:
                _raise_unless_unsent(error, is_retry, self.peer)
            finally:
                call.cancel()

    def send(self, rpc: Rpc, request: Any, reconnect: bool = False) -> Any:
        """Start a call with this connection's deadline."""
        return self.start(rpc, request, reconnect, self._timeout)

    def start(self, rpc: Rpc, request: Any, reconnect: bool, timeout: float | None = None) -> Any:
        """Start a call with no retry, and return what gRPC does. `request` is a list for an RPC that takes a stream."""
        if self._endpoint.is_hub:
            _describe_checkout(request, self._timeout)
        if reconnect:
            self._channel = _Channel(self._endpoint, grpc, self._endpoint.resolve())
        return self._channel.start(rpc, request, timeout)

    def _call(self, rpc: Rpc, request: Any, is_retry: bool = False) -> Any:
        try:
            return self.send(rpc, request, reconnect=is_retry)
        except grpc.RpcError as error:
            _raise_unless_unsent(error, is_retry, self.peer)
        return self._call(rpc, request, is_retry=True)

    # Released names, which take a stub's class and an RPC's name. The clients use the typed methods above.

    def begin(self, stub: Any, method: str, request: Any, anew: bool, timeout: float | None = None) -> Any:
        return self.start(_by_name(stub, method), request, reconnect=anew, timeout=timeout)

    def unary(self, stub: Any, method: str, request: Any, anew: bool = False) -> Any:
        return self._call(_by_name(stub, method), request, is_retry=anew)

    def stream(self, stub: Any, method: str, request: Any) -> Generator[Any, None, None]:
        return self.responses(_by_name(stub, method), request)


class AsyncConnection:
    """`Connection` for asyncio. It connects with its first call."""

    def __init__(self, endpoint: Endpoint, timeout: float | None) -> None:
        self._endpoint = endpoint
        self._timeout = timeout
        self.peer = endpoint.name
        self._connecting = asyncio.Lock()
        self._channel: _Channel | None = None

    async def close(self) -> None:
        channel = self._channel
        self._channel = None
        if channel is not None:
            await channel.close()

    async def call(self, rpc: "UnaryRpc[Request, Response]", request: Request) -> Response:
        return cast(Response, await self._call(rpc, request))

    async def upload(self, rpc: "UploadRpc[Request, Response]", requests: list[Request]) -> Response:
        return cast(Response, await self._call(rpc, requests))

    async def responses(self, rpc: "StreamRpc[Request, Response]", request: Request) -> AsyncGenerator[Response, None]:
        for is_retry in (False, True):
            call = await self.start(rpc, request, reconnect=is_retry, timeout=self._timeout)
            try:
                async for response in call:
                    yield response
                return
            except grpc.RpcError as error:
                _raise_unless_unsent(error, is_retry, self.peer)
            finally:
                call.cancel()

    async def start(self, rpc: Rpc, request: Any, reconnect: bool, timeout: float | None = None) -> Any:
        if self._endpoint.is_hub:
            await asyncio.to_thread(_describe_checkout, request, self._timeout)
        async with self._connecting:
            if self._channel is None or reconnect:
                route = await asyncio.to_thread(self._endpoint.resolve)
                self._channel = _Channel(self._endpoint, grpc.aio, route)
            return self._channel.start(rpc, request, timeout)

    async def _call(self, rpc: Rpc, request: Any, is_retry: bool = False) -> Any:
        try:
            call = await self.start(rpc, request, reconnect=is_retry, timeout=self._timeout)
            return await call
        except grpc.RpcError as error:
            _raise_unless_unsent(error, is_retry, self.peer)
        return await self._call(rpc, request, is_retry=True)

    # Released names, which take a stub's class and an RPC's name. The clients use the typed methods above.

    async def begin(self, stub: Any, method: str, request: Any, anew: bool, timeout: float | None = None) -> Any:
        return await self.start(_by_name(stub, method), request, reconnect=anew, timeout=timeout)

    async def unary(self, stub: Any, method: str, request: Any, anew: bool = False) -> Any:
        return await self._call(_by_name(stub, method), request, is_retry=anew)

    def stream(self, stub: Any, method: str, request: Any) -> AsyncGenerator[Any, None]:
        return self.responses(_by_name(stub, method), request)
