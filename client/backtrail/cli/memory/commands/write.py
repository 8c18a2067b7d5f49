"""`backtrail memory write`."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser
from backtrail.cli.memory import documents, printing
from backtrail.cli.memory.arguments import add_access, add_common, add_tags, client_options
from backtrail.cli.memory.changes import print_stored
from backtrail.cli.memory.running import with_memories
from backtrail.cli.output.documents import print_json
from backtrail.cli.output.terminal import remark
from backtrail.display.text import counted

if TYPE_CHECKING:
    from backtrail.memory import Memories


def add_arguments(parser: Parser) -> None:
    parser.add_argument("text", metavar="TEXT")
    add_tags(parser, "labels to list it by")
    parser.add_argument("--pin", dest="pinned", action="store_true", help="put it first in recall")
    parser.flag("--force", "store it even beside a near-duplicate")
    parser.add_argument("--evidence", action="append", metavar="POINTER", help="a record that shows it; repeatable")
    parser.add_argument("--global", dest="global_scope", action="store_true", help="for every project")
    parser.flag("--summary", "it is a digest of the logs that it cites")
    add_access(parser)
    parser.examples("'Run migrations before the deploy' --tags release --evidence 'log:3d0250#seq=12@9f2c41d7'")
    add_common(parser)


@with_memories
def run(memories: Memories, arguments: Namespace) -> bool:
    written = memories.write(
        arguments.text, **client_options(arguments, "tags pinned force evidence global_scope summary")
    )
    is_stored = written.HasField("memory")
    if arguments.json:
        print_json(documents.written(written))
    elif is_stored:
        print_stored(written, "Stored")
    else:
        for candidate in written.candidates:
            printing.print_memory(candidate.memory, f"{candidate.measure} {candidate.similarity:.2f}")
        found = counted(written.candidate_count, "near-duplicate")
        remark(f"Not stored, because of {found}. Update or confirm instead, or add --force.")
    return is_stored
