"""The screen that stands in for every page while the logs are read for the first time."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from backtrail.web.backend import Backend, backend_of
from backtrail.web.rendering import page, render
from backtrail.web.streams import Update, event_stream

_PROGRESS_PATH = "/indexing/events"
_REDRAW_S = 0.3


class WhileIndexing:
    """Answers with the progress for as long as a page would have to wait."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        backend = backend_of(request)
        responder = self._app
        # Only a browser's own navigation: a program would rather wait for the answer.
        if request.headers.get("sec-fetch-dest") == "document" and await _is_reading(backend):
            responder = page(request, "indexing.html", progress=backend.progress)
        await responder(scope, receive, send)


async def progress_events(request: Request) -> Response:
    backend = backend_of(request)

    async def updates() -> AsyncGenerator[Update, None]:
        while not await _ends_soon(backend):
            yield Update("html", render(request, "indexing_progress.html", progress=backend.progress))
        yield Update("reload")

    return event_stream(request, updates())


async def _is_reading(backend: Backend) -> bool:
    """Wait until the logs are read, or until it is known that there is much to read."""
    while not await _ends_soon(backend):
        if backend.progress.total_bytes:
            return True
    return False


async def _ends_soon(backend: Backend) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(backend.is_indexed.wait(), _REDRAW_S)
    return backend.is_indexed.is_set()


ROUTES = [Route(_PROGRESS_PATH, progress_events)]
