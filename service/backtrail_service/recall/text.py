"""A hook's text: a JSON line for each memory and session, fenced as history and kept within a size."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from backtrail.fencing import HOOK_OPENING, fenced, json_line
from backtrail_service.memory.model import Memory
from backtrail_service.query.now import SessionStatus
from backtrail_service.recall.shown import mark
from backtrail_service.records import Record, Session
from backtrail_service.redaction.fields import one_line

_LONGEST_QUOTE = 140


class Item(NamedTuple):
    """One line of the text."""

    line: str
    marks: tuple[str, ...]
    """What counts as shown with it. The first stands for the item itself."""
    session: str = ""
    memory: int = 0


def memory_item(memory: Memory, is_stale: bool) -> Item:
    line = _line(pinned_memory=memory.id, text=memory.text, stale=is_stale)
    return Item(line, (mark("memory", memory.id, memory.text),), memory=memory.id)


def status_item(status: SessionStatus) -> Item:
    """Return the line on one of the latest sessions: its state, and what it was last asked."""
    session = status.session
    title = one_line(session.title, _LONGEST_QUOTE)
    asked = one_line(status.asked.text, _LONGEST_QUOTE) if status.asked else ""
    line = _line(
        latest_session=session.name,
        agent=session.agent,
        last_active=_minute(status.last_active),
        state=status.standing.state,
        state_detail=one_line(status.standing.detail, _LONGEST_QUOTE),
        title=title,
        last_asked=asked if asked != title else "",
    )
    return Item(line, (mark("status", session.name), passage_mark(title), passage_mark(asked)), session=session.name)


def fit_item(session: Session, passages: Sequence[Record]) -> Item:
    """Return the line on a session that fits a prompt. `passages` are a message, and perhaps the answer to it."""
    first, *answers = passages
    line = _line(
        session=session.name,
        agent=session.agent,
        time=_minute(first.time.instant),
        pointer=str(first.pointer),
        role=first.role,
        text=first.text,
        answer=answers and answers[0].text,
    )
    quoted = [passage_mark(record.text) for record in passages]
    return Item(line, (mark("fit", session.name), *quoted), session=session.name)


def passage_mark(text: str) -> str:
    return mark("passage", text)


def compose(items: Sequence[Item], room: int) -> tuple[str, list[Item]]:
    """Return a text of at most `room` bytes, and the items in it. The earlier an item, the sooner it gets room."""
    pinned = sum(1 for item in items if item.memory)
    left = room - len(_text([], left_out=pinned).encode())
    taken = []
    for item in items:
        size = len(item.line.encode()) + 1
        if size <= left:
            taken.append(item)
            left -= size
    left_out = pinned - sum(1 for item in taken if item.memory)
    if not taken and not left_out:
        return "", []
    memories_first = sorted(taken, key=lambda item: not item.memory)
    return _text([item.line for item in memories_first], left_out), taken


def _text(lines: Sequence[str], left_out: int) -> str:
    heading = f"{HOOK_OPENING} from this project's past. Its `open` tool reads a pointer, and `session` a session."
    if left_out:
        heading += f" Pinned memories left out: {left_out}; `memory_list` has them."
    return f"{heading}\n{fenced(lines)}"


def _line(**facts: object) -> str:
    return json_line({name: value for name, value in facts.items() if value})


def _minute(instant: int) -> str:
    return f"{datetime.fromtimestamp(instant / 1000, UTC):%Y-%m-%dT%H:%MZ}" if instant else ""
