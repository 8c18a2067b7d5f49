"""The live board of sessions."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from backtrail.v1.logs_pb2 import ActiveSession
from backtrail.web.backend import client_of
from backtrail.web.filters import filters_of, given_filters
from backtrail.web.rendering import page, render
from backtrail.web.streams import Update, event_stream

_MOST_SESSIONS = 300
_SHORTEST_PAUSE_S = 0.5
_LONGEST_PAUSE_S = 10
"""Ages go on, and an agent's process can end without a word in its log."""
_GROUPS = {
    "Needs you": ("asking", "error", "interrupted"),
    "Working": ("working",),
    "Finished": ("done",),
    "State unknown": ("unknown",),
}


async def board(request: Request) -> Response:
    values = await _board(request, fresh=True)
    if not values["groups"] and not given_filters(request):
        await client_of(request).sessions(limit=1).finish()  # a home without logs fails here, and has its own screen
    return page(request, "now/page.html", **values)


async def board_events(request: Request) -> Response:
    async def updates() -> AsyncGenerator[Update, None]:
        while True:
            values = await _board(request, fresh=False)  # file events keep the store current
            yield Update("html", render(request, "now/board.html", **values))
            await asyncio.sleep(_SHORTEST_PAUSE_S)
            await _change_after(request, values["cursor"])

    return event_stream(request, updates())


async def _board(request: Request, fresh: bool) -> dict[str, Any]:
    filters = filters_of(request)
    filters["fresh"] = fresh
    found = client_of(request).now(limit=_MOST_SESSIONS, **filters)
    sessions = [each async for each in found]
    groups = {title: [each for each in sessions if each.state in states] for title, states in _GROUPS.items()}
    return {
        "groups": {title: members for title, members in groups.items() if members},
        "clashes": [(each.session, clash) for each in sessions for clash in each.clashes],
        "titles": _titles(sessions),
        "is_cut": len(sessions) == _MOST_SESSIONS,
        "cursor": found.summary.cursor,
        "coverage": found.coverage,
    }


def _titles(sessions: list[ActiveSession]) -> dict[str, str]:
    return {each.session.session: each.session.title for each in sessions}


async def _change_after(request: Request, cursor: str) -> None:
    """Wait until something is written, but not for long."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_LONGEST_PAUSE_S):
            async with client_of(request).watch(cursor=cursor, states=True, **filters_of(request)) as events:
                await anext(events, None)


ROUTES = [Route("/", board), Route("/now/events", board_events)]
