"""`backtrail timeline`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_no_redact, add_period, add_sources
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.activity import exchange_document, print_exchange, print_heading
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.stand_up import print_projects, project_documents
from backtrail.cli.output.terminal import DIM, paint, remark
from backtrail.cli.output.turns import print_commits, print_failures, print_names
from backtrail.display.local_time import minute
from backtrail.display.text import clean, counted, preview, short_path
from backtrail.outcomes import exit_code
from backtrail.shared_flags import count

if TYPE_CHECKING:
    from backtrail.v1.logs_pb2 import TimelineEntry, Turn

_UNFILTERED_SESSIONS = 20


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--limit", type=count, metavar="N", help="the N last active sessions (20 without a filter)")
    parser.add_argument("--by", choices=("project",), help="a short note for each project, as for a stand-up")
    add_no_redact(parser)
    add_sources(parser)
    add_period(parser)
    parser.examples("--since 2d", "--since yesterday --by project", "--file src/login.py")


def run(arguments: Namespace) -> bool:
    is_filtered = arguments.since or arguments.date or arguments.file or arguments.sessions
    if arguments.limit is None and not is_filtered:
        arguments.limit = _UNFILTERED_SESSIONS
    with connect(arguments) as client:
        found = client.timeline(**options(arguments, "limit", "no_redact"))
        entries = _rejoined(found)
    total = found.summary.sessions
    if arguments.json:
        sessions = [_entry_document(entry) for entry in entries]
        documents.print_json(
            {
                "command": "timeline",
                "total_sessions": total,
                "sessions": sessions,
                **({"projects": project_documents(entries)} if arguments.by else {}),
                **documents.covered(found.coverage, arguments.brief),
            }
        )
    else:
        if arguments.by:
            print_projects(entries)
        else:
            _print_sessions(entries)
        rest = f", the last {len(entries)} shown; --limit 0 shows all" if len(entries) < total else ""
        remark(f"{counted(total, 'session')}{rest}.")
    print_notes(found.coverage, arguments)
    return bool(entries)


def _rejoined(entries: Iterable[TimelineEntry]) -> list[TimelineEntry]:
    """Return one entry for each session. A long session is sent in several."""
    whole: list[TimelineEntry] = []
    for entry in entries:
        if whole and whole[-1].session == entry.session:
            whole[-1].turns.extend(entry.turns)
        else:
            whole.append(entry)
    return whole


def _entry_document(entry: TimelineEntry) -> documents.Document:
    return {**documents.session(entry.session), "turns": [_turn_document(turn) for turn in entry.turns]}


def _turn_document(turn: Turn) -> documents.Document:
    return {
        "timestamp": turn.time,
        **exchange_document(turn),
        "ended": turn.ended,
        "tools": [documents.pick(tool, "name count pointer") for tool in turn.tools],
        "files": [documents.pick(file, "path edited pointer") for file in turn.files],
        "commits": [documents.pick(commit, "subject pointer") for commit in turn.commits],
        "failures": [
            {**documents.pick(failure, "command count pointer passed_later"), "exit_code": exit_code(failure)}
            for failure in turn.failures
        ],
    }


def _print_sessions(entries: list[TimelineEntry]) -> None:
    for entry in entries:
        print_heading(entry.session, preview(entry.session.title, 60))
        for turn in entry.turns:
            _print_turn(turn)


def _print_turn(turn: Turn) -> None:
    when = minute(turn.time) or "undated"
    pointer = turn.asked.pointer or turn.answered.pointer
    print(paint(clean(f"  {when}  {pointer}"), DIM))
    print_exchange(turn, "    ")
    print_names("tools", [f"{tool.name} ×{tool.count}" if tool.count > 1 else tool.name for tool in turn.tools])
    print_names("edited", [short_path(file.path) for file in turn.files if file.edited])
    print_names("read", [short_path(file.path) for file in turn.files if not file.edited])
    print_failures(turn.failures)
    print_commits(turn.commits)
