"""Records folded back into the messages that a log wrote."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from backtrail.v1.common_pb2 import Record, Session


class Message(NamedTuple):
    """The records of one logged message, folded together."""

    head: Record
    """The record that gives the message its role and its time."""
    body: list[Record]
    """Those that make up its text."""
    others: list[Record]
    """The rest, and every tool call."""

    @property
    def text(self) -> str:
        return "\n".join(record.text for record in self.body)

    @property
    def tools(self) -> list[str]:
        return [record.meta["tool"] for record in self.others if record.part == "tool_call" and "tool" in record.meta]

    @property
    def records(self) -> list[Record]:
        by_piece = {record.piece: record for record in (*self.body, *self.others)}
        return [by_piece[piece] for piece in sorted(by_piece)]


def fold(records: Iterable[Record], roles: list[str] | None, has_chosen_parts: bool) -> Iterator[Message]:
    """Yield the messages of these roles. If the user chose the parts, every record is text and every message shows."""
    for pieces in _by_message(records):
        head = next((record for record in pieces if record.counted), pieces[0])
        if roles and head.role not in roles:
            continue
        body = [record for record in pieces if has_chosen_parts or _is_text(record, head.role)]
        others = [record for record in pieces if record.part == "tool_call" or record not in body]
        message = Message(head, body, others)
        if has_chosen_parts or _is_shown_by_default(message):
            yield message


def _is_shown_by_default(message: Message) -> bool:
    if message.head.part == "injected" and not message.head.counted:
        return False
    return bool(message.text or message.tools)


def _is_text(record: Record, role: str) -> bool:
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
    """Return what a heading says of a session, besides its name."""
    relation = f"{session.relation} of {session.parent}" if session.parent else session.relation
    facts = [session.cwd, session.branch, session.model, relation]
    if session.archived:
        facts.append("archived")
    return [fact for fact in facts if fact]


def speaker(record: Record) -> str:
    """Return the role for first-hand words; otherwise what kind of text it is."""
    return record.role if record.part == "message" else record.part.replace("_", " ")
