"""A record's `facts` column, and its outcome.

The column is JSON. A command and the two sides of an edit are nearly always in the record's own text, so each is
stored as `[start, length]` of that text, and as a string only where it is not.
"""

from typing import Any, NamedTuple

import ujson

from backtrail_service.facts import Edit, EditKind, Outcome
from backtrail_service.records import Piece
from backtrail_service.store.schema import ANY_STATUS, STATUS_FLAGS

_COMMAND = "c"
_WORKDIR = "w"
_EDITS = "e"
_HEADER = "h"
COMMAND_STORED_WHOLE = f'"{_COMMAND}":"'
"""What the column holds if the command is not a stretch of the record's text."""
_STATUSES = {flag: status for status, flag in STATUS_FLAGS.items()}


class CallFacts(NamedTuple):
    command: str = ""
    workdir: str = ""
    changes: tuple[Edit, ...] = ()


def encode(piece: Piece) -> str:
    """Return the column for a piece whose text is stored whole."""
    text = piece.text
    facts: dict[str, object] = {}
    if piece.header:
        facts[_HEADER] = int(piece.header)
    if piece.command:
        facts[_COMMAND] = _quote(piece.command, text)
    if piece.workdir:
        facts[_WORKDIR] = _quote(piece.workdir, text)
    if piece.changes:
        facts[_EDITS] = [
            [
                _quote(edit.path, text),
                EditKind(edit.kind),
                _quote(edit.old, text),
                _quote(edit.new, text),
                edit.everywhere,
            ]
            for edit in piece.changes
        ]
    return ujson.dumps(facts)


def decode(column: str, text: str) -> CallFacts:
    """Return a call's facts, given its unmasked text."""
    facts = ujson.loads(column) if column else {}
    changes = tuple(
        Edit(_unquote(path, text), EditKind(kind), _unquote(old, text), _unquote(new, text), everywhere)
        for path, kind, old, new, everywhere in facts.get(_EDITS, ())
    )
    return CallFacts(_unquote(facts.get(_COMMAND, ""), text), _unquote(facts.get(_WORKDIR, ""), text), changes)


def header_of(column: str) -> int:
    return int(ujson.loads(column).get(_HEADER, 0)) if column else 0


def outcome_of(flags: int, exit_code: int | None) -> Outcome | None:
    status = _STATUSES.get(flags & ANY_STATUS)
    return Outcome(status, exit_code) if status else None


def _quote(part: str, text: str) -> str | tuple[int, int]:
    start = text.find(part) if part else -1
    return (start, len(part)) if start >= 0 else part.encode(errors="replace").decode()


def _unquote(quoted: Any, text: str) -> str:
    if isinstance(quoted, str):
        return quoted
    start, length = quoted
    return text[start : start + length]
