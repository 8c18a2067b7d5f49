"""What `tail` and `wait` share: their flags, the watch, and how an event is shown."""

from __future__ import annotations

import gc
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser, add_no_redact, add_period, add_sources, add_speakers, seconds
from backtrail.cli.connection import options
from backtrail.cli.output import documents
from backtrail.cli.output.matches import MatchPrinter
from backtrail.cli.output.terminal import BOLD, DIM, MATCH, paint
from backtrail.display.text import clean, preview
from backtrail.outcomes import mishap, own_output

if TYPE_CHECKING:
    from backtrail.client import Client
    from backtrail.v1.common_pb2 import Record
    from backtrail.v1.logs_pb2 import Event
    from backtrail.watching import Watch

_PREVIEW_CHARACTERS = 300


def add_following(parser: Parser, timeout: str) -> None:
    parser.flag("--regex", "read PATTERN as a Python regex")
    parser.add_argument("--timeout", type=seconds, metavar="SECONDS", help=timeout)
    parser.add_argument("--cursor", help="begin at a cursor from `now --json`, `tail --json` or `wait --json`")
    parser.flag("--echoes", "let PATTERN match agents' own calls to backtrail")
    add_speakers(parser)
    add_no_redact(parser)
    add_sources(parser)
    add_period(parser)


def begin_watch(client: Client, arguments: Namespace) -> Watch:
    gc.enable()
    return client.watch(
        arguments.pattern,
        **options(arguments, "regex", "timeout", "cursor", "echoes", "turn_ends", "states", "no_redact"),
    )


def event_document(event: Event) -> documents.Document:
    if event.change in ("state", "clash"):
        return _notice_document(event)
    document = {
        **documents.pick(event, "change key cursor"),
        **documents.record(event.record),
        "ends_turn": event.record.ends_turn,
    }
    if event.HasField("match"):
        document["match"] = event.match.match
    if event.record.ends_turn and event.change != "removed":
        answer = final_answer(event)
        document["answer"] = answer.text
        document["answer_pointer"] = answer.pointer
        document["state"] = event.state or "unknown"
        document["state_detail"] = event.state_detail
    return document


def final_answer(event: Event) -> Record:
    """Return the last thing that the assistant said in the turn that an event ends. It may be empty."""
    record = event.record
    is_answer = record.role == "assistant" and record.part == "message" and bool(record.text)
    return record if is_answer else event.answer


def end_of_turn(event: Event) -> str:
    """Return the label of an event that ends a turn."""
    return "end of turn" if event.state in ("", "done", "unknown") else f"end of turn: {event.state}"


def _notice_document(event: Event) -> documents.Document:
    record = event.record
    document = {
        **documents.pick(event, "change key cursor"),
        **documents.pick(record, "source agent session"),
        **documents.machine(record),
        "timestamp": record.time,
    }
    if event.change == "state":
        return document | documents.pick(event, "state state_detail")
    earlier = event.clash.earlier
    return document | {
        "file": event.clash.path,
        "sessions": [earlier.session, record.session],
        "pointers": [earlier.pointer, record.pointer],
    }


def print_event(printer: MatchPrinter, event: Event) -> None:
    record = event.record
    if event.change == "state":
        text = f"{paint(clean(event.state), BOLD)}  {preview(event.state_detail, _PREVIEW_CHARACTERS)}"
        printer.print_line(record, text.rstrip(), label="state")
    elif event.change == "clash":
        earlier = event.clash.earlier
        text = f"{event.clash.path} was also edited by {earlier.agent or earlier.source}: {earlier.pointer}"
        printer.print_line(record, paint(clean(text), MATCH), label="clash")
    elif event.HasField("match"):
        printer.print(event.match)
    else:
        marks = (
            event.change if event.change != "added" else "",
            record.meta.get("tool"),
            mishap(record),
            end_of_turn(event) if record.ends_turn else "",
        )
        label = "".join(f"[{mark}] " for mark in marks if mark)
        printer.print_line(record, paint(clean(label), DIM) + preview(own_output(record), _PREVIEW_CHARACTERS))
    sys.stdout.flush()
