"""Cost and tokens, and the sessions behind each figure. Every number is one that `stats` gives."""

import asyncio
from datetime import date
from functools import cache, partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from backtrail.display.local_time import local_zone
from backtrail.requests import StatsOptions
from backtrail.times import instant
from backtrail.web import charts, spelling
from backtrail.web.addresses import choice_in, number_in
from backtrail.web.backend import backend_of, client_of
from backtrail.web.filters import filters_of, fresh_filters_of, given_filters
from backtrail.web.rendering import page

_GROUPINGS = ("model", "agent", "project")
_MEASURES: dict[str, charts.Measure] = {"cost": lambda totals: totals.cost_estimated, "tokens": spelling.tokens}
_SERIES = 6
"""As many as `static/usage.css` has colours for."""
_TOP = 8
_SESSIONS_A_PAGE = 100
_MOST_FAILURES = 200


async def overview(request: Request) -> Response:
    groupings = (*_GROUPINGS, "machine") if backend_of(request).is_hub else _GROUPINGS
    by = choice_in(request, "by", groupings)
    measure = choice_in(request, "measure", tuple(_MEASURES))
    client = client_of(request)
    grouped = client.stats(**_counting(request, by, daily_groups=_SERIES))
    stats, by_session = await asyncio.gather(grouped.finish(), client.stats(**_counting(request, "session")).finish())
    value_of = _MEASURES[measure]
    groups = sorted(stats.groups, key=value_of, reverse=True)
    series = [group for group in groups if group.days]
    return page(
        request,
        "usage/page.html",
        totals=stats.totals,
        groupings=groupings,
        by=by,
        measure=measure,
        value_of=value_of,
        series=series,
        others=[group for group in groups if not group.days],
        chart=charts.stacked_columns(stats.days, series, value_of),
        weeks=charts.calendar_weeks(stats.days),
        dearest=by_session.groups[:_TOP],
        filters=given_filters(request),
        period=partial(_period, given_filters(request)),
        coverage=grouped.coverage,
    )


async def sessions_behind(request: Request) -> Response:
    options = _counting(request, "session")
    if within := request.query_params.get("within"):
        options["within"] = {"by": within, "key": request.query_params.get("key", "")}
    found = client_of(request).stats(**options)
    stats = await found.finish()
    skipped = number_in(request, "skip", 0)
    return page(
        request,
        "usage/sessions.html",
        stats=stats,
        shown=stats.groups[skipped : skipped + _SESSIONS_A_PAGE],
        skipped=skipped,
        page_size=_SESSIONS_A_PAGE,
        filters=given_filters(request),
        coverage=found.coverage,
    )


async def failing_commands(request: Request) -> Response:
    found = client_of(request).commands(failed=True, commonest=True, limit=_TOP, **filters_of(request))
    runs = [run async for run in found]
    return page(request, "usage/failing.html", runs=runs, filters=given_filters(request))


async def failures(request: Request) -> Response:
    """List the failures of the command that begins with `command`, or that is just that."""
    command = request.query_params.get("command", "")
    is_whole = "cut" not in request.query_params
    unmasked_start = command.partition("***")[0]
    client = client_of(request)
    found = client.commands(unmasked_start, failed=True, grouped=True, limit=_MOST_FAILURES, **filters_of(request))
    similar = [run async for run in found if run.command.strip().startswith(command)]
    runs = [run for run in similar if run.command.strip() == command] if is_whole else similar
    return page(request, "usage/failures.html", command=command, runs=runs, is_cut=found.summary.truncated)


def _period(filters: dict[str, str], first: date, last: date) -> dict[str, str]:
    """Return the filters for some days. An edge of the page's own filter that lies within them stays."""
    since = filters.get("since", "")
    until = filters.get("until", "")
    return {
        "since": since if since and instant(since) > instant(first) else first.isoformat(),
        "until": until if until and instant(until, end=True) < instant(last, end=True) else last.isoformat(),
    }


@cache
def _zone_name() -> str:
    return local_zone().name or "UTC"


def _counting(request: Request, by: str, daily_groups: int = 0) -> StatsOptions:
    options: StatsOptions = {"by": by, "daily_groups": daily_groups, "timezone": _zone_name()}
    return {**options, **fresh_filters_of(request)}


ROUTES = [
    Route("/usage", overview),
    Route("/usage/sessions", sessions_behind),
    Route("/usage/failing", failing_commands),
    Route("/usage/failures", failures),
]
