"""The list of sessions, and what one of them can be saved as."""

import asyncio
import re

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from backtrail.display.export import EXPORTS
from backtrail.display.messages import fold
from backtrail.web.addresses import choice_in, number_in
from backtrail.web.backend import client_of
from backtrail.web.filters import filters_of, fresh_filters_of
from backtrail.web.rendering import page

_SESSIONS_A_PAGE = 100
_UNSAFE_IN_A_NAME = re.compile(r"[^\w.-]", re.ASCII)
_LONGEST_NAME = 100


async def listing(request: Request) -> Response:
    skipped = number_in(request, "skip", 0)
    filters = fresh_filters_of(request)
    filters["kinds"] = "session"  # memories have a page of their own
    found = client_of(request).sessions(limit=skipped + _SESSIONS_A_PAGE, **filters)
    sessions = [session async for session in found][skipped:]
    return page(
        request,
        "sessions/list.html",
        sessions=sessions,
        totals=found.summary,
        coverage=found.coverage,
        skipped=skipped,
        page_size=_SESSIONS_A_PAGE,
    )


async def handoff(request: Request) -> Response:
    digest = await client_of(request).handoff(request.query_params.get("id", ""), **filters_of(request)).finish()
    return PlainTextResponse(digest.text)


async def export(request: Request) -> Response:
    """Answer with the file that `session --export` prints."""
    style = choice_in(request, "as", tuple(EXPORTS))
    found = client_of(request).read_session(request.query_params.get("id", ""), **filters_of(request))
    records = [record async for record in found]
    messages = fold(records, roles=None, has_chosen_parts=False)
    document = await asyncio.to_thread("".join, EXPORTS[style](found.summary, messages))
    name = _UNSAFE_IN_A_NAME.sub("_", found.summary.session)[:_LONGEST_NAME]
    return PlainTextResponse(document, headers={"content-disposition": f'attachment; filename="{name}.{style}"'})


ROUTES = [Route("/sessions", listing), Route("/sessions/handoff", handoff), Route("/sessions/export", export)]
