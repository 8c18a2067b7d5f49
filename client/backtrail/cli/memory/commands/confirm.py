"""`backtrail memory confirm`."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser
from backtrail.cli.memory.arguments import add_access, add_common, add_expectation, client_options, whole_number
from backtrail.cli.memory.changes import counted_memories, report_change
from backtrail.cli.memory.running import with_memories
from backtrail.cli.output.documents import print_json

if TYPE_CHECKING:
    from backtrail.memory import Memories


def add_arguments(parser: Parser) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("id", metavar="ID", type=whole_number, nargs="?")
    which.add_argument("--all", action="store_true", help="this project's memories and the global ones")
    add_expectation(parser)
    add_access(parser)
    add_common(parser)


@with_memories
def run(memories: Memories, arguments: Namespace) -> bool:
    options = client_options(arguments, "expected_revision")
    if not arguments.all:
        return report_change(memories.confirm(arguments.id, **options), arguments, "Confirmed")
    confirmed = memories.confirm_all(**options)
    if arguments.json:
        print_json({"confirmed": confirmed})
    else:
        print(f"Confirmed {counted_memories(confirmed)}.")
    return bool(confirmed)
