"""What `now` and `timeline` both show of a session."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backtrail.cli.output import documents
from backtrail.cli.output.sessions import short_id
from backtrail.cli.output.terminal import BLUE, BOLD, CYAN, DIM, GREEN, MAGENTA, clean, paint, preview, short_path

if TYPE_CHECKING:
    from backtrail.v1.common_pb2 import Session
    from backtrail.v1.logs_pb2 import ActiveSession, Turn

_PREVIEW_CHARACTERS = 160


def exchange_document(exchange: ActiveSession | Turn) -> documents.Document:
    said = {"asked": exchange.asked, "answered": exchange.answered}
    return {
        name: {"timestamp": record.time, **documents.pick(record, "role part text pointer")} if record.pointer else None
        for name, record in said.items()
    }


def print_heading(session: Session, more: str) -> None:
    kin = f"{session.relation} of {session.parent}" if session.parent else ""
    cells = (
        (short_id(session), MAGENTA),
        (session.agent or session.source, CYAN),
        (short_path(session.cwd), ""),
        (kin, DIM),
        (more, BOLD),
    )
    print("\n" + "  ".join(paint(clean(text), style) for text, style in cells if text))


def print_exchange(exchange: ActiveSession | Turn, margin: str) -> None:
    for label, style, record in (("asked   ", GREEN, exchange.asked), ("answered", BLUE, exchange.answered)):
        if record.pointer:
            print(f"{margin}{paint(label, style)}  {preview(record.text, _PREVIEW_CHARACTERS)}")
