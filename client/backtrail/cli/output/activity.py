"""What `now` and `timeline` both show of a session."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backtrail.cli.output import documents
from backtrail.cli.output.sessions import author, short_id
from backtrail.cli.output.terminal import BLUE, BOLD, CYAN, DIM, GREEN, MAGENTA, paint
from backtrail.display.text import clean, preview, short_path

if TYPE_CHECKING:
    from backtrail.v1.common_pb2 import Record, Session
    from backtrail.v1.logs_pb2 import ActiveSession, Turn

_PREVIEW_CHARACTERS = 160


def exchange_document(exchange: ActiveSession | Turn) -> documents.Document:
    return {"asked": _excerpt_document(exchange.asked), "answered": _excerpt_document(exchange.answered)}


def _excerpt_document(record: Record) -> documents.Document | None:
    if not record.pointer:
        return None
    return {"timestamp": record.time, **documents.pick(record, "role part text pointer")}


def print_heading(session: Session, more: str) -> None:
    relation = f"{session.relation} of {session.parent}" if session.parent else ""
    cells = (
        (short_id(session), MAGENTA),
        (author(session), CYAN),
        (short_path(session.cwd), ""),
        (relation, DIM),
        (more, BOLD),
    )
    print("\n" + "  ".join(paint(clean(text), style) for text, style in cells if text))


def print_exchange(exchange: ActiveSession | Turn, margin: str) -> None:
    for label, style, record in (("asked   ", GREEN, exchange.asked), ("answered", BLUE, exchange.answered)):
        if record.pointer:
            print(f"{margin}{paint(label, style)}  {preview(record.text, _PREVIEW_CHARACTERS)}")
