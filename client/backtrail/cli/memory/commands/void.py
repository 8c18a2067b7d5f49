"""`backtrail memory void`."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser
from backtrail.cli.memory.arguments import add_common, add_target, client_options
from backtrail.cli.memory.changes import report_change
from backtrail.cli.memory.running import with_memories

if TYPE_CHECKING:
    from backtrail.memory import Memories


def add_arguments(parser: Parser) -> None:
    add_target(parser)
    add_common(parser)


@with_memories
def run(memories: Memories, arguments: Namespace) -> bool:
    memory = memories.void(arguments.id, **client_options(arguments, "expected_revision"))
    return report_change(memory, arguments, "Voided")
