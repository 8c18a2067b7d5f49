"""`backtrail session`."""

from __future__ import annotations

import gc
import sys
from argparse import Namespace
from collections.abc import Iterator
from textwrap import indent
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_no_redact, add_sources, add_speakers
from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.local_time import minute
from backtrail.cli.output.messages import Message, facts_of, fold
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.terminal import (
    BOLD,
    CYAN,
    DIM,
    MAGENTA,
    ROLE_STYLES,
    YELLOW,
    clean,
    counted,
    paint,
    preview,
)
from backtrail.errors import BacktrailError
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
    roles, arguments.roles = arguments.roles, None  # a role selects messages, whose records may differ in it
    with connect(arguments) as client:
        found = client.read_session(arguments.id, **options(arguments, "no_redact"))
        messages = _first(arguments.limit, fold(found, roles, has_chosen_parts=bool(arguments.parts)))
        if arguments.export:
            from backtrail.cli.output.export import EXPORTS

            everything = list(messages)
            sys.stdout.writelines(EXPORTS[arguments.export](found.summary, everything))
        elif arguments.json:
            shown = [_document(message) for message in messages]
            about = found.summary
            documents.print_json({
                **documents.session(about), "dir": about.source_path, "messages": shown,
                "total_records": about.messages + about.inherited, **documents.covered(found.coverage, arguments.brief),
            })  # fmt: skip
        else:
            opening = next(messages, None)
            _print_heading(found.summary)
            for message in () if opening is None else (opening, *messages):
                _print_message(message, arguments.tools, bool(roles or arguments.parts))
    print_notes(found.coverage, arguments)
    return True


def _first(limit: int, messages: Iterator[Message]) -> Iterator[Message]:
    """Reads on past the limit, since the coverage comes last."""
    return (message for number, message in enumerate(messages) if not limit or number < limit)


def _document(message: Message) -> documents.Document:
    head, voice = message.head, (message.said or [message.head])[0]
    return {
        "line": head.line,
        "timestamp": head.time,
        "role": head.role,
        "text": message.text,
        "tools": message.tools,
        **documents.pick(voice, "part pointer inherited"),
        "details": [
            {**documents.pick(each, "part role text pointer"), "tool": each.meta.get("tool", "")}
            for each in message.others
        ],
    }


def _print_heading(about: Session) -> None:
    print(f"{paint(clean(about.session), MAGENTA)}  {paint(clean(about.agent or about.source), CYAN)}")
    if about.title:
        print(paint(clean(about.title), BOLD))
    print(paint(clean(" · ".join((counted(about.messages + about.inherited, "message"), *facts_of(about)))), DIM))
    if about.resume and not about.archived:
        print(paint(clean(f"resume: {about.resume}"), DIM))


def _print_message(message: Message, with_tools: bool, was_chosen: bool) -> None:
    head = message.head
    role = paint(clean(head.role), f"{BOLD};{ROLE_STYLES.get(head.role, BOLD)}")
    print(f"\n{role}  {paint(clean(minute(head.time)) + '  inherited' * head.inherited, DIM)}".rstrip())
    for record in message.records:
        if record.part == "message":
            print(indent(clean(record.text, multiline=True), "  "))
        elif record.part != "reasoning" or record in message.said:
            is_whole = with_tools if record.part.startswith("tool") else record.part == "summary"
            _print_aside(record, is_whole or was_chosen)


def _print_aside(record: Record, is_whole: bool) -> None:
    label = {"tool_call": f"→ {record.meta.get('tool', '')}", "tool_result": "←"}.get(record.part, f"[{record.part}]")
    if is_whole:
        print(f"  {paint(clean(label), YELLOW)}\n{indent(clean(record.text, multiline=True), '    ')}")
    else:
        print(f"  {paint(clean(label), YELLOW)} {paint(preview(record.text, _PREVIEW_CHARACTERS), DIM)}")
