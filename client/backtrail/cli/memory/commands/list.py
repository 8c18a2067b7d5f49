"""`backtrail memory list`."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser
from backtrail.cli.memory import documents, printing
from backtrail.cli.memory.arguments import add_access, add_common, add_tags, client_options
from backtrail.cli.memory.changes import counted_memories
from backtrail.cli.memory.running import with_memories
from backtrail.cli.output.documents import print_json
from backtrail.cli.output.terminal import remark
from backtrail.shared_flags import count

if TYPE_CHECKING:
    from backtrail.memory import Memories


def add_arguments(parser: Parser) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--scope", metavar="NAME", help="only this scope: project, global, or its name")
    where.add_argument("--global", dest="scope", action="store_const", const="global", help="only global memories")
    add_tags(parser, "only memories with all of these")
    parser.flag("--stale", "only those that have not been confirmed for too long")
    parser.flag("--pinned", "only pinned memories")
    parser.flag("--include-void", "withdrawn memories too")
    parser.add_argument("--limit", type=count, metavar="N", help="the first N; 0 for all")
    add_access(parser)
    add_common(parser)


@with_memories
def run(memories: Memories, arguments: Namespace) -> bool:
    found = list(memories.list(**client_options(arguments, "scope tags stale pinned include_void limit")))
    if arguments.json:
        print_json({"memories": list(map(documents.memory, found))})
    else:
        for memory in found:
            printing.print_memory(memory, memory.scope if arguments.all_scopes else "")
        remark(f"{counted_memories(len(found))}.")
    return bool(found)
