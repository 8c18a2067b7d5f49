"""How opencode's tool calls and turns ended. A command that failed has the status `completed`."""

from backtrail_service.facts import Outcome, State, Status
from backtrail_service.readers.values import Row, as_row, as_rows, as_text, dig, first
from backtrail_service.records import Message, Part, Piece

_REFUSALS = ("The user rejected permission", "The user declined", "The user dismissed")
_FEEDBACK = "with the following feedback"
_RULE = "The user has specified a rule"
_ABORTS = ("Tool execution aborted", "Tool execution interrupted")
_ABORT_ERRORS = ("MessageAbortedError", "aborted")
_ABORT_NOTES = ("User aborted the command", "Command was aborted")
_LONGEST_NOTE = 300
_CONTINUING_FINISHES = (None, "tool-calls", "unknown")


def call_outcome(call: Piece, state: Row) -> Outcome | None:
    """Return how a call ended, given its tool part's `state`."""
    status = state.get("status")
    if status == "error":
        return _of_error(state.get("error"))
    if status != "completed":
        return None
    if not call.command:
        return Outcome(Status.SUCCEEDED)
    details = as_row(first(state, "metadata", "structured"))
    exit_code = details.get("exit")
    if type(exit_code) is int:
        return Outcome.of_exit(exit_code)
    ending = as_text(state.get("output"))[-_LONGEST_NOTE:]
    if any(note in ending for note in _ABORT_NOTES):
        return Outcome(Status.INTERRUPTED)
    return Outcome(Status.FAILED) if "exit" in details else None  # a null: it was killed, as at its time limit


def note_state(reply: Message, data: Row, parts: list[object]) -> None:
    """Say whether a reply ends the turn, and where the session then stands."""
    if error := data.get("error"):
        note_error(reply, error)
    elif data.get("finish") not in _CONTINUING_FINISHES:
        reply.ends_turn = True
    elif any(map(_stops_turn, as_rows(parts))):
        reply.ends_turn = True
        reply.state = State.INTERRUPTED
    elif "finish" not in data and dig(data, "time", "completed"):  # early releases do not say why a reply ended
        reply.state = State.UNKNOWN


def note_error(reply: Message, error: object) -> None:
    """End the turn at a reply that was aborted or failed, and put the failure's text in it."""
    reply.ends_turn = True
    kind = as_text(first(as_row(error), "name", "type"))
    if kind in _ABORT_ERRORS:
        reply.state = State.INTERRUPTED
        return
    reply.state = State.ERROR
    reply.state_detail = _error_text(error) or kind
    if reply.state_detail and reply.role == "assistant":
        # An empty reply keeps its empty piece, since pointers to it quote that.
        said = reply.pieces or [Piece(Part.MESSAGE, "")]
        reply.pieces = [*said, Piece(Part.MESSAGE, reply.state_detail)]


def _of_error(error: object) -> Outcome:
    text = _error_text(error)
    kind = dig(error, "type")
    if text.startswith((*_REFUSALS, _RULE)) or kind == "permission.rejected":
        return Outcome(Status.DECLINED)
    return Outcome(Status.INTERRUPTED if text.startswith(_ABORTS) or kind == "aborted" else Status.FAILED)


def _stops_turn(part: Row) -> bool:
    """Return whether a part is a call that the user refused. With feedback, the model goes on."""
    error = dig(part, "state", "error")
    if not error:
        return False
    text = _error_text(error)
    return text.startswith(_REFUSALS) and _FEEDBACK not in text


def _error_text(error: object) -> str:
    text = as_text(dig(error, "data", "message") or dig(error, "message") or error)
    return text.removeprefix("Error: ")
