"""`ui_messages.json`: what Cline's extension and its forks showed of a task."""

from collections.abc import Iterator

from backtrail_service.facts import State
from backtrail_service.readers.shapes.tools import tool_call, tool_result
from backtrail_service.readers.times import moment
from backtrail_service.readers.values import Row, as_row, as_text, dig, first, unwrap
from backtrail_service.records import Message, Part, Piece, Time

_ANSWERS = ("completion_result", "followup", "plan_mode_respond")
_OUTPUTS = ("command_output", "mcp_server_response")
_FAILURES = ("api_req_failed", "mistake_limit_reached")
_NEEDS_APPROVAL = "REQ_APP"
_OTHER_SPENDING = ("deleted_api_reqs", "subagent_usage")


def screen_requests(rows: list[Row]) -> list[tuple[Time, Row]]:
    """Return the time at which each request began, with its tokens, cost and model."""
    requests: list[tuple[Time, Row]] = []
    for row in rows:
        kind = row.get("say")
        if kind == "api_req_started" or kind in _OTHER_SPENDING:
            counts = as_row(unwrap(row.get("text")))
            served_by = {"model": dig(row, "modelInfo", "modelId"), "provider": dig(row, "modelInfo", "providerId")}
            requests.append((moment(row.get("ts")), counts | served_by))
        elif kind == "api_req_finished" and requests:  # the oldest versions kept the counts apart
            _, counts = requests[-1]
            counts.update(as_row(unwrap(row.get("text"))))
        elif kind == "condense_context":
            requests.append((moment(row.get("ts")), {"cost": dig(row, "contextCondense", "cost")}))
    return requests


def screen_messages(rows: list[Row]) -> Iterator[Message]:
    """Yield the conversation as the screen showed it, for a task that lacks the model's view."""
    for position, row in enumerate(rows, 1):
        kind = as_text(first(row, "say", "ask"))
        piece = _piece(kind, row)
        if piece and piece.text:
            is_users = kind in ("task", "user_feedback") or (position == 1 and kind == "text")
            role = "user" if is_users else "assistant"
            time = moment(row.get("ts"))
            message = Message(str(position), role, time, [piece], line=position, ends_turn=kind in _ANSWERS)
            if kind == "followup":
                message.state = State.ASKING
                message.state_detail = piece.text
            yield message


def set_last_state(rows: list[Row], last: Message) -> None:
    """Give a task's last message the error or the cancellation with which its screen ends, if it does."""
    shown = next((row for row in reversed(rows) if row.get("ask") != "resume_task"), {})
    if shown.get("ask") in _FAILURES:
        last.state = State.ERROR
        last.state_detail = as_text(shown.get("text"))
    elif shown.get("say") == "api_req_started" and dig(unwrap(shown.get("text")), "cancelReason") == "user_cancelled":
        last.state = State.INTERRUPTED
        last.state_detail = ""


def _piece(kind: str, row: Row) -> Piece | None:
    text = as_text(row.get("text"))
    if kind in ("task", "text", "user_feedback"):
        return Piece(Part.MESSAGE, text)
    if kind in _ANSWERS:
        fields = as_row(unwrap(text))
        return Piece(Part.MESSAGE, as_text(first(fields, "question", "response")) or text)
    if kind == "reasoning":
        return Piece(Part.REASONING, text)
    if kind == "condense_context":
        return Piece(Part.SUMMARY, as_text(dig(row, "contextCondense", "summary")))
    if kind == "tool":
        arguments = as_row(unwrap(text))
        name = arguments.pop("tool", kind)
        return tool_call(name, arguments or text)
    if kind == "command":
        call = tool_call("execute_command", text)
        call.command = text.removesuffix(_NEEDS_APPROVAL)
        return call
    if kind == "use_mcp_server":
        return tool_call("use_mcp_tool", text)
    return tool_result(text) if kind in _OUTPUTS else None
