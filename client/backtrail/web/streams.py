"""Server-sent events, by which a page changes without a reload. `static/live.js` is their other end."""

import asyncio
import json
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing
from typing import Any, NamedTuple, TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import StreamingResponse

from backtrail.errors import BacktrailError
from backtrail.web.backend import backend_of

Result = TypeVar("Result")

_RETRY_MS = 1000


class Update(NamedTuple):
    name: str
    """`html` replaces the content of the element that listens. Others reach it as the DOM event `stream:<name>`."""
    value: Any = None
    """Anything that JSON can hold."""


def event_stream(request: Request, updates: AsyncGenerator[Update, None]) -> StreamingResponse:
    """Send updates until the page or the server goes. After a failed call, the page says so and connects again."""
    stopping = backend_of(request).stopping

    async def events() -> AsyncGenerator[str, None]:
        yield f"retry: {_RETRY_MS}\n\n"
        try:
            async with aclosing(updates):
                while update := await _next_unless_stopping(updates, stopping):
                    yield _encoded(update)
        except BacktrailError as error:
            yield _encoded(Update("lost", str(error)))

    return StreamingResponse(events(), media_type="text/event-stream")


async def unless_abandoned(request: Request, work: Awaitable[Result]) -> Result:
    """Return the work's result. If the browser stops waiting, as it does for the next keystroke, cancel the work."""

    async def disconnected() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    working = asyncio.ensure_future(work)
    leaving = asyncio.ensure_future(disconnected())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise HTTPException(408, "The browser did not wait for the answer.")
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()


async def _next_unless_stopping(updates: AsyncGenerator[Update, None], stopping: asyncio.Event) -> Update | None:
    coming = asyncio.ensure_future(anext(updates, None))
    stop = asyncio.ensure_future(stopping.wait())
    try:
        await asyncio.wait([coming, stop], return_when=asyncio.FIRST_COMPLETED)
        return coming.result() if coming.done() else None
    finally:
        stop.cancel()
        coming.cancel()
        await asyncio.wait([coming])  # a generator cannot be closed while it runs


def _encoded(update: Update) -> str:
    return f"data: {json.dumps({'name': update.name, 'value': update.value})}\n\n"
