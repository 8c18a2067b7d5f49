"""How a tool call ended, in Gemini CLI and Qwen Code. A command that failed has the status `success`."""

import re

from backtrail_service.facts import Outcome, Status
from backtrail_service.readers.values import Row
from backtrail_service.records import Piece

_SHELL_TOOL = "run_shell_command"
_OPENING = re.compile(r"(?:error: )?(?:<untrusted_context>\n)?")
_OUTPUT_LABEL = re.compile(r"(?:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): ", re.DOTALL)
_TRAILER = re.compile(
    r"(?:\nExit Code: (?P<code>-?\d{1,10}|\(none\)))?(?:\nSignal: (?P<signal>[^\n]+))?(?:\nBackground PIDs: [^\n]+)?"
    r"\nProcess Group PGID: (?:\d+|\(none\))$",
    re.MULTILINE,
)
_LONGEST_TRAILER = 2000
_CANCELLED = "[Operation Cancelled]"
_DENIAL = re.compile(r"User denied|User did not allow|denied by policy|permission was declined")
_LONGEST_REASON = 300


def judge_response(result: Piece, response: Row) -> None:
    """Give a result the outcome and header that its `functionResponse.response` tells."""
    text = result.text
    if opening := _OPENING.match(text):
        result.header = opening.end()
    if response.get("error"):
        result.outcome = _of_error(text, result.header)
    elif "output" in response and result.tool != _SHELL_TOOL:
        result.outcome = Outcome(Status.SUCCEEDED)
    if result.tool == _SHELL_TOOL:
        _judge_command(result)


def of_status(status: object, tool: str) -> Outcome | None:
    """Return what a call's `status` tells, for a call whose response tells nothing."""
    if status == "error":
        return Outcome(Status.FAILED)
    if status == "cancelled":
        return Outcome(Status.INTERRUPTED)
    if status == "success" and tool != _SHELL_TOOL:
        return Outcome(Status.SUCCEEDED)
    return None


def _of_error(text: str, start: int) -> Outcome:
    if _DENIAL.search(text, start, start + _LONGEST_REASON):
        return Outcome(Status.DECLINED)
    return Outcome(Status.INTERRUPTED if text.startswith(_CANCELLED, start) else Status.FAILED)


def _judge_command(result: Piece) -> None:
    """Read the lines around a command's output. One that went to the background has none, and no outcome."""
    text = result.text
    if text.startswith("Command was cancelled by user", result.header):
        result.outcome = Outcome(Status.INTERRUPTED)
        return
    if text.startswith(("Command was automatically cancelled", "Command timed out"), result.header):
        result.outcome = Outcome(Status.FAILED)
        return
    if label := _OUTPUT_LABEL.match(text, result.header):
        result.header = label.end()
    trailers = list(_TRAILER.finditer(text, max(len(text) - _LONGEST_TRAILER, 0)))
    if not trailers:
        return
    code = trailers[-1]["code"]
    if trailers[-1]["signal"] not in (None, "(none)", "0"):
        result.outcome = Outcome(Status.FAILED)
    elif code is None:  # recent releases leave out a code of 0
        result.outcome = result.outcome or Outcome.of_exit(0)
    elif code != "(none)":
        result.outcome = Outcome.of_exit(int(code))
