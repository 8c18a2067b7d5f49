"""`backtrail memory show`."""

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
    memory = memories.show(arguments.id, **client_options(arguments))
    if arguments.json:
        print_json(documents.memory(memory))
    else:
        printing.print_in_full(memory)
    return True
