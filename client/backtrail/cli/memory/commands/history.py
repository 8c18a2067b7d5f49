"""`backtrail memory history`."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser
from backtrail.cli.memory import documents, printing
from backtrail.cli.memory.arguments import add_common, add_id, client_options
from backtrail.cli.memory.running import with_memories
from backtrail.cli.output.documents import print_json

if TYPE_CHECKING:
    from backtrail.memory import Memories


def add_arguments(parser: Parser) -> None:
    add_id(parser)
    add_common(parser)


@with_memories
def run(memories: Memories, arguments: Namespace) -> bool:
    steps = memories.history(arguments.id, **client_options(arguments))
    if arguments.json:
        print_json({"id": arguments.id, "memories": list(map(documents.revision, steps))})
    else:
        for step in steps:
            printing.print_memory(step.memory, f"{step.operation} {printing.local_minute(step.at)}")
    return True
