"""A message of the chat completions API, with calls and reasoning beside its content."""

from backtrail_service.readers.shapes.blocks import Wrappers, content_pieces, join_text
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.values import Row, as_row, as_rows, as_text, first, unwrap
from backtrail_service.records import INJECTING_ROLES, Part, Piece


def completion_pieces(row: Row, wrappers: Wrappers | None = None) -> list[Piece]:
    """Return a message's reasoning, content and calls. `wrappers` applies to the user's text."""
    role = row.get("role")
    content = row.get("content")
    if role == "tool":
        return [tool_result(content, first(row, "tool_call_id", "toolCallId"), first(row, "tool_name", "name"))]
    part = Part.INJECTED if role in INJECTING_ROLES else Part.MESSAGE
    pieces = [Piece(Part.REASONING, _reasoning(row))]
    pieces += content_pieces(content, part, wrappers if role == "user" else None)
    calls = as_rows(unwrap(first(row, "tool_calls", "toolCalls")))
    pieces += map(function_call, calls)
    return join_text(pieces)


def function_call(call: Row) -> Piece:
    """Return one entry of `tool_calls` as a piece."""
    function = as_row(call.get("function")) or call
    return tool_call(function.get("name"), function.get("arguments"), call.get("id"))


def _reasoning(row: Row) -> str:
    """Return the reasoning once, though three fields may hold it."""
    thoughts = [as_text(row.get(name)) for name in ("reasoning", "reasoning_content")]
    if not any(thoughts):
        details = as_rows(unwrap(row.get("reasoning_details")))
        thoughts = [as_text(first(detail, "text", "summary")) for detail in details]
    return "\n".join(dict.fromkeys(filter(None, thoughts)))
