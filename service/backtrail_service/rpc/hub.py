"""HubService and TokenService."""

import asyncio
from collections.abc import AsyncIterator

from google.protobuf.message import DecodeError

from backtrail.v1 import hub_pb2 as pb
from backtrail_service.errors import InvalidArgumentError, UnavailableError
from backtrail_service.hub import checks
from backtrail_service.hub.hub import Hub
from backtrail_service.hub.intake import Push
from backtrail_service.rpc import convert, convert_deltas
from backtrail_service.rpc.statuses import Context, reports_errors

_PAGE = 5000
_PARSED_ON_THE_LOOP = 256 << 10
_LONGEST_ANNOUNCEMENT = 6
_PATIENCE_S = 30
_SLOWEST_BYTES_PER_S = 20_000


class HubServicer:
    """Answers one machine."""

    def __init__(self, hub: Hub, machine: str) -> None:
        self._inbox = hub.engine.inbox
        self._intake = hub.intake
        self._machine = machine

    @reports_errors
    async def ListHeld(self, request: pb.ListHeldRequest, context: Context) -> None:
        held = await self._inbox.held(self._machine)
        for start in range(0, max(len(held), 1), _PAGE):
            sessions = [pb.HeldSession(**each._asdict()) for each in held[start : start + _PAGE]]
            await context.write(pb.ListHeldResponse(machine=self._machine, sessions=sessions))

    @reports_errors
    async def ListStamps(self, request: pb.ListStampsRequest, context: Context) -> None:
        checks.check_key(request.key)
        stamps = await self._inbox.stamps(self._machine, request.key)
        records = list(stamps.records.items())
        usage = list(stamps.usage.items())
        for start in range(0, max(len(records), len(usage), 1), _PAGE):
            response = pb.ListStampsResponse(revision=stamps.revision, last_event=stamps.last_event)
            for slot, stamp in records[start : start + _PAGE]:
                response.records.add(key=slot.key, piece=slot.piece, stamp=stamp)
            for key, stamp in usage[start : start + _PAGE]:
                response.usage.add(key=key, stamp=stamp)
            await context.write(response)

    @reports_errors
    async def Push(self, requests: AsyncIterator[bytes], context: Context) -> None:
        """Requests come as bytes, which take far less memory while they wait for their turn."""
        while (revisions := await self._store_next(context)) is not None:
            await context.write(pb.PushResponse(revisions=revisions))

    async def _store_next(self, context: Context) -> list[int] | None:
        """Store the stream's next request, or return None at its end. No request is kept while the stream is idle."""
        request = await context.read()
        if not isinstance(request, bytes):
            return None
        announced = _message_in(request).next_bytes if len(request) <= _LONGEST_ANNOUNCEMENT else 0
        async with self._intake.room_for(self._machine, announced or len(request), has_come=not announced):
            if announced:
                request = await _announced_request(context, announced)
            async with self._intake.turn(len(request)):
                is_small = len(request) <= _PARSED_ON_THE_LOOP
                push = _parsed(request) if is_small else await asyncio.to_thread(_parsed, request)
                return await self._intake.store(self._machine, push)


async def _announced_request(context: Context, size: int) -> bytes:
    """Read the next request. Until now, flow control has kept it on its machine."""
    try:
        async with asyncio.timeout(_PATIENCE_S + size / _SLOWEST_BYTES_PER_S):
            request = await context.read()
    except TimeoutError:
        raise UnavailableError("an announced push did not arrive in time; call again", "PUSH_TOO_SLOW") from None
    if not isinstance(request, bytes) or len(request) > size:
        raise InvalidArgumentError("the hub refuses this push: it is not as it was announced", "BAD_PUSH")
    return request


def _message_in(request: bytes) -> pb.PushRequest:
    try:
        return pb.PushRequest.FromString(request)
    except DecodeError:
        raise InvalidArgumentError("the hub refuses this push: it is no PushRequest", "BAD_PUSH") from None


def _parsed(request: bytes) -> Push:
    """Return what a request holds, or refuse it whole if any part is malformed."""
    message = _message_in(request)
    records = sum(len(each.records) + len(each.usage) + len(each.transitions) for each in message.deltas)
    checks.check_counts(len(message.deltas), records, len(message.report.sources))
    deltas = list(map(convert_deltas.to_delta, message.deltas))
    for delta in deltas:
        checks.check_delta(delta)
    for key in message.erasures:
        checks.check_key(key)
    report = checks.checked_report(list(map(convert_deltas.to_report, message.report.sources)))
    return Push(deltas, list(message.erasures), report if message.HasField("report") else None)


class TokenServicer:
    def __init__(self, hub: Hub) -> None:
        self._engine = hub.engine
        self._keyring = hub.keyring

    @reports_errors
    async def AddToken(self, request: pb.AddTokenRequest, context: Context) -> pb.AddTokenResponse:
        return pb.AddTokenResponse(token=await self._keyring.add(request.machine, request.reads_all))

    @reports_errors
    async def ListTokens(self, request: pb.ListTokensRequest, context: Context) -> pb.ListTokensResponse:
        await self._engine.catch_up()
        contacts = await self._engine.contacts()
        response = pb.ListTokensResponse()
        for grant in await self._engine.tokens.grants():
            contact = contacts.get(grant.machine)
            response.grants.add(
                machine=grant.machine,
                reads_all=grant.reads_all,
                created=convert.timestamp(grant.created),
                last_contact=convert.timestamp(contact.instant) if contact else None,
            )
        return response

    @reports_errors
    async def RevokeToken(self, request: pb.RevokeTokenRequest, context: Context) -> pb.RevokeTokenResponse:
        await self._keyring.revoke(request.machine)
        return pb.RevokeTokenResponse()
