"""`backtrail doctor`."""

from argparse import Namespace
from datetime import UTC

from backtrail.cli.arguments import Parser, add_sources
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.terminal import DIM, GREEN, MAGENTA, MATCH, YELLOW, clean, counted, paint, short_path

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
    daily = summary.last_daily_check.ToDatetime(UTC).astimezone() if summary.HasField("last_daily_check") else None
    if arguments.json:
        documents.print_json({
            "command": "doctor", **documents.TOOL, "ok": not summary.faults, "faults": summary.faults,
            "last_daily_check": daily and daily.isoformat(timespec="seconds"),
            "checks": [documents.pick(check, "name status where saw") for check in checks],
            **documents.covered(found.coverage, arguments.brief),
        })  # fmt: skip
        return not summary.faults
    absent = [check for check in checks if check.saw == "no logs"]
    shown = [check for check in checks if check not in absent]
    width = max(len(check.name) for check in shown)
    for check in shown:
        status = paint(f"{check.status:7}", _STYLES.get(check.status, ""))
        print(
            f"{status}  {clean(check.name):{width}}  {paint(clean(short_path(check.where)), DIM)}: {clean(check.saw)}"
        )
    if absent:
        print(f"\n{counted(len(absent), 'more root')} had no logs; --json says where each was looked for.")
    print(f"The daily rescan and check {f'last ran at {daily:%Y-%m-%d %H:%M}' if daily else 'has not ended yet'}.")
    print(paint(f"{counted(summary.faults, 'fault')}.", MATCH if summary.faults else GREEN))
    return not summary.faults
