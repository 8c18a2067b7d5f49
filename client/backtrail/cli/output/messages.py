"""Records folded back into the messages that a log wrote."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from backtrail.v1.common_pb2 import Record, Session


class Message(NamedTuple):
    """The records of one logged message, folded together."""

    head: Record
    said: list[Record]
    """Those that make up its text."""
    others: list[Record]

    @property
    def text(self) -> str:
        return "\n".join(record.text for record in self.said)

    @property
    def tools(self) -> list[str]:
        return [record.meta["tool"] for record in self.others if record.part == "tool_call" and "tool" in record.meta]

    @property
    def records(self) -> list[Record]:
        return sorted({each.piece: each for each in (*self.said, *self.others)}.values(), key=lambda each: each.piece)


def fold(records: Iterable[Record], roles: list[str] | None, has_chosen_parts: bool) -> Iterator[Message]:
    for pieces in _by_message(records):
        head = next((record for record in pieces if record.counted), pieces[0])
        said = pieces if has_chosen_parts else [record for record in pieces if _is_said(record, head.role)]
        message = Message(head, said, [record for record in pieces if record.part == "tool_call" or record not in said])
        is_shown = has_chosen_parts or ((head.counted or head.part != "injected") and (message.text or message.tools))
        if is_shown and (not roles or head.role in roles):
            yield message


def _is_said(record: Record, role: str) -> bool:
    """Tell whether the record is part of the text of a message with this role."""
    if role != "tool":
        return record.part in ("message", "summary", "injected")
    if record.part == "tool_call":
        return record.role == "tool"  # a plain log's row with a role such as `toolCall`
    return record.part in ("tool_result", "message")


def _by_message(records: Iterable[Record]) -> Iterator[list[Record]]:
    """Group records by message. Places begin again where a log did, so the pieces must rise as well."""
    pieces: list[Record] = []
    for record in records:
        if pieces and (record.place != pieces[-1].place or record.piece <= pieces[-1].piece):
            yield pieces
            pieces = []
        pieces.append(record)
    if pieces:
        yield pieces


def facts_of(session: Session) -> list[str]:
    kin = f"{session.relation} of {session.parent}" if session.parent else session.relation
    return [fact for fact in (session.cwd, session.branch, session.model, kin, "archived" * session.archived) if fact]
