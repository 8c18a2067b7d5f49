"""A file, with the edit and the prompt behind each line."""

import asyncio
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from backtrail.errors import BacktrailError
from backtrail.line_ranges import line_range
from backtrail.v1.common_pb2 import Session
from backtrail.v1.edits_pb2 import AuthoredLine, Origin
from backtrail.web.addresses import number_in
from backtrail.web.backend import client_of
from backtrail.web.filters import filters_of, fresh_filters_of
from backtrail.web.rendering import page
from backtrail.web.text.code import coloured_lines

_LINES_A_PAGE = 1500
_RECENT_SESSIONS = 20
_RECENT_FILES = 50


class _Run(NamedTuple):
    """Lines in a row that one edit wrote, or none."""

    origin: Origin
    is_uncertain: bool
    lines: list[tuple[int, Markup]]


class _Edited(NamedTuple):
    session: Session
    time: str


async def files(request: Request) -> Response:
    typed = request.query_params.get("path", "").strip()
    return await (_annotated(request, typed) if typed else _recent(request))


async def _recent(request: Request) -> Response:
    found = client_of(request).timeline(limit=_RECENT_SESSIONS, **filters_of(request))
    edits = [
        (file.path, _Edited(entry.session, turn.time))
        async for entry in found
        for turn in entry.turns
        for file in turn.files
        if file.edited
    ]
    latest: dict[str, _Edited] = {}
    for path, edited in sorted(edits, key=lambda edit: edit[1].time, reverse=True):
        latest.setdefault(path, edited)
    return page(request, "files/recent.html", typed="", files=list(latest.items())[:_RECENT_FILES])


async def _annotated(request: Request, typed: str) -> Response:
    try:
        path, first, last = line_range(typed)
        skipped = number_in(request, "skip", max(first - 1, 0))
        last = min(last or skipped + _LINES_A_PAGE, skipped + _LINES_A_PAGE)
        found = client_of(request).why(
            path, first_line=skipped and skipped + 1, last_line=last, **fresh_filters_of(request)
        )
        lines = [line async for line in found]
    except BacktrailError as error:
        if error.code not in ("INVALID_ARGUMENT", "NOT_FOUND"):
            raise
        return page(request, "files/unreadable.html", status=404, typed=typed, message=str(error))
    return page(
        request,
        "files/annotated.html",
        typed=typed,
        runs=await asyncio.to_thread(_runs, lines, path),
        written=sum(bool(line.origin.pointer) for line in lines),
        shown=len(lines),
        summary=found.summary,
        skipped=skipped,
        page_size=_LINES_A_PAGE,
        is_range=bool(first),
        coverage=found.coverage,
    )


def _runs(lines: list[AuthoredLine], path: str) -> list[_Run]:
    coloured = zip(lines, coloured_lines([line.text for line in lines], path), strict=True)
    runs = []
    for _, members in groupby(coloured, key=lambda pair: (pair[0].origin.pointer, pair[0].uncertain)):
        pairs = list(members)
        first, _html = pairs[0]
        runs.append(_Run(first.origin, first.uncertain, [(line.line, html) for line, html in pairs]))
    return runs


ROUTES = [Route("/files", files)]
