"""`backtrail memory update`."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser
from backtrail.cli.memory import documents
from backtrail.cli.memory.arguments import add_common, add_tags, add_target, client_options
from backtrail.cli.memory.changes import print_stored
from backtrail.cli.memory.running import with_memories
from backtrail.cli.output.documents import print_json

if TYPE_CHECKING:
    from backtrail.memory import Memories


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--text", help="the new text")
    add_tags(parser, "tags in place of the old; '' for none")
    pin = parser.add_mutually_exclusive_group()
    pin.add_argument("--pin", dest="pinned", action="store_const", const=True)
    pin.add_argument("--unpin", "--no-pin", dest="pinned", action="store_const", const=False)
    evidence = parser.add_mutually_exclusive_group()
    evidence.add_argument("--evidence", action="append", metavar="POINTER", help="in place of the old; repeatable")
    evidence.add_argument("--no-evidence", dest="evidence", action="store_const", const=[], help="drop its evidence")
    add_target(parser)
    parser.examples("7 --text 'Deploys are on Tuesdays' --expected-revision 2")
    add_common(parser)


@with_memories
def run(memories: Memories, arguments: Namespace) -> bool:
    updated = memories.update(arguments.id, **client_options(arguments, "expected_revision text tags pinned evidence"))
    if arguments.json:
        print_json(documents.stored(updated))
    else:
        print_stored(updated, "Updated")
    return True
