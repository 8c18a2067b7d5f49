"""A tool call and its prompt, as `why` and `recover` show them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backtrail.cli.output import documents
from backtrail.cli.output.sessions import on_machine
from backtrail.cli.output.terminal import CYAN, DIM, GREEN, MAGENTA, paint
from backtrail.display.local_time import minute
from backtrail.display.text import clean, preview

if TYPE_CHECKING:
    from backtrail.v1.edits_pb2 import Origin

_PREVIEW_CHARACTERS = 200


def origin_document(origin: Origin) -> documents.Document:
    facts = documents.pick(origin, "session pointer asked asked_pointer agent title")
    return {**facts, "timestamp": origin.time, **documents.machine(origin)}


def print_origin(origin: Origin, label: str = "") -> None:
    """Print who made a call and when, what was asked, and the pointer. Later lines are indented past the label."""
    # Codex's file names put a time before the id, and the id alone selects the session.
    name = origin.native_id if origin.session.endswith(f"-{origin.native_id}") else origin.session
    cells = ((name, MAGENTA), (on_machine(origin.agent, origin.machine), CYAN), (minute(origin.time), DIM))
    margin = " " * max(len(label), 2)
    print(label + "  ".join(paint(clean(text), style) for text, style in cells if text))
    if origin.asked:
        print(f"{margin}{paint('asked', GREEN)}  {preview(origin.asked, _PREVIEW_CHARACTERS)}")
    print(f"{margin}{paint('call ', GREEN)}  {paint(clean(origin.pointer), DIM)}")
