"""How the command line and the MCP tools word the end of a tool call."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from backtrail.v1.commands_pb2 import CommandRun
    from backtrail.v1.common_pb2 import Record
    from backtrail.v1.logs_pb2 import TurnFailure


def exit_code(ended: Record | CommandRun | TurnFailure) -> int | None:
    """Return the exit code, or None where the log does not tell."""
    return ended.exit_code if ended.HasField("exit_code") else None


def mishap(ended: Record | CommandRun) -> str:
    """Return "exit 2", "failed", "declined" or "interrupted"; nothing for a success or an unknown end."""
    if ended.status == "failed" and ended.exit_code:
        return f"exit {ended.exit_code}"
    return "" if ended.status == "succeeded" else ended.status


def failure_notes(failure: TurnFailure) -> str:
    """Return how a command fared in a turn, such as "exit 2, 14 times, then passed"."""
    notes = [f"exit {failure.exit_code}" if failure.exit_code else "failed"]
    if failure.count > 1:
        notes.append(f"{failure.count} times")
    if failure.passed_later:
        notes.append("then passed")
    return ", ".join(notes)


def own_output(record: Record) -> str:
    """Return a record's text without the header that a harness put before a tool's output."""
    return record.text[record.output_start :]
