"""One session, page by page. `static/transcript.js` fetches the pages around the one that is read."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from backtrail.requests import Filters
from backtrail.results import AsyncResults
from backtrail.v1.transcripts_pb2 import TranscriptEntry, TranscriptPage
from backtrail.web.addresses import number_in
from backtrail.web.backend import client_of
from backtrail.web.filters import filters_of, fresh_filters_of
from backtrail.web.rendering import page, render
from backtrail.web.streams import Update, event_stream
from backtrail.web.transcripts import blocks_of

_PAGE_SIZE = 40
_END = 2**31
_GATHER_S = 0.3
_MOST_RELATIVES = 200


async def read(request: Request) -> Response:
    number = _END if request.query_params.get("at") == "end" else number_in(request, "at", 0)
    values = await _fetch(_page_at(request, number))
    return await _rendered(request, "sessions/transcript.html", values, target=min(number, values["page"].total))


async def open_pointer(request: Request) -> Response:
    pointer = request.query_params.get("pointer", "")
    found = client_of(request).transcript(pointer=pointer, page_size=_PAGE_SIZE, **fresh_filters_of(request))
    values = await _fetch(found)
    if not found.summary.HasField("session"):
        return page(request, "sessions/gone.html", status=404, pointer=pointer, coverage=found.coverage)
    return await _rendered(request, "sessions/transcript.html", values, target=found.summary.pointed_at)


async def one_page(request: Request) -> Response:
    values = await _fetch(_page_at(request, number_in(request, "at", 1)))
    return await _rendered(request, "sessions/page.html", values)


async def about(request: Request) -> Response:
    """Answer with the session's cost and its relatives, which the first page need not wait for."""
    client = client_of(request)
    name = request.query_params.get("id", "")
    family: Filters = {**filters_of(request), "sessions": name, "tree": True}
    stats = await client.stats(by="session", **family).finish()
    relatives = [each async for each in client.sessions(limit=_MOST_RELATIVES, **family) if each.session != name]
    totals = next((group for group in stats.groups if group.key == name), None)
    return page(request, "sessions/about.html", totals=totals, relatives=relatives[::-1])


async def growth_events(request: Request) -> Response:
    async def updates() -> AsyncGenerator[Update, None]:
        scope: Filters = {**filters_of(request), "sessions": request.query_params.get("id", ""), "fresh": False}
        client = client_of(request)
        cursor = request.query_params.get("cursor", "")
        while True:
            async with client.watch(cursor=cursor, **scope) as events:
                yield Update("watching")
                await anext(events, None)
            # One update stands for all that is written meanwhile, since the page fetches its end anew.
            await asyncio.sleep(_GATHER_S)
            cursor = (await client.now(**scope).finish()).cursor
            yield Update("grown")

    return event_stream(request, updates())


async def whole_text(request: Request) -> Response:
    """Answer with a record that is too long for a page."""
    found = client_of(request).open(request.query_params.get("pointer", ""), **filters_of(request))
    texts = [record.text async for record in found]
    if not texts:
        raise HTTPException(404, "That text has changed, or is gone.")
    return PlainTextResponse("\n".join(texts))


def _page_at(request: Request, number: int) -> AsyncResults[TranscriptEntry, TranscriptPage]:
    name = request.query_params.get("id", "")
    return client_of(request).transcript(name, number=number, page_size=_PAGE_SIZE, **filters_of(request))


async def _fetch(found: AsyncResults[TranscriptEntry, TranscriptPage]) -> dict[str, Any]:
    entries = [entry async for entry in found]
    blocks = await asyncio.to_thread(blocks_of, entries)
    return {"blocks": blocks, "page": found.summary, "page_size": _PAGE_SIZE, "coverage": found.coverage}


async def _rendered(request: Request, template: str, values: dict[str, Any], target: int = 0) -> Response:
    """Markdown and colours take a while, so other pages are served meanwhile."""
    return HTMLResponse(await asyncio.to_thread(render, request, template, target=target, **values))


ROUTES = [
    Route("/open", open_pointer),
    Route("/open/text", whole_text),
    Route("/sessions/read", read),
    Route("/sessions/page", one_page),
    Route("/sessions/about", about),
    Route("/sessions/events", growth_events),
]
