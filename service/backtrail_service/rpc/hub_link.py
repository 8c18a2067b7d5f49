"""A machine's gRPC connection to its hub."""

import asyncio
import random
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import grpc
from google.rpc import error_details_pb2, status_pb2

from backtrail.endpoint import is_loopback
from backtrail.membership import Membership
from backtrail.v1 import hub_pb2 as pb
from backtrail.v1.hub_pb2_grpc import HubServiceStub
from backtrail_service.deltas import HeldSession, Slot, SourceReport, Stamps
from backtrail_service.errors import (
    InvalidArgumentError,
    PreconditionError,
    ServiceError,
    UnauthenticatedError,
    UnavailableError,
)
from backtrail_service.pushing.link import Encode, Holdings, Link
from backtrail_service.rpc.convert_deltas import push_request, report_message

Result = TypeVar("Result")

_CHANNEL_OPTIONS = [
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_http_proxy", 0),
]
_ADDRESS = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+):\d{1,5}", re.ASCII)
_LISTING_S = 60
_STORING_S = 120
_SLOWEST_BYTES_A_SECOND = 16_000
_LONGEST_PAUSE_S = 300
_LARGEST_UNANNOUNCED = 64 << 10


def check_address(address: str) -> None:
    if not _ADDRESS.fullmatch(address) or not 0 < int(address.rpartition(":")[2]) < 1 << 16:
        raise InvalidArgumentError(f"a hub's address is HOST:PORT, and not {address[:100]!r}")


@asynccontextmanager
async def connect(membership: Membership) -> AsyncIterator[Link]:
    """Open a link. Beyond loopback it uses TLS, so the token never travels in the clear."""
    address = membership.address
    if bool(membership.cert) != bool(membership.key):
        raise InvalidArgumentError("a client certificate needs both its cert and its key")
    if is_loopback(address) and not membership.ca and not membership.cert:
        channel = grpc.aio.insecure_channel(address, _CHANNEL_OPTIONS)
    else:
        files = [await asyncio.to_thread(_read, path) for path in (membership.ca, membership.key, membership.cert)]
        channel = grpc.aio.secure_channel(address, grpc.ssl_channel_credentials(*files), _CHANNEL_OPTIONS)
    async with channel:
        yield _GrpcLink(channel, membership)


class _GrpcLink:
    """`Link` says what each method does. Pushes that overlap have streams of their own, so none waits for another."""

    def __init__(self, channel: grpc.aio.Channel, membership: Membership) -> None:
        self._address = membership.address
        self._metadata = (("authorization", f"Bearer {membership.token}"),)
        self._stub: Any = HubServiceStub(channel)
        # Requests come serialized, so this has no serializer.
        self._open_stream: Any = channel.stream_stream(
            "/backtrail.v1.HubService/Push", None, pb.PushResponse.FromString
        )
        self._idle_streams: list[Any] = []

    @property
    def encode(self) -> Encode:
        return push_request

    async def held(self) -> Holdings:
        async def call() -> Holdings:
            machine = ""
            sessions = []
            async for page in self._stub.ListHeld(pb.ListHeldRequest(), timeout=_LISTING_S, metadata=self._metadata):
                machine = machine or page.machine
                sessions += [HeldSession(each.key, each.identity, each.revision) for each in page.sessions]
            return Holdings(machine, sessions)

        return await self._patiently(call)

    async def stamps(self, key: str) -> Stamps:
        async def call() -> Stamps:
            stamps = Stamps()
            request = pb.ListStampsRequest(key=key)
            async for page in self._stub.ListStamps(request, timeout=_LISTING_S, metadata=self._metadata):
                stamps.revision = max(stamps.revision, page.revision)
                stamps.last_event = max(stamps.last_event, page.last_event)
                stamps.records.update((Slot(each.key, each.piece), each.stamp) for each in page.records)
                stamps.usage.update((each.key, each.stamp) for each in page.usage)
            return stamps

        return await self._patiently(call)

    async def push(self, request: bytes) -> Sequence[int]:
        return await self._patiently(lambda: self._exchange(request))

    async def erase(self, keys: Sequence[str]) -> None:
        await self.push(pb.PushRequest(erasures=keys).SerializeToString())

    async def report(self, sources: Sequence[SourceReport]) -> None:
        report = pb.MachineReport(sources=map(report_message, sources))
        await self.push(pb.PushRequest(report=report).SerializeToString())

    async def _exchange(self, request: bytes) -> Sequence[int]:
        stream = self._idle_streams.pop() if self._idle_streams else self._open_stream(metadata=self._metadata)
        try:
            async with asyncio.timeout(_STORING_S + len(request) / _SLOWEST_BYTES_A_SECOND):
                response = await _answer(stream, request)
        except TimeoutError:
            stream.cancel()
            raise UnavailableError(f"the hub at {self._address} does not answer", "HUB_UNREACHABLE") from None
        self._idle_streams.append(stream)
        return list(response.revisions)

    async def _patiently(self, call: Callable[[], Awaitable[Result]]) -> Result:
        """Make a call, and again after the pause that the hub asks for when it refuses the rate."""
        while True:
            try:
                return await call()
            except grpc.aio.AioRpcError as error:
                info = _error_info(error)
                pause_ms = info.metadata.get("retry_after_ms", "")
                if info.reason != "RATE_LIMITED" or not pause_ms.isdecimal():
                    raise self._explained(error, info.reason) from None
                await asyncio.sleep(min(int(pause_ms) / 1000 * random.uniform(1, 1.2), _LONGEST_PAUSE_S))

    def _explained(self, error: grpc.aio.AioRpcError, reason: str) -> ServiceError:
        hub = f"the hub at {self._address}"
        said = error.details() or error.code().name
        match error.code():
            case grpc.StatusCode.UNAUTHENTICATED:
                advice = "get a new one, and run `backtrail hub join` again"
                return UnauthenticatedError(
                    f"{hub} refuses the token, which is wrong or revoked; {advice}", "HUB_REFUSED"
                )
            case grpc.StatusCode.UNIMPLEMENTED:
                return PreconditionError(f"what answers at {self._address} is not a hub", "NOT_A_HUB")
            case grpc.StatusCode.UNAVAILABLE | grpc.StatusCode.DEADLINE_EXCEEDED | grpc.StatusCode.CANCELLED:
                # A client calls again when it reads gRPC's own words, and the daemon is not what it failed to reach.
                cause = said.rpartition("last error: ")[2].replace("failed to connect", "no connection")
                if "Socket closed" in cause:
                    cause += "; if the hub uses TLS on loopback, join with --ca FILE"
                return UnavailableError(f"cannot reach {hub}: {cause}", "HUB_UNREACHABLE")
        return PreconditionError(f"{hub} says: {said}", reason or "HUB_FAILED")


async def _answer(stream: Any, request: bytes) -> pb.PushResponse:
    with suppress(asyncio.InvalidStateError, grpc.aio.AioRpcError):  # the stream has ended, and reading tells why
        if len(request) > _LARGEST_UNANNOUNCED:  # so that it waits here, and not in the hub's memory
            await stream.write(pb.PushRequest(next_bytes=len(request)).SerializeToString())
        await stream.write(request)
    response = await stream.read()
    if response is grpc.aio.EOF:
        raise UnavailableError("the hub ended the stream", "HUB_UNREACHABLE")
    return cast(pb.PushResponse, response)


def _error_info(error: grpc.aio.AioRpcError) -> error_details_pb2.ErrorInfo:
    info = error_details_pb2.ErrorInfo()
    for key, value in cast(Any, error.trailing_metadata()) or ():
        if key == "grpc-status-details-bin":
            for detail in status_pb2.Status.FromString(value).details:
                detail.Unpack(info)
    return info


def _read(path: str) -> bytes | None:
    try:
        return Path(path).read_bytes() if path else None
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {path}: {error.strerror}") from None
