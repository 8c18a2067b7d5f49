"""How Codex's tool calls ended. Both their outputs and the events beside them tell."""

import re
from dataclasses import dataclass, field

from backtrail_service.facts import Outcome, Status
from backtrail_service.readers.shapes.recent import remember
from backtrail_service.readers.shapes.tools import tool_result
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_name, as_row, as_text, dig, first, unwrap
from backtrail_service.records import Piece

_HEADER = re.compile(
    r"(?:(?:Exit code: |Process exited with code )(?P<code>-?\d{1,10})\n"
    r"|Process running with session ID (?P<process>\d+)\n"
    r"|(?:Chunk ID:|Wall time:?|Original token count:|Total output lines:|Script) [^\n]{0,80}\n"
    r"){1,8}Output:(?:\n|$)"
)
_ABORTED = re.compile(r"(?:Wall time: [^\n]{0,80}\n)?aborted(?: by user(?: after [\d.]+s)?| before dispatch)?$")
_REJECTED = re.compile(
    r"(?:exec command|patch) rejected|rejected by (?:user|configuration)|user rejected MCP tool call"
    r"|approval policy is |automatic approval review denied"
    r"|(?:exec_command|execution) (?:failed|error).{0,2000}?Rejected\("
)
_FAILED = re.compile(
    r"apply_patch verification failed|(?:exec_command|write_stdin) failed|execution error|failed to parse function"
    r"|unsupported (?:custom tool )?call|(?:command )?failed in sandbox"
)
_PATCH_COMMAND = re.compile(r"\s*(?:cd [^\n&]+&& *)?(?:apply_patch|applypatch) ")
_PATCH_COMMAND_END = re.compile(r"\*\*\* End Patch\s*['\"]?\w*\s*$")
_STATUSES = {"completed": Status.SUCCEEDED, "failed": Status.FAILED, "declined": Status.DECLINED}
_CALL_ITEMS = ("CommandExecution", "FileChange", "McpToolCall")
_NO_EXIT_CODE = -1  # of a process that was killed, or never started

END_EVENTS = ("item_completed", "exec_command_end", "patch_apply_end")


@dataclass
class CallTracker:
    """Follows calls to their ends. Its fields are part of the reader's state."""

    processes: dict[str, str] = field(default_factory=dict)
    """By process id, the calls whose commands outlived them."""
    polls: dict[str, str] = field(default_factory=dict)
    """By call id, the process that a `write_stdin` asks after."""
    declined_call: str = ""
    """The last call that was declined. Its output reads like that of an interrupted one."""

    def note_call(self, call: Piece, arguments: object) -> None:
        if call.tool == "write_stdin":
            remember(self.polls, call.call_id, as_name(dig(unwrap(arguments), "session_id")))
        elif call.command and call.changes:
            _treat_as_patch(call)

    def result(self, item: Row, out: Transcript) -> Piece:
        """Return an output item as a piece, with its outcome and header."""
        output, exit_code = _unwrapped(item.get("output"))
        result = tool_result(output, item.get("call_id"))
        polled = self.polls.pop(result.call_id, "")
        if exit_code is not None:
            result.outcome = _of_exit(exit_code)
        elif header := _HEADER.match(result.text):
            result.header = header.end()
            if header["code"]:
                result.outcome = _of_exit(int(header["code"]))
            elif header["process"] and not polled:
                remember(self.processes, header["process"], result.call_id)
            if result.outcome and polled in self.processes:
                out.settle(self.processes.pop(polled), result.outcome)
        else:
            result.outcome = _told_in_words(result.text)
        if self.declined_call and result.call_id == self.declined_call:
            result.outcome = Outcome(Status.DECLINED)
        return result

    def read_end_event(self, event: Row, out: Transcript, *, was_interrupted: bool) -> None:
        """Settle the call that one of `END_EVENTS` is about."""
        end = event
        if event["type"] == "item_completed":
            end = as_row(event.get("item"))
            if end.get("type") not in _CALL_ITEMS:
                return
        call_id = as_text(first(end, "call_id", "id"))
        outcome = _ending(end, was_interrupted)
        if not call_id or outcome is None:
            return
        if outcome.status is Status.DECLINED:
            self.declined_call = call_id
        out.settle(call_id, outcome)


def _ending(end: Row, was_interrupted: bool) -> Outcome | None:
    status = _STATUSES.get(as_text(end.get("status")))
    exit_code = end.get("exit_code")
    if status is Status.DECLINED:
        return Outcome(status)
    if exit_code == _NO_EXIT_CODE and was_interrupted:
        return Outcome(Status.INTERRUPTED)
    if type(exit_code) is int:
        return _of_exit(exit_code)
    if "success" in end:
        return Outcome(Status.SUCCEEDED if end["success"] else Status.FAILED)
    return Outcome(status) if status else None


def _of_exit(code: int) -> Outcome:
    return Outcome(Status.FAILED) if code == _NO_EXIT_CODE else Outcome.of_exit(code)


def _told_in_words(text: str) -> Outcome | None:
    """Return the outcome that the harness's own words tell, in an output without a header."""
    if _ABORTED.match(text):
        return Outcome(Status.INTERRUPTED)
    if _REJECTED.match(text):
        return Outcome(Status.DECLINED)
    if _FAILED.match(text):
        return Outcome(Status.FAILED)
    if text.startswith("Success. Updated the following files:"):
        return Outcome(Status.SUCCEEDED)
    return None


def _unwrapped(output: object) -> tuple[object, int | None]:
    """Return a tool's output, and the exit code that older releases wrap with it in JSON."""
    if isinstance(output, dict):
        output = first(output, "content", "output") or output
    elif isinstance(output, str) and output.startswith('{"output"'):
        wrapped = as_row(unwrap(output))
        if "metadata" in wrapped:
            exit_code = dig(wrapped, "metadata", "exit_code")
            return wrapped["output"], exit_code if type(exit_code) is int else None
    return output, None


def _treat_as_patch(call: Piece) -> None:
    """Make a shell call that is only `apply_patch` an edit. Codex applies it itself, and runs no shell."""
    if _PATCH_COMMAND.match(call.command) and _PATCH_COMMAND_END.search(call.command):
        call.command = ""
