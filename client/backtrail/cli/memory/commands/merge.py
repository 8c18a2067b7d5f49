"""`backtrail memory merge`."""

from __future__ import annotations

import argparse
from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser
from backtrail.cli.memory.arguments import add_access, add_common, add_expectation, client_options, whole_number
from backtrail.cli.memory.changes import report_change
from backtrail.cli.memory.running import with_memories

if TYPE_CHECKING:
    from backtrail.memory import Memories


def add_arguments(parser: Parser) -> None:
    parser.add_argument("id", metavar="TARGET", type=whole_number, help="the memory that stays")
    parser.add_argument("source_ids", metavar="SOURCE", type=whole_number, nargs="+", help="memories to void")
    parser.add_argument("--text", help="a new text for the target")
    add_expectation(parser)
    parser.add_argument("--expected-source-revisions", type=_revisions, metavar="ID:N,...", help="one for each source")
    add_access(parser)
    parser.examples("7 9 12 --expected-revision 2 --expected-source-revisions 9:1,12:4")
    add_common(parser)


@with_memories
def run(memories: Memories, arguments: Namespace) -> bool:
    options = client_options(arguments, "expected_revision expected_source_revisions text")
    memory = memories.merge(arguments.id, arguments.source_ids, **options)
    return report_change(memory, arguments, "Merged into")


def _revisions(text: str) -> dict[int, int]:
    pairs = [pair.split(":") for pair in text.split(",")]
    revisions = {whole_number(pair[0]): whole_number(pair[1]) for pair in pairs if len(pair) == 2}
    if len(revisions) < len(pairs):
        raise argparse.ArgumentTypeError("write ID:REVISION,ID:REVISION and name each id once")
    return revisions
