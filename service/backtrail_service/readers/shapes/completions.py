"""A message as the Chat Completions API has it."""

from backtrail_service.readers.shapes.blocks import Wrappers, content_pieces
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.values import Row, as_row, as_rows, first
from backtrail_service.records import INJECTING_ROLES, Part, Piece


def completion_pieces(message: Row, wrappers: Wrappers | None = None) -> list[Piece]:
    """`wrappers` applies to what the user said."""
    role, content = message.get("role"), message.get("content")
    if role == "tool":
        return [tool_result(content, first(message, "tool_call_id", "toolCallId"))]
    if role in INJECTING_ROLES:
        return content_pieces(content, Part.INJECTED)
    calls = map(function_call, as_rows(first(message, "tool_calls", "toolCalls")))
    return [*content_pieces(content, wrappers=wrappers if role == "user" else None), *calls]


def function_call(call: Row) -> Piece:
    function = as_row(call.get("function"))
    return tool_call(function.get("name"), function.get("arguments"), call.get("id"))
