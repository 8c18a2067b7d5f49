"""Who may call a hub, and what they may ask. Nothing that a caller names is looked for on the hub's own disk."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from google.protobuf.message import Message
from grpc_health.v1 import health

from backtrail.v1 import edits_pb2
from backtrail.v1.common_pb2 import Caller, Scope
from backtrail_service.errors import (
    DeniedError,
    InvalidArgumentError,
    ServiceError,
    UnauthenticatedError,
    UnavailableError,
)
from backtrail_service.hub.engine import Grant
from backtrail_service.hub.tokens import Keyring
from backtrail_service.rpc.statuses import Context, abort, reports_errors

_NOWHERE = Caller(cwd="/", environment={"HOME": "/"})
"""Without variables of its own, a caller would have the hub's."""
_ENDLESS_METHODS = ("Push", "Watch", "WaitForSessions")


class HubTokenCheck(grpc.aio.ServerInterceptor):
    """Refuses a stranger before any request of theirs is read. Only health is open to all."""

    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    async def intercept_service(self, continuation: Callable[[Any], Awaitable[Any]], details: Any) -> Any:
        if not details.method.startswith(f"/{health.SERVICE_NAME}/"):
            try:
                await self._keyring.grant_of(_token_in(details.invocation_metadata))
            except Exception as error:
                return grpc.stream_stream_rpc_method_handler(_Refusal(error).Authenticate)
        return await continuation(details)


class _Refusal:
    def __init__(self, error: Exception) -> None:
        self._error = error

    @reports_errors
    async def Authenticate(self, requests: object, context: Context) -> None:
        raise self._error


class _Call:
    """A call under way, which can be ended from outside."""

    def __init__(self) -> None:
        self.deadline = asyncio.timeout(None)
        self.cause: ServiceError | None = None

    def end(self, cause: ServiceError) -> None:
        if self.cause is None:
            self.cause = cause
            self.deadline.reschedule(0)

    def end_as_revoked(self) -> None:
        self.end(UnauthenticatedError("the hub's owner has revoked this token", "REVOKED"))


class ByToken:
    """A servicer that hands each call to one that is made for the caller's token."""

    def __init__(self, keyring: Keyring, servicer_for: Callable[[Grant], object]) -> None:
        self._keyring = keyring
        self._servicer_for = servicer_for
        self._endless_calls: set[_Call] = set()

    def end_endless_calls(self) -> None:
        for call in self._endless_calls:
            call.end(UnavailableError("the hub is stopping; call again", "STOPPING"))

    def __getattr__(self, method: str) -> Callable[[Any, Context], Awaitable[Any]]:
        async def answer(request: Any, context: Context) -> Any:
            try:
                return await self._answer(method, request, context)
            except ServiceError as error:
                await abort(context, error)

        return answer

    async def _answer(self, method: str, request: Any, context: Context) -> Any:
        token = _token_in(context.invocation_metadata())
        grant = await self._keyring.grant_of(token)
        if isinstance(request, Message):
            _vet(request)
        call = _Call()
        if method in _ENDLESS_METHODS:
            self._endless_calls.add(call)
        try:
            async with call.deadline:
                with self._keyring.in_use(token, grant, call.end_as_revoked):
                    return await getattr(self._servicer_for(grant), method)(request, context)
        except TimeoutError as error:
            raise call.cause or error from None
        finally:
            self._endless_calls.discard(call)


def _token_in(metadata: Any) -> str:
    return str(dict(metadata or ()).get("authorization", "")).removeprefix("Bearer ").strip()


def _vet(request: Any) -> None:
    """Refuse what a hub cannot do, and take out of a request all that would lead to the hub's own disk."""
    if getattr(request, "no_redact", False):
        raise DeniedError("a hub holds only masked text; to see a secret, ask on the session's machine", "ONLY_MASKED")
    if hasattr(request, "outside_secrets"):
        request.outside_secrets = False  # no secret is here
    if hasattr(request, "scope") and isinstance(request.scope, Scope):
        _vet_scope(request.scope)
    if isinstance(request, edits_pb2.WhyRequest | edits_pb2.RecoverRequest) and not request.given.name:
        raise InvalidArgumentError("a hub reads no file; describe it in `given`, as --hub does", "NOT_GIVEN")
    if isinstance(request, edits_pb2.WhyCommitRequest) and not request.HasField("given"):
        raise InvalidArgumentError("a hub runs no git; describe the commit in `given`, as --hub does", "NOT_GIVEN")


def _vet_scope(scope: Scope) -> None:
    if scope.paths:
        raise InvalidArgumentError("a hub reads no folder; leave --dir out, or ask this machine's daemon", "BAD_PATH")
    scope.caller.CopyFrom(_NOWHERE)
    if scope.project in (".", "..") and not scope.project_place.paths:
        raise InvalidArgumentError("a hub does not know your folder; give a project's id or its whole path", "BAD_PATH")
    scope.project_place.SetInParent()
    scope.file_place.SetInParent()
