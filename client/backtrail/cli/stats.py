"""`backtrail stats` and `backtrail tools`."""

from argparse import Namespace
from collections.abc import Sequence

from backtrail.cli import documents
from backtrail.cli.connection import connect, options, report_gaps
from backtrail.cli.terminal import BLUE, BOLD, CYAN, bar, clean, counted, minute, paint, print_table, remark
from backtrail.v1.common_pb2 import Coverage
from backtrail.v1.logs_pb2 import Stats, Totals

_COUNTS = "sessions messages cost tokens_in tokens_out tokens_cache_read tokens_cache_write"


def stats(arguments: Namespace) -> bool:
    with connect() as client:
        call = client.stats(**options(arguments))
        found = call.finish()
    if arguments.json:
        documents.print_json(_document(found, call.coverage))
    else:
        _print_overview(found)
        _print_groups("source", [each for each in found.sources if each.sessions])
        if arguments.daily:
            _print_groups("day", found.days)
    report_gaps(call.coverage)
    return found.totals.sessions > 0


def tools(arguments: Namespace) -> bool:
    with connect() as client:
        call = client.tools(**options(arguments))
        found = list(call)
    if arguments.json:
        counts = [documents.pick(tool, "name count") for tool in found]
        documents.print_json(
            {"command": "tools", **documents.TOOL, "tools": counts, **documents.covered(call.coverage)}
        )
    elif found:
        rows = [(tool.name, f"{tool.count:,}", bar(tool.count, found[0].count)) for tool in found]
        print_table(("tool", ">calls", ""), rows, (CYAN, "", BLUE))
    else:
        remark("No tool calls.")
    report_gaps(call.coverage)
    return True


def _document(found: Stats, coverage: Coverage) -> documents.Document:
    kinds = {source.name: documents.pick(source, "format kind") for source in reversed(coverage.sources)}
    return {
        **documents.pick(found.totals, f"{_COUNTS} first last"),
        "invalid": found.invalid,
        "roles": dict(sorted(found.roles.items())),
        "days": {day.key: documents.pick(day, _COUNTS) for day in found.days},
        "by_source": {
            each.key: kinds[each.key] | documents.pick(each, f"{_COUNTS} first last") for each in found.sources
        },
        **documents.covered(coverage),
    }


def _print_overview(found: Stats) -> None:
    total = found.totals
    period = f", from {minute(total.first)} to {minute(total.last)}" if total.first else ""
    print(paint(f"{counted(total.sessions, 'session')}, {counted(total.messages, 'message')}", BOLD) + clean(period))
    roles = sorted(found.roles.items(), key=lambda pair: (-pair[1], pair[0]))
    cache = f"{total.tokens_cache_read:,} cache read, {total.tokens_cache_write:,} cache write"
    if roles:
        print(clean(f"roles   {', '.join(f'''{count:,} {role or 'without'}''' for role, count in roles)}"))
    print(f"tokens  {total.tokens_in:,} in, {total.tokens_out:,} out, {cache}")
    print(f"cost    ${total.cost:,.2f} as logged")


def _print_groups(title: str, groups: Sequence[Totals]) -> None:
    most = max((group.messages for group in groups), default=0)
    rows = [
        (
            group.key or "(unknown)",
            *(f"{number:,}" for number in (group.sessions, group.messages, group.tokens_in, group.tokens_out)),
            f"{group.tokens_cache_read + group.tokens_cache_write:,}",
            f"${group.cost:,.2f}",
            bar(group.messages, most, width=20),
        )
        for group in groups
    ]
    if rows:
        print()
        print_table(
            (title, ">sessions", ">messages", ">in", ">out", ">cached", ">cost", ""), rows, (CYAN, *[""] * 6, BLUE)
        )
