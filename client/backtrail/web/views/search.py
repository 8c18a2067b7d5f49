"""Searching, as one types."""

from typing import Any, NamedTuple

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from backtrail.errors import BacktrailError
from backtrail.meaning_notes import meaning_remark
from backtrail.v1.common_pb2 import Session
from backtrail.v1.logs_pb2 import Match
from backtrail.web.addresses import choice_in, number_in
from backtrail.web.backend import client_of
from backtrail.web.filters import filters_of
from backtrail.web.rendering import page
from backtrail.web.streams import unless_abandoned

_MODES = ("phrase", "words", "regex", "ranked")
_FIRST_MATCHES = 30
_MOST_MATCHES = 1000
_CONTEXT = 100
_MISTAKES = ("INVALID_ARGUMENT", "DEADLINE_EXCEEDED")
"""A regex that is half typed is no reason to leave the page."""


class _SessionHits(NamedTuple):
    session: Session
    matches: list[Match]


async def search(request: Request) -> Response:
    return page(request, "search/page.html", modes=_MODES, **await _results(request))


async def results(request: Request) -> Response:
    return page(request, "search/results.html", **await unless_abandoned(request, _results(request)))


async def _results(request: Request) -> dict[str, Any]:
    query = request.query_params.get("q", "")
    mode = choice_in(request, "mode", _MODES)
    limit = min(number_in(request, "limit", _FIRST_MATCHES) or _FIRST_MATCHES, _MOST_MATCHES)
    values = {"query": query, "mode": mode, "mistake": ""}
    if not query.strip():
        return values
    first, *more_words = query.split() if mode == "words" else [query]
    try:
        found = client_of(request).search(
            first,
            words=more_words,
            regex=mode == "regex",
            ranked=mode == "ranked",
            limit=limit,
            context=_CONTEXT,
            hints=True,
            describe_sessions=True,
            **filters_of(request),
        )
        matches = [match async for match in found]
    except BacktrailError as error:
        if error.code not in _MISTAKES:
            raise
        return values | {"mistake": str(error)}
    return values | {
        "hits": _by_session(matches),
        "summary": found.summary,
        "coverage": found.coverage,
        "note": meaning_remark(found.summary.meaning, "messages"),
        "next_limit": min(4 * limit, _MOST_MATCHES) if limit < _MOST_MATCHES else 0,
    }


def _by_session(matches: list[Match]) -> list[_SessionHits]:
    hits: dict[tuple[str, str, str], _SessionHits] = {}
    for match in matches:
        name = (match.record.machine, match.record.path, match.record.session)
        hits.setdefault(name, _SessionHits(match.session, [])).matches.append(match)
    return list(hits.values())


ROUTES = [Route("/search", search), Route("/search/results", results)]
