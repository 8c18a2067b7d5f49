"""`backtrail tail` and `backtrail wait`."""

import gc
import sys
from argparse import Namespace

from backtrail.cli.connection import connect, options
from backtrail.cli.output import documents
from backtrail.cli.output.notes import print_notes
from backtrail.cli.output.terminal import DIM, clean, paint, preview, remark
from backtrail.cli.search import MatchPrinter
from backtrail.client import Client
from backtrail.errors import BacktrailError
from backtrail.v1.logs_pb2 import Event
from backtrail.watching import Watch

_PREVIEW_CHARACTERS = 300


def tail(arguments: Namespace) -> bool:
    printer, has_printed = MatchPrinter(), False
    with connect(arguments) as client:
        events = _watch(client, arguments)
        print_notes(events.coverage, arguments)
        if sys.stderr.isatty():
            remark("Following the logs; Ctrl-C ends it.")
        for event in events:
            has_printed = True
            if arguments.json:
                documents.print_json(_document(event), one_line=True)
            else:
                _print(printer, event)
    return has_printed


def wait(arguments: Namespace) -> bool:
    if not arguments.pattern and not arguments.turn_ends:
        raise BacktrailError("say what to wait for: a PATTERN, or --turn-end", "INVALID_ARGUMENT")
    if arguments.pattern and not arguments.roles:
        arguments.roles = ["assistant", "tool"]  # or the prompt that asks for a word would end the wait
    with connect(arguments) as client:
        events = _watch(client, arguments)
        event = next((each for each in events if each.change != "removed"), None)
    if arguments.json:
        found = _document(event) if event else {"cursor": events.cursor}
        covered = documents.covered(events.coverage, arguments.brief)
        documents.print_json({"command": "wait", "found": bool(event), **found, **covered})
    elif event:
        _print(MatchPrinter(), event)
    else:
        remark(f"It did not happen in {arguments.timeout:g} s.")
    print_notes(events.coverage, arguments)
    return bool(event)


def _watch(client: Client, arguments: Namespace) -> Watch:
    gc.enable()
    return client.watch(
        arguments.pattern, **options(arguments, "regex", "timeout", "cursor", "echoes", "turn_ends", "no_redact")
    )


def _document(event: Event) -> documents.Document:
    return {
        **documents.pick(event, "change key cursor"),
        **documents.record(event.record),
        "ends_turn": event.record.ends_turn,
        **({"match": event.match.match} if event.HasField("match") else {}),
    }


def _print(printer: MatchPrinter, event: Event) -> None:
    record = event.record
    if event.HasField("match"):
        printer.print(event.match)
    else:
        marks = (event.change * (event.change != "added"), record.meta.get("tool"), "end of turn" * record.ends_turn)
        label = "".join(f"[{mark}] " for mark in marks if mark)
        printer.print_line(record, paint(clean(label), DIM) + preview(record.text, _PREVIEW_CHARACTERS))
    sys.stdout.flush()
