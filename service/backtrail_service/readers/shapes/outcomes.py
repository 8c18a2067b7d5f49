"""Telling how a tool call ended, from a log's flags and from what a harness writes around a command's output."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from backtrail_service.facts import Outcome, Status
from backtrail_service.readers.values import as_name, as_rows, first
from backtrail_service.records import Part, Piece

SUCCEEDED = Outcome(Status.SUCCEEDED)
FAILED = Outcome(Status.FAILED)
DECLINED = Outcome(Status.DECLINED)
INTERRUPTED = Outcome(Status.INTERRUPTED)

EXIT_CODE = r"(?P<code>-?\d{1,10})"
"""In a phrase: the exit code, which decides the outcome."""
OUTPUT = "(?P<output>)"
"""In an opening phrase: the place where the tool's own output begins."""

_LARGEST_EXIT_CODE = 1 << 32
_LONGEST_CLOSING = 300
_REMEMBERED_COMMANDS = 64


class Phrase(NamedTuple):
    """Words with which a harness opens or closes a result, and the outcome that they mean, if any."""

    pattern: re.Pattern[str]
    outcome: Outcome | None
    is_closing: bool


def opening(pattern: str, outcome: Outcome | None = None) -> Phrase:
    """Return a phrase that stands at the very start of a result."""
    return Phrase(re.compile(pattern), outcome, is_closing=False)


def closing(pattern: str, outcome: Outcome | None = None) -> Phrase:
    """Return a phrase that ends a result."""
    return Phrase(re.compile(rf"(?:{pattern})\s*\Z"), outcome, is_closing=True)


def judge(result: Piece, phrases: tuple[Phrase, ...], otherwise: Outcome | None = None) -> None:
    """Set a result's outcome and header by the first of the phrases that it has."""
    result.outcome = otherwise
    closing_start = max(len(result.text) - _LONGEST_CLOSING, 0)
    for phrase in phrases:
        if phrase.is_closing:
            found = phrase.pattern.search(result.text, closing_start)
        else:
            found = phrase.pattern.match(result.text)
        if not found:
            continue
        groups = found.groupdict()
        result.outcome = Outcome.of_exit(int(groups["code"])) if groups.get("code") else phrase.outcome
        if groups.get("output") is not None:
            result.header = found.start("output")
        return


def exit_outcome(code: object) -> Outcome | None:
    """Return the outcome that a log's field for an exit code means, or None if it holds no such code."""
    if type(code) is int and abs(code) < _LARGEST_EXIT_CODE:
        return Outcome.of_exit(code)
    return None


def failed_calls(content: object) -> set[str]:
    """Return the ids of the calls whose result blocks are flagged as errors."""
    flagged = (block for block in as_rows(content) if first(block, "is_error", "isError") is True)
    return {as_name(first(block, "tool_use_id", "toolCallId", "tool_call_id", "call_id", "id")) for block in flagged}


def mark_failures(content: object, pieces: list[Piece]) -> None:
    """Mark as failed the results whose blocks are flagged. A flag that is false may stand for a failed command too."""
    failed = failed_calls(content)
    for piece in pieces:
        if piece.part is Part.TOOL_RESULT and piece.call_id in failed:
            piece.outcome = FAILED


@dataclass(kw_only=True)
class CommandTracker:
    """Tells a command's result from that of another tool, for logs whose results name no tool.

    That matters because most harnesses report success for a command that merely ran. As the base of a line
    reader, its field is part of that reader's state.
    """

    open_commands: list[str] = field(default_factory=list)
    """The ids of the latest calls that run a command."""

    def note_calls(self, pieces: list[Piece]) -> None:
        for piece in pieces:
            if piece.part is not Part.TOOL_CALL:
                continue
            if piece.call_id in self.open_commands:  # some providers use an id again
                self.open_commands.remove(piece.call_id)
            if piece.command:
                self.open_commands = [*self.open_commands[-_REMEMBERED_COMMANDS:], piece.call_id]

    def answers_command(self, result: Piece) -> bool:
        return result.call_id in self.open_commands
