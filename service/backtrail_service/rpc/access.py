"""Who may call over TCP, and what they may ask. The Unix socket needs neither check: it is its owner's."""

import asyncio
import hmac
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import grpc
from google.protobuf.message import Message
from grpc_health.v1 import health

from backtrail_service.errors import DeniedError, ServiceError, UnauthenticatedError
from backtrail_service.rpc.statuses import Context, abort
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.config import load_config

WIRES_AGENTS = "wires agents"
"""The right to edit agents' settings. No config can give it."""
UNMASKED = "unmasked"
"""The right to an answer that is never masked. No config can give it."""
WRITES_LOGS = "writes logs"
"""The right to write among an agent's files. No config can give it."""
READS_FILES = "reads files"
"""The right to have a file of the daemon's machine read. No config can give it."""
BACKS_UP = "backs up"
"""The right to write and restore backups. No config can give it."""
MANAGES_MEMBERSHIP = "manages membership"
"""The right to join a hub, push to it, ask about it and leave it. No config can give it."""
MANAGES_MODELS = "manages models"
"""The right to download and delete models. No config can give it."""
STOPS_DAEMON = "stops the daemon"
"""The right to shut the daemon down. No config can give it."""

# By name, wherever they stand in a request, so that a new RPC is guarded from its first day.
_REFUSED_FIELDS = {
    "paths": "name paths",
    "tokenizer": "name paths",
    "project": "name paths",
    "file": "name paths",
    "rev": "have git run",
    "caller": "name a directory or variables",
    "for_session": "have it noted what a session was shown",
    "no_redact": "turn masking off",
}


class TokenCheck(grpc.aio.ServerInterceptor):
    def __init__(self, token: str) -> None:
        self._expected = f"Bearer {token}".encode()

    async def intercept_service(self, continuation: Callable[[Any], Awaitable[Any]], details: Any) -> Any:
        offered = str(dict(details.invocation_metadata or ()).get("authorization", "")).encode()
        if details.method.startswith(f"/{health.SERVICE_NAME}/") or hmac.compare_digest(offered, self._expected):
            return await continuation(details)
        return grpc.stream_stream_rpc_method_handler(_refuse_stranger)


class Guarded:
    """A servicer that vets each request first. `rights` names the methods that the config must allow."""

    def __init__(self, servicer: object, rights: Mapping[str, str]) -> None:
        self._servicer = servicer
        self._rights = rights

    def __getattr__(self, method: str) -> Callable[[Any, Context], Awaitable[Any]]:
        handler = getattr(self._servicer, method)

        async def guarded(request: Any, context: Context) -> Any:
            try:
                await _require("repair" if getattr(request, "repair", False) else self._rights.get(method))
                request = _vetted(request) if isinstance(request, Message) else (_vetted(m) async for m in request)
            except ServiceError as error:
                await abort(context, error)
            return await handler(request, context)

        return guarded


async def _refuse_stranger(requests: object, context: Context) -> None:
    await abort(
        context, UnauthenticatedError("the bearer token is missing or wrong; it is in the daemon's `token` file")
    )


async def _require(right: str | None) -> None:
    if right == WIRES_AGENTS:
        raise DeniedError("a TCP caller may not edit agents' settings")
    if right == UNMASKED:
        raise DeniedError("a TCP caller may not do that, since its answer is not masked")
    if right == WRITES_LOGS:
        raise DeniedError("a TCP caller may not write an agent's log")
    if right == READS_FILES:
        raise DeniedError("a TCP caller may not have files read")
    if right == BACKS_UP:
        raise DeniedError("a TCP caller may not back up or restore; do that on the daemon's machine")
    if right == MANAGES_MEMBERSHIP:
        raise DeniedError("a TCP caller has no say in what is pushed to a hub; do that on the daemon's machine")
    if right == MANAGES_MODELS:
        raise DeniedError("a TCP caller may not install or remove models; do that on the daemon's machine")
    if right == STOPS_DAEMON:
        raise DeniedError("a TCP caller may not stop the daemon; do that on the daemon's machine")
    if right and right not in (await asyncio.to_thread(load_config, Caller.of())).tcp_may:
        raise DeniedError(f'a TCP caller may not do that, unless the daemon\'s config has "{right}" in "tcp_may"')


def _vetted(message: Message) -> Message:
    for field, value in message.ListFields():
        if field.name in _REFUSED_FIELDS and not (isinstance(value, Message) and not value.ByteSize()):
            raise DeniedError(f"a TCP caller may not {_REFUSED_FIELDS[field.name]}")
        if isinstance(value, Message):
            _vetted(value)
    if hasattr(message, "outside_secrets"):
        message.outside_secrets = True
    return message
