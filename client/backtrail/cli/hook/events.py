"""What agents send to a hook, and the reply that each takes."""

import json
import os
import re
import sys
from contextlib import suppress
from typing import Any, NamedTuple

FORMATS = ("nested", "cursor", "copilot", "text")

_CHUNK = 1 << 20
_LARGEST_INPUT = 16 << 20
_CHARACTERS_FROM_EACH_END = 20_000
# Gemini CLI puts every start hook's text before the first prompt.
_OTHER_HOOKS = re.compile(r"\A(?:\s*<hook_context>.*?</hook_context>)+", re.DOTALL)


class Event(NamedTuple):
    name: str
    """The agent's own name for it, if it gave one."""
    session: str
    folder: str
    prompt: str
    is_from_cursor: bool


def read_event() -> Event:
    """Read the agent's JSON from stdin, without waiting for that to close. Raises ValueError if it is no object."""
    fields = {} if sys.stdin.isatty() else _read_object()
    roots = fields.get("workspace_roots")
    first_root = roots[0] if isinstance(roots, list) and roots else None
    prompt = _OTHER_HOOKS.sub("", _text(fields.get("prompt")))
    if len(prompt) > 2 * _CHARACTERS_FROM_EACH_END:
        prompt = f"{prompt[:_CHARACTERS_FROM_EACH_END]}\n{prompt[-_CHARACTERS_FROM_EACH_END:]}"
    return Event(
        name=_text(fields.get("hook_event_name")),
        session=_text(fields.get("session_id"), fields.get("sessionId"), fields.get("conversation_id")),
        folder=_text(first_root, fields.get("cwd")),
        prompt=prompt,
        is_from_cursor="workspace_roots" in fields or "cursor_version" in fields,
    )


def reply(text: str, form: str, event: Event, is_start: bool) -> str:
    """Return the text as the agent takes it. Cursor also runs Claude Code's hooks, so it is told by its fields."""
    if form == "text":
        return text
    if form == "copilot":
        return json.dumps({"additionalContext": text})
    if form == "cursor" or event.is_from_cursor:
        return json.dumps({"additional_context": text})
    usual_name = "SessionStart" if is_start else "UserPromptSubmit"
    return json.dumps({"hookSpecificOutput": {"hookEventName": event.name or usual_name, "additionalContext": text}})


def _read_object() -> dict[str, Any]:
    data = b""
    while len(data) <= _LARGEST_INPUT and (chunk := os.read(sys.stdin.fileno(), _CHUNK)):
        data += chunk
        if chunk.rstrip().endswith(b"}"):
            with suppress(ValueError):  # more is to come
                return dict(json.loads(data.decode("utf-8-sig", errors="replace")))
    if data.strip():
        raise ValueError("stdin holds no JSON object, or one of over 16 MiB")
    return {}


def _text(*values: object) -> str:
    """Return the first value that is a text and not empty, without the halves of characters that JSON allows."""
    text = next((value for value in values if value and isinstance(value, str)), "")
    return text.encode(errors="replace").decode()
