"""`backtrail doctor`."""

from __future__ import annotations

from argparse import Namespace
from datetime import UTC
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_sources
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.terminal import DIM, GREEN, MAGENTA, MATCH, YELLOW, paint
from backtrail.display.text import clean, counted, short_path

if TYPE_CHECKING:
    from backtrail.v1.logs_pb2 import Check

_STYLES = {"ok": GREEN, "warning": YELLOW, "fault": MATCH, "unknown": MAGENTA}


def add_arguments(parser: Parser) -> None:
    parser.flag("--deep", "also verify every block, and compare a sample of files with the store")
    parser.flag("--repair", "first rebuild what can be rebuilt; archived sessions are kept")
    add_sources(parser, sessions=False)
    parser.examples("", "--deep --kind note")


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        found = client.diagnose(**options(arguments, "deep", "repair"))
        checks = list(found)
    summary = found.summary
    daily = None
    if summary.HasField("last_daily_check"):
        daily = summary.last_daily_check.ToDatetime(UTC).astimezone()
    if arguments.json:
        documents.print_json(
            {
                "command": "doctor",
                **documents.TOOL,
                "ok": not summary.faults,
                "faults": summary.faults,
                "last_daily_check": daily.isoformat(timespec="seconds") if daily else None,
                "checks": [documents.pick(check, "name status where saw") for check in checks],
                **documents.covered(found.coverage, arguments.brief),
            }
        )
    else:
        _print_checks(checks)
        last_run = f"last ran at {daily:%Y-%m-%d %H:%M}" if daily else "has not ended yet"
        print(f"The daily rescan and check {last_run}.")
        print(paint(f"{counted(summary.faults, 'fault')}.", MATCH if summary.faults else GREEN))
    return not summary.faults


def _print_checks(checks: list[Check]) -> None:
    """Print a line for each check, but only a count of the roots that have no logs."""
    absent = [check for check in checks if check.saw == "no logs"]
    shown = [check for check in checks if check not in absent]
    width = max(len(check.name) for check in shown)
    for check in shown:
        status = paint(f"{check.status:7}", _STYLES.get(check.status, ""))
        where = paint(clean(short_path(check.where)), DIM)
        print(f"{status}  {clean(check.name):{width}}  {where}: {clean(check.saw)}")
    if absent:
        print(f"\n{counted(len(absent), 'more root')} had no logs; --json says where each was looked for.")
