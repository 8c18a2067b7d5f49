"""`backtrail memory import`."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser
from backtrail.cli.memory.arguments import add_common, allow_all_scopes
from backtrail.cli.memory.changes import counted_memories
from backtrail.cli.memory.running import with_memories
from backtrail.cli.output.documents import pick, print_json

if TYPE_CHECKING:
    from backtrail.memory import Memories


def add_arguments(parser: Parser) -> None:
    parser.add_argument("file", metavar="FILE", help="an export, an ltm.db or a dsh-memory database; - for stdin")
    parser.flag("--renumber", "give new ids where they are taken, instead of importing nothing")
    allow_all_scopes(parser)
    add_common(parser)


@with_memories
def run(memories: Memories, arguments: Namespace) -> bool:
    file = sys.stdin.buffer.read() if arguments.file == "-" else arguments.file
    done = memories.import_file(file, renumber=arguments.renumber)
    renumbered = dict(sorted(done.renumbered.items()))
    if arguments.json:
        print_json({**pick(done, "format imported skipped renumbered_count"), "renumbered": renumbered})
    else:
        print(f"Imported {counted_memories(done.imported)} from {done.format}; skipped {done.skipped:,} identical.")
        for old, new in renumbered.items():
            print(f"  #{old} is now #{new}")
    return True
