"""How Claude Code's tool calls ended."""

import re
from dataclasses import dataclass, field

from backtrail_service.facts import Outcome, Status
from backtrail_service.readers.families.claude_prompts import INTERRUPTION, text_blocks
from backtrail_service.readers.shapes.blocks import as_blocks
from backtrail_service.readers.shapes.recent import remember
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row, as_row, as_text, first
from backtrail_service.records import Part, Piece

_SUCCEEDED = Outcome(Status.SUCCEEDED)
_EXITED_CLEANLY = Outcome.of_exit(0)
_EXIT_LINE = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})(?:\n|$)")
_ERROR_TAG = "<tool_use_error>"
_REFUSAL = re.compile(
    r"The user doesn't want to (?:proceed|take this action)"
    r"|Permission (?:to use|for this) .{0,2000}?(?:has been|was) (?:auto-)?denied"
    r"|Claude requested permissions to "
    r"|This command requires approval"
    r"|PreToolUse:\S+ hook (?:blocking )?error"
    r"|(?:<tool_use_error>)?(?:Sibling tool call errored|Cancelled: parallel tool call)",
    re.DOTALL,
)
_IN_BACKGROUND = re.compile(r"Command [^\n]{0,100}?background[^\n]{0,30}?ID: ([\w-]+)")
_NOTIFICATION = "<task-notification>"
_NOTIFICATION_FIELD = re.compile(r"<(task-id|tool-use-id|status|summary)>(.{0,2000}?)</\1>", re.DOTALL)
_SUMMARY_EXIT = re.compile(r"exit code (-?\d{1,10})\)?$")
_TASK_STATUSES = {
    "completed": Status.SUCCEEDED,
    "failed": Status.FAILED,
    "killed": Status.INTERRUPTED,
    "stopped": Status.INTERRUPTED,
}


@dataclass
class CallTracker:
    """Follows calls to their ends. Its fields are part of the reader's state."""

    commands: dict[str, str] = field(default_factory=dict)
    """By id, the tools of the shell calls that have no result yet."""
    background_calls: dict[str, str] = field(default_factory=dict)
    """By task id, the calls whose commands still run."""

    def note_calls(self, pieces: list[Piece]) -> None:
        for piece in pieces:
            if piece.command and not piece.tool.startswith("mcp__"):  # a server's success tells no exit code
                remember(self.commands, piece.call_id, piece.tool)

    def judge_results(self, row: Row, pieces: list[Piece], out: Transcript) -> None:
        """Give each result in a user row its outcome and header."""
        for piece in pieces:
            if piece.part is not Part.TOOL_RESULT:
                continue
            is_command = self.commands.pop(piece.call_id, None) is not None
            details = as_row(row.get("toolUseResult"))
            if _is_error(row, piece.call_id):
                _judge_error(row, piece)
            elif is_command:
                self._judge_command(details, piece)
            else:
                piece.outcome = _SUCCEEDED
                if self.background_calls:
                    self._read_poll(as_row(details.get("task")) or details, out)

    def read_notifications(self, content: object, out: Transcript) -> None:
        """Settle the background commands whose end the harness announces."""
        if not self.background_calls:
            return
        for text in text_blocks(content):
            for notification in text.split(_NOTIFICATION)[1:]:
                fields = dict(_NOTIFICATION_FIELD.findall(notification))
                exited = _SUMMARY_EXIT.search(fields.get("summary", ""))
                exit_code = int(exited[1]) if exited else None
                self._end_task(fields.get("task-id", ""), fields.get("status", ""), exit_code, out)

    def _judge_command(self, details: Row, result: Piece) -> None:
        task = as_text(details.get("backgroundTaskId"))
        if not details and (announced := _IN_BACKGROUND.match(result.text)):  # a sub-agent's rows may lack details
            task = announced[1]
        if task:
            remember(self.background_calls, task, result.call_id)
        elif details.get("interrupted"):
            result.outcome = Outcome(Status.INTERRUPTED)
        elif details.get("returnCodeInterpretation"):  # not 0, and yet no error: grep found nothing, say
            result.outcome = _SUCCEEDED
        else:
            result.outcome = _EXITED_CLEANLY

    def _read_poll(self, task: Row, out: Transcript) -> None:
        """Settle a background command that `BashOutput` or `TaskOutput` found ended."""
        exit_code = task.get("exitCode")
        task_id = as_text(first(task, "task_id", "shellId"))
        self._end_task(task_id, as_text(task.get("status")), exit_code if type(exit_code) is int else None, out)

    def _end_task(self, task_id: str, status: str, exit_code: int | None, out: Transcript) -> None:
        if status in _TASK_STATUSES and task_id in self.background_calls:
            out.settle(self.background_calls.pop(task_id), Outcome(_TASK_STATUSES[status], exit_code))


def _is_error(row: Row, call_id: str) -> bool:
    for block in as_blocks(row["message"].get("content")):
        if isinstance(block, dict) and block.get("is_error") and block.get("tool_use_id") == call_id:
            return True
    return False


def _judge_error(row: Row, result: Piece) -> None:
    text = result.text
    exited = _EXIT_LINE.match(text)
    if exited:
        result.header = exited.end()
    elif text.startswith(_ERROR_TAG):
        result.header = len(_ERROR_TAG)
    was_stopped = row.get("toolCallEnded") == "stopped_during_run"
    if was_stopped or text.startswith(INTERRUPTION, result.header):
        result.outcome = Outcome(Status.INTERRUPTED)
    elif exited:
        result.outcome = Outcome(Status.FAILED, int(exited[1]))
    elif row.get("toolDenialKind") or _REFUSAL.match(text):
        result.outcome = Outcome(Status.DECLINED)
    else:
        result.outcome = Outcome(Status.FAILED)
