"""`backtrail now`."""

from __future__ import annotations

from argparse import Namespace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_no_redact, add_sources
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.activity import exchange_document, print_exchange, print_heading
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.states import print_detail
from backtrail.cli.output.terminal import BOLD, paint, remark
from backtrail.display.local_time import minute
from backtrail.shared_flags import count

if TYPE_CHECKING:
    from backtrail.v1.logs_pb2 import ActiveSession

_CLOCK_SKEW = timedelta(minutes=5)
_UNIT_SECONDS = {"d": 86_400, "h": 3_600, "min": 60}


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--limit", type=count, default=0, metavar="N", help="the N last active sessions; 0 for all")
    parser.add_argument("--since", metavar="TIME", help="active since this time or age (24h)")
    add_no_redact(parser)
    add_sources(parser)
    parser.examples("", "--project . --since 2h --json")


def run(arguments: Namespace) -> bool:
    with connect(arguments) as client:
        found = client.now(**options(arguments, "limit", "no_redact"))
        sessions = list(found)
    time = found.summary.time.ToDatetime(UTC).astimezone()
    if arguments.json:
        documents.print_json(
            {
                "command": "now",
                "time": time.isoformat(timespec="seconds"),
                "cursor": found.summary.cursor,
                "sessions": [_active_document(each, time) for each in sessions],
                **documents.covered(found.coverage, arguments.brief),
            }
        )
    else:
        print(paint(f"{time:%A %Y-%m-%d %H:%M:%S %Z}", BOLD))
        for each in sessions:
            print_heading(each.session, _last_seen(each, time) + _turn_state(each))
            print_exchange(each, "  ")
            print_detail(each.state, each.state_detail, "  ")
        if not sessions:
            remark("No session was active in that time.")
    print_notes(found.coverage, arguments)
    return True  # the time and the cursor are an answer too


def _turn_state(active: ActiveSession) -> str:
    return "" if active.state == "unknown" else f", {active.state}"


def _idle_seconds(active: ActiveSession, time: datetime) -> int:
    idle = time - active.last_active.ToDatetime(UTC)
    return max(round(idle.total_seconds()), 0)


def _last_seen(active: ActiveSession, time: datetime) -> str:
    last_active = active.last_active.ToDatetime(UTC)
    if last_active > time + _CLOCK_SKEW:
        return f"dated {minute(last_active.isoformat())}, in the future"
    return f"{_age(_idle_seconds(active, time))} ago"


def _age(seconds: int) -> str:
    for unit, length in _UNIT_SECONDS.items():
        if seconds >= length:
            return f"{seconds // length} {unit}"
    return f"{seconds} s"


def _active_document(active: ActiveSession, time: datetime) -> documents.Document:
    return {
        **documents.session(active.session),
        "project": active.session.cwd,
        "last_active": active.last_active.ToDatetime(UTC).isoformat(),
        "idle_seconds": _idle_seconds(active, time),
        "mid_turn": active.mid_turn if active.HasField("mid_turn") else None,
        **documents.pick(active, "state state_detail"),
        **exchange_document(active),
    }
