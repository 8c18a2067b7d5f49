"""A JSON object or a table row as a message, by the names that such fields usually have."""

import re

from backtrail_service.readers.shapes.blocks import content_pieces
from backtrail_service.readers.shapes.completions import function_call
from backtrail_service.readers.shapes.outcomes import FAILED, mark_failures
from backtrail_service.readers.shapes.tools import flatten
from backtrail_service.readers.times import moment
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_amount, as_count, as_name, as_row, as_rows, dig, first, unwrap
from backtrail_service.records import INJECTING_ROLES, Message, Part, Piece, Usage

TIME_FIELDS = ("timestamp", "time_created", "created", "time", "ts", "date", "created_at", "mtime", "updated")
ROLE_FIELDS = ("role", "type", "kind")
TEXT_FIELDS = ("text", "content", "body", "message", "statement", "text_content")
SESSION_FIELDS = ("session_id", "thread_id", "sessionid", "session", "conversation_id", "threadid")
TITLE_FIELDS = ("title", "subject", "name", "heading")

_USUAL_ROLES = ("user", "assistant", "tool", *INJECTING_ROLES)
_TOOL_ROLE = re.compile(r"tool[_-]?(result|call)|function([_-]?call)?", re.IGNORECASE)


def lower_keys(row: Row) -> Row:
    return {key.strip().lower(): value for key, value in row.items()}


def envelope_content(row: Row) -> Row:
    """Return the `message` or `payload` object within a row, or else the row itself."""
    nested = as_row(row.get("message")) or as_row(row.get("payload"))
    return lower_keys(nested) if nested else row


def role_of(row: Row) -> str:
    inner = envelope_content(row)
    return as_name(inner.get("role") or first(row, *ROLE_FIELDS) or first(inner, *ROLE_FIELDS)).strip()


def to_message(row: Row, key: str, line: int) -> Message:
    """Return a row, whose keys are in lower case, as a message."""
    inner = envelope_content(row)
    written_role = role_of(row)
    role = written_role.lower() if written_role.lower() in _USUAL_ROLES else written_role
    part = Part.INJECTED if role in INJECTING_ROLES else Part.MESSAGE
    if role == "tool" or _TOOL_ROLE.fullmatch(role):
        part = Part.TOOL_CALL if role.lower().endswith("call") else Part.TOOL_RESULT
        role = "tool"
    pieces = _pieces(first(inner, "content", *TEXT_FIELDS), part, decode=inner is row)
    for piece in pieces:
        if piece.part is part and role == "tool":
            piece.tool = piece.tool or as_name(first(inner, "toolname", "tool_name", "name"))
            piece.call_id = piece.call_id or as_name(first(inner, "toolcallid", "tool_call_id"))
        if piece.part is Part.TOOL_RESULT and first(inner, "is_error", "iserror") in (True, "true"):
            piece.outcome = FAILED
    pieces += map(function_call, as_rows(inner.get("tool_calls")))
    time = moment(first(row, *TIME_FIELDS) or first(inner, *TIME_FIELDS))
    return Message(key, role, time, pieces, line=line, model=as_name(inner.get("model")))


def add(message: Message, row: Row, out: Transcript) -> None:
    """Add a message, and the usage that its row reports."""
    out.add(message)
    inner = envelope_content(row)
    if counts := lower_keys(as_row(inner.get("usage")) or as_row(row.get("usage"))):
        reply = as_name(inner.get("id"))
        cost = counts.get("cost")
        usage = Usage(
            f"reply {reply}" if reply else message.key,
            message.time,
            message.model,
            tokens_in=as_count(first(counts, "input_tokens", "input")),
            tokens_out=as_count(first(counts, "output_tokens", "output")),
            cache_read=as_count(first(counts, "cache_read_input_tokens", "cache_read_tokens", "cacheread")),
            cache_write=as_count(first(counts, "cache_creation_input_tokens", "cache_write_tokens", "cachewrite")),
            cost=as_amount(dig(cost, "total") or cost),
        )
        out.spend(usage)


def _pieces(content: object, part: Part, decode: bool) -> list[Piece]:
    """Return content as blocks if it is any, else as plain text. With `decode`, a string may hold them as JSON."""
    decoded = unwrap(content) if decode else content
    # A list of bare strings or numbers is more likely what someone wrote than encoded content.
    is_blocks = isinstance(decoded, dict) or bool(as_rows(decoded)) or decoded is content
    pieces = content_pieces(decoded, part) if is_blocks else []
    if isinstance(decoded, list):
        mark_failures(decoded, pieces)
    if pieces or content is None or (decoded is content and isinstance(content, list)):
        return pieces
    text = flatten(unwrap(content) if isinstance(content, bytes) else content)
    return [Piece(part, text)] if text else []
