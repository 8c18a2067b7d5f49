"""`backtrail session`."""

from __future__ import annotations

import gc
import sys
from argparse import Namespace
from collections.abc import Iterator
from itertools import islice
from textwrap import indent
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_no_redact, add_sources, add_speakers
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.sessions import author
from backtrail.cli.output.terminal import BOLD, CYAN, DIM, MAGENTA, RED, YELLOW, paint, paint_role
from backtrail.display.local_time import minute
from backtrail.display.messages import Message, facts_of, fold
from backtrail.display.text import clean, counted, preview
from backtrail.errors import BacktrailError
from backtrail.outcomes import mishap, own_output
from backtrail.shared_flags import count

if TYPE_CHECKING:
    from backtrail.v1.common_pb2 import Record, Session

_PREVIEW_CHARACTERS = 100


def add_arguments(parser: Parser) -> None:
    parser.add_argument("id", metavar="ID", help="an id, an alias, or 6 or more characters of an id")
    parser.add_argument("--limit", type=count, default=0, metavar="N", help="the first N messages; 0 for all")
    parser.flag("--tools", "show tool calls and their output in full")
    parser.add_argument("--export", choices=("md", "html"), help="print a transcript in Markdown or HTML")
    add_speakers(parser)
    add_no_redact(parser)
    add_sources(parser, sessions=False)
    parser.examples("3d0250", "3d0250 --role user", "3d0250 --tools | less", "3d0250 --export html > talk.html")


def run(arguments: Namespace) -> bool:
    if arguments.export and arguments.json:
        raise BacktrailError("choose one of --export and --json", "INVALID_ARGUMENT")
    gc.enable()
    # A role selects messages, whose records may differ in it. So it is applied here, and not by the daemon.
    roles = arguments.roles
    arguments.roles = None
    with connect(arguments) as client:
        found = client.read_session(arguments.id, **options(arguments, "no_redact"))
        messages = _first(arguments.limit, fold(found, roles, has_chosen_parts=bool(arguments.parts)))
        if arguments.export:
            from backtrail.display.export import EXPORTS

            everything = list(messages)
            sys.stdout.writelines(EXPORTS[arguments.export](found.summary, everything))
        elif arguments.json:
            shown = [_document(message) for message in messages]
            about = found.summary
            documents.print_json(
                {
                    **documents.session(about),
                    "dir": about.source_path,
                    "messages": shown,
                    "total_records": about.messages + about.inherited,
                    **documents.covered(found.coverage, arguments.brief),
                }
            )
        else:
            opening = list(islice(messages, 1))  # the session itself arrives with its first message
            _print_heading(found.summary)
            for message in (*opening, *messages):
                _print_message(message, with_tools=arguments.tools, was_chosen=bool(roles or arguments.parts))
    print_notes(found.coverage, arguments)
    return True


def _first(limit: int, messages: Iterator[Message]) -> Iterator[Message]:
    """Yield the first messages, or all for 0. It reads on past the limit, since the coverage comes last."""
    return (message for number, message in enumerate(messages) if not limit or number < limit)


def _document(message: Message) -> documents.Document:
    head = message.head
    first_text = message.body[0] if message.body else head
    return {
        "line": head.line,
        "timestamp": head.time,
        "role": head.role,
        "text": message.text,
        "tools": message.tools,
        **documents.pick(first_text, "part pointer inherited"),
        **documents.outcome(first_text),
        "details": [
            {
                **documents.pick(each, "part role text pointer"),
                "tool": each.meta.get("tool", ""),
                **documents.outcome(each),
            }
            for each in message.others
        ],
    }


def _print_heading(about: Session) -> None:
    print(f"{paint(clean(about.session), MAGENTA)}  {paint(clean(author(about)), CYAN)}")
    if about.title:
        print(paint(clean(about.title), BOLD))
    facts = [counted(about.messages + about.inherited, "message"), *facts_of(about)]
    print(paint(clean(" · ".join(facts)), DIM))
    if about.resume and not about.archived:
        label = f"resume on {about.machine}" if about.machine else "resume"
        print(paint(clean(f"{label}: {about.resume}"), DIM))


def _print_message(message: Message, with_tools: bool, was_chosen: bool) -> None:
    head = message.head
    when = clean(minute(head.time))
    if head.inherited:
        when += "  inherited"
    print(f"\n{paint_role(head.role, head.role)}  {paint(when, DIM)}".rstrip())
    for record in message.records:
        if record.part == "message":
            print(indent(clean(record.text, multiline=True), "  "))
        elif record.part != "reasoning" or record in message.body:
            is_whole = with_tools if record.part.startswith("tool") else record.part == "summary"
            _print_aside(record, is_whole or was_chosen)


def _print_aside(record: Record, is_whole: bool) -> None:
    """Print a record that is not the message's own words, such as a tool call: whole, or its start."""
    label = paint(clean(_label(record)), YELLOW)
    if mishap(record):
        label += " " + paint(f"[{mishap(record)}]", RED)
    if is_whole:
        print(f"  {label}")
        print(indent(clean(record.text, multiline=True), "    "))
    else:
        print(f"  {label} {paint(preview(own_output(record), _PREVIEW_CHARACTERS), DIM)}")


def _label(record: Record) -> str:
    if record.part == "tool_call":
        return f"→ {record.meta.get('tool', '')}"
    if record.part == "tool_result":
        return "←"
    return f"[{record.part}]"
