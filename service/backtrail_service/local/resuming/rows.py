"""The least that Claude Code and Codex need in a log to resume it."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from backtrail_service.readers.shapes.rebuilt import CODEX_ID_PREFIX, MARK
from backtrail_service.readers.values import Row
from backtrail_service.records import Session

_NOTICE = (
    "This conversation's log was deleted, and backtrail rebuilt it from its archive. The earlier turns have only what"
    " was said: their tool calls and results are left out, so read files again before you rely on them."
)


class Turn(NamedTuple):
    role: str
    """`user` or `assistant`."""
    text: str
    instant: int
    model: str = ""


def _claude_rows(session: Session, turns: Sequence[Turn]) -> Iterator[Row]:
    parent = None
    for turn in (Turn("user", _NOTICE, turns[0].instant), *turns):
        row: Row = {
            "type": turn.role,
            "uuid": str(uuid.uuid4()),
            "parentUuid": parent,
            "isSidechain": False,
            "sessionId": session.native_id,
            "timestamp": _timestamp(turn.instant),
            "cwd": session.cwd,
            "gitBranch": session.branch,
            "message": _claude_message(turn),
            MARK: {},
        }
        if parent is None:
            row |= {"isMeta": True, MARK: {"title": session.title}}
        parent = row["uuid"]
        yield row


def _claude_message(turn: Turn) -> Row:
    if turn.role == "user":
        return {"role": "user", "content": turn.text}
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": turn.model,
        "content": [{"type": "text", "text": turn.text}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }


def _codex_rows(session: Session, turns: Sequence[Turn]) -> Iterator[Row]:
    started = _timestamp(session.started.instant)
    header = {
        "id": session.native_id,
        "timestamp": started,
        "cwd": session.cwd,
        "originator": "backtrail",
        "cli_version": "0.0.0",
        "source": "cli",
        "git": {"branch": session.branch or None},
    }
    yield {"timestamp": started, "type": "session_meta", "payload": header, MARK: {}}
    notice = _codex_message("developer", _NOTICE)
    yield {"timestamp": started, "type": "response_item", "payload": notice, MARK: {"title": session.title}}
    for turn in turns:
        # The model is sent the items, and the terminal shows the events.
        item = _codex_message(turn.role, turn.text)
        event = {"type": "user_message" if turn.role == "user" else "agent_message", "message": turn.text}
        time = _timestamp(turn.instant)
        yield {"timestamp": time, "type": "response_item", "payload": item, MARK: {}}
        yield {"timestamp": time, "type": "event_msg", "payload": event, MARK: {}}


def _codex_message(role: str, text: str) -> Row:
    kind = "output_text" if role == "assistant" else "input_text"
    last_groups = str(uuid.uuid4()).split("-", 2)[-1]  # Codex's own ids are `msg_` and a UUID
    return {
        "type": "message",
        "id": CODEX_ID_PREFIX + last_groups,
        "role": role,
        "content": [{"type": kind, "text": text}],
    }


def _timestamp(instant: int) -> str:
    moment = datetime.fromtimestamp(instant / 1000, UTC) if instant else datetime.now(UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


WRITERS: dict[str, Callable[[Session, Sequence[Turn]], Iterator[Row]]] = {"claude": _claude_rows, "codex": _codex_rows}
"""By agent, what gives the rows of a log with these turns, of which there is at least one."""
