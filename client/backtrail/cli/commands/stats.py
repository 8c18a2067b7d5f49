"""`backtrail stats`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_period, add_sources
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.follow_ups import follow_up
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.terminal import BLUE, BOLD, CYAN, MAGENTA, bar, paint, print_table, remark
from backtrail.display.local_time import AS_LOGGED, Zone, local_zone, minute
from backtrail.display.text import clean, counted

if TYPE_CHECKING:
    from backtrail.v1.common_pb2 import Coverage
    from backtrail.v1.logs_pb2 import Stats, Totals

_PERIODS = ("day", "week", "month")
_SESSIONS_SHOWN = 20
_BAR_WIDTH = 20
_NARROW_BAR_WIDTH = 8
_COUNTS = "sessions messages cost cost_estimated tokens_in tokens_out tokens_cache_read tokens_cache_write"


def add_arguments(parser: Parser) -> None:
    parser.flag("--daily", "add a bar for each day")
    parser.add_argument(
        "--by",
        choices=("day", "week", "month", "agent", "model", "project", "session", "machine"),
        help="add a row for each",
    )
    parser.flag("--all", f"with --by session, list more than the {_SESSIONS_SHOWN} dearest")
    parser.add_argument(
        "--timezone", metavar="ZONE", help="where days begin, such as Asia/Tokyo; else local, and in JSON as logged"
    )
    add_sources(parser)
    add_period(parser)
    parser.examples(
        "--daily --since 2w", "--by model", "--by session --since 1w", "--by week --timezone Asia/Tokyo --json"
    )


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
        if arguments.by == "session":
            _print_sessions(found.groups, arguments.all)
        else:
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
    names = "key title agent native_id project_name" if by == "session" else "key"
    groups = [
        documents.pick(each, f"{names} {_COUNTS}") | {"unpriced_models": list(each.unpriced_models)}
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
            each.key: kinds.get(each.key, {}) | documents.pick(each, f"{_COUNTS} first last") for each in found.sources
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
    """Print a table with a bar beside the cost. If nothing has a cost, the bar is beside the messages."""
    if not groups:
        return
    dearest = max(group.cost_estimated for group in groups)
    most_messages = max(group.messages for group in groups)
    header = [title, ">sessions", ">messages", ">in", ">out", ">cached", ">cost"]
    bar_column = header.index(">cost" if dearest else ">messages") + 1
    header.insert(bar_column, "")
    rows = []
    for group in groups:
        cached = group.tokens_cache_read + group.tokens_cache_write
        numbers = (group.sessions, group.messages, group.tokens_in, group.tokens_out, cached)
        row = [group.key or "(unknown)", *(f"{number:,}" for number in numbers), _estimate(group)]
        if dearest:
            row.insert(bar_column, bar(group.cost_estimated, dearest, _BAR_WIDTH))
        else:
            row.insert(bar_column, bar(group.messages, most_messages, _BAR_WIDTH))
        rows.append(row)
    styles = [CYAN, *[""] * (bar_column - 1), BLUE]
    print()
    print_table(header, rows, styles)


def _print_sessions(groups: Sequence[Totals], show_all: bool) -> None:
    if not groups:
        return
    shown = groups if show_all else groups[:_SESSIONS_SHOWN]
    rows = []
    for group in shown:
        is_stem = group.key.endswith(f"-{group.native_id}")  # Codex's file names put a time before the id
        helpers = f"[+{counted(group.sessions - 1, 'sub-agent')}] " if group.sessions > 1 else ""
        cost_bar = bar(group.cost_estimated, groups[0].cost_estimated, _NARROW_BAR_WIDTH)
        name = group.native_id if is_stem else group.key
        rows.append((_estimate(group), cost_bar, group.agent, group.project_name, name, helpers + group.title))
    print()
    print_table((">cost", "", "from", "project", "session", "title"), rows, ("", BLUE, CYAN, "", MAGENTA))
    if len(shown) < len(groups):
        remark(f"The {len(shown)} dearest of {len(groups):,}; --all lists the rest.")
    remark(f"To see where one's cost went: {follow_up('stats -s SESSION --tree --by model')}")
