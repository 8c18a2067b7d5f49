"""`backtrail memory forget`."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser
from backtrail.cli.memory.arguments import add_common, add_target, client_options
from backtrail.cli.memory.running import with_memories
from backtrail.cli.output.documents import print_json

if TYPE_CHECKING:
    from backtrail.memory import Memories


def add_arguments(parser: Parser) -> None:
    add_target(parser)
    add_common(parser)


@with_memories
def run(memories: Memories, arguments: Namespace) -> bool:
    memories.forget(arguments.id, **client_options(arguments, "expected_revision"))
    if arguments.json:
        print_json({"id": arguments.id, "forgotten": True})
    else:
        print(f"Erased memory {arguments.id} and its history.")
    return True
