"""`backtrail timeline`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_no_redact, add_period, add_sources
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.activity import exchange_document, print_exchange, print_heading
from backtrail.cli.output.local_time import minute
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.terminal import DIM, YELLOW, clean, counted, paint, preview, remark, short_path
from backtrail.shared_flags import count

if TYPE_CHECKING:
    from backtrail.v1.logs_pb2 import TimelineEntry, Turn

_UNFILTERED_SESSIONS = 20
_LISTED_FILES = 8


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--limit", type=count, metavar="N", help="the N last active sessions (20 without a filter)")
    add_no_redact(parser)
    add_sources(parser)
    add_period(parser)
    parser.examples("--since 2d", "--file src/login.py")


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
                **documents.covered(found.coverage, arguments.brief),
            }
        )
    else:
        for entry in entries:
            print_heading(entry.session, preview(entry.session.title, 60))
            for turn in entry.turns:
                _print_turn(turn)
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
    }


def _print_turn(turn: Turn) -> None:
    when = minute(turn.time) or "undated"
    pointer = turn.asked.pointer or turn.answered.pointer
    print(paint(clean(f"  {when}  {pointer}"), DIM))
    print_exchange(turn, "    ")
    lists = {
        "tools": [f"{tool.name} ×{tool.count}" if tool.count > 1 else tool.name for tool in turn.tools],
        "edited": [short_path(file.path) for file in turn.files if file.edited],
        "read": [short_path(file.path) for file in turn.files if not file.edited],
    }
    for label, names in lists.items():
        if names:
            listed = clean(", ".join(names[:_LISTED_FILES]))
            if len(names) > _LISTED_FILES:
                listed += f" and {len(names) - _LISTED_FILES} more"
            print(f"    {paint(label.ljust(8), YELLOW)}  {listed}")
