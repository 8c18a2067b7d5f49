"""Runs a memory command, and turns a refusal into JSON and an exit code."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from typing import TYPE_CHECKING

from backtrail.cli.connection import connect
from backtrail.cli.memory import documents
from backtrail.cli.output.documents import print_json
from backtrail.cli.output.terminal import complain
from backtrail.errors import BacktrailError

if TYPE_CHECKING:
    from backtrail.memory import Memories

# A well-formed call can meet these, so they exit as "nothing" does, and not as an error.
_OUTCOMES = ("MEMORY_REVISION_CONFLICT", "MEMORY_NOT_FOUND")


def with_memories(command: Callable[[Memories, Namespace], bool]) -> Callable[[Namespace], bool]:
    """Turn a function of the memories into a command's `run`."""

    def run(arguments: Namespace) -> bool:
        try:
            with connect(arguments) as client:
                return command(client.memory, arguments)
        except BacktrailError as error:
            if arguments.json:
                print_json({"error": documents.error(error, arguments.operation)}, one_line=True)
            if error.reason not in _OUTCOMES:
                raise
            complain(f"backtrail: {error}")
            return False

    return run
