"""`backtrail stats`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_period, add_sources
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.local_time import AS_LOGGED, Zone, local_zone, minute
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.terminal import BLUE, BOLD, CYAN, bar, clean, counted, paint, print_table

if TYPE_CHECKING:
    from backtrail.v1.common_pb2 import Coverage
    from backtrail.v1.logs_pb2 import Stats, Totals

_PERIODS = ("day", "week", "month")
_COUNTS = "sessions messages cost cost_estimated tokens_in tokens_out tokens_cache_read tokens_cache_write"


def add_arguments(parser: Parser) -> None:
    parser.flag("--daily", "add a bar for each day")
    parser.add_argument(
        "--by", choices=("day", "week", "month", "agent", "model", "project"), help="add a row for each"
    )
    parser.add_argument(
        "--timezone", metavar="ZONE", help="where days begin, such as Asia/Tokyo; else local, and in JSON as logged"
    )
    add_sources(parser)
    add_period(parser)
    parser.examples("--daily --since 2w", "--by model", "--by week --timezone Asia/Tokyo --json")


def run(arguments: Namespace) -> bool:
    zone = _zone_of_days(arguments)
    with connect(arguments) as client:
        call = client.stats(**options(arguments, "by"), timezone=zone.name)
        found = call.finish()
    if arguments.json:
        documents.print_json(_document(found, arguments.by, call.coverage, arguments.brief))
    else:
        _print_overview(found)
        title = arguments.by or "source"
        if arguments.by in _PERIODS:
            title += f" ({zone.label})"
        _print_groups(title, found.groups or [each for each in found.sources if each.sessions])
        if arguments.daily:
            _print_groups(f"day ({zone.label})", found.days)
    print_notes(call.coverage, arguments)
    return found.totals.sessions > 0


def _zone_of_days(arguments: Namespace) -> Zone:
    """Return the zone in which days begin: the one asked for, else local in a table and as logged in JSON."""
    if arguments.timezone:
        return Zone(arguments.timezone, clean(arguments.timezone))
    shows_days = arguments.daily or arguments.by in _PERIODS
    return local_zone() if shows_days and not arguments.json else AS_LOGGED


def _document(found: Stats, by: str | None, coverage: Coverage, brief: bool) -> documents.Document:
    kinds = {source.name: documents.pick(source, "format kind") for source in reversed(coverage.sources)}
    groups = [
        documents.pick(each, f"key {_COUNTS}") | {"unpriced_models": list(each.unpriced_models)}
        for each in found.groups
    ]
    return {
        **documents.pick(found.totals, f"{_COUNTS} first last"),
        "unpriced_models": list(found.totals.unpriced_models),
        **({"by": by, "groups": groups} if by else {}),
        "invalid": found.invalid,
        "roles": dict(sorted(found.roles.items())),
        "days": {day.key: documents.pick(day, _COUNTS) for day in found.days},
        "by_source": {
            each.key: kinds[each.key] | documents.pick(each, f"{_COUNTS} first last") for each in found.sources
        },
        **documents.covered(coverage, brief),
    }


def _print_overview(found: Stats) -> None:
    total = found.totals
    period = f", from {minute(total.first)} to {minute(total.last, with_zone=True)}" if total.first else ""
    print(paint(f"{counted(total.sessions, 'session')}, {counted(total.messages, 'message')}", BOLD) + clean(period))
    if found.roles:
        commonest_first = sorted(found.roles, key=lambda role: (-found.roles[role], role))
        counts = [f"{found.roles[role]:,} {role or 'without'}" for role in commonest_first]
        print(clean(f"roles   {', '.join(counts)}"))
    cache = f"{total.tokens_cache_read:,} cache read, {total.tokens_cache_write:,} cache write"
    print(f"tokens  {total.tokens_in:,} in, {total.tokens_out:,} out, {cache}")
    print(f"cost    ${total.cost:,.2f} as logged, {_estimate(total)} with list prices for the rest")
    if total.unpriced_models:
        print(clean(f"        no list price for {', '.join(total.unpriced_models)}"))


def _estimate(group: Totals) -> str:
    """Return the estimated cost. A plus says that models without a price are missing from it."""
    if group.unpriced_models and not group.cost_estimated:
        return "unknown"
    cost = f"${group.cost_estimated:,.2f}"
    return f"{cost}+" if group.unpriced_models else cost


def _print_groups(title: str, groups: Sequence[Totals]) -> None:
    most = max((group.messages for group in groups), default=0)
    rows = [
        (
            group.key or "(unknown)",
            *(f"{number:,}" for number in (group.sessions, group.messages, group.tokens_in, group.tokens_out)),
            f"{group.tokens_cache_read + group.tokens_cache_write:,}",
            _estimate(group),
            bar(group.messages, most, width=20),
        )
        for group in groups
    ]
    if rows:
        print()
        header = (title, ">sessions", ">messages", ">in", ">out", ">cached", ">cost", "")
        print_table(header, rows, styles=(CYAN, "", "", "", "", "", "", BLUE))
