"""LogService on a hub."""

from collections.abc import Awaitable, Callable
from typing import Any

from backtrail.v1 import logs_pb2 as pb
from backtrail_service.errors import UnimplementedError
from backtrail_service.hub.views import HubViews
from backtrail_service.rpc import convert
from backtrail_service.rpc.logs import LogServicer
from backtrail_service.rpc.statuses import Context, abort, reports_errors

_MOST_LOCATED = 10_000
"""More would not fit in one message."""
_ADVICE = {
    "Purge": "purge on the session's machine, which erases it on the hub too",
    "ListSecrets": "it holds only masked text, so run `backtrail secrets` on the machine",
    "PlanResume": "resume on the session's machine, or go on here with `backtrail handoff --hub`",
    "RebuildLog": "resume on the session's machine, or go on here with `backtrail handoff --hub`",
}


class HubLogServicer(LogServicer):
    """Answers one token. The calls that are about a machine's own files are refused."""

    _views: HubViews

    @reports_errors
    async def Locate(self, request: pb.LocateRequest, context: Context) -> pb.LocateResponse:
        sources = await self._views.visible_sources()
        response = pb.LocateResponse(sources=map(convert.source, sources[:_MOST_LOCATED]))
        if len(sources) > _MOST_LOCATED:
            response.warnings.append(f"only the first {_MOST_LOCATED} of the hub's {len(sources)} sources are listed")
        return response

    async def ListSecrets(self, request: object, context: Context) -> None:
        await _refuse("ListSecrets", context)

    def __getattr__(self, method: str) -> Callable[[Any, Context], Awaitable[None]]:
        return lambda request, context: _refuse(method, context)


async def _refuse(method: str, context: Context) -> None:
    advice = _ADVICE.get(method, "ask the machine's own daemon")
    await abort(context, UnimplementedError(f"a hub cannot do that; {advice}", "NOT_ON_HUB"))
