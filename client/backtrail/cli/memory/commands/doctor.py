"""`backtrail memory doctor`."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser
from backtrail.cli.memory import documents, printing
from backtrail.cli.memory.arguments import add_access, add_common, client_options
from backtrail.cli.memory.running import with_memories
from backtrail.cli.output.documents import print_json
from backtrail.shared_flags import count

if TYPE_CHECKING:
    from backtrail.memory import Memories


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--scan-limit", type=count, metavar="N", help="compare N memories, open N pointers (2000)")
    add_access(parser)
    add_common(parser)


@with_memories
def run(memories: Memories, arguments: Namespace) -> bool:
    report = memories.doctor(**client_options(arguments, "scan_limit"))
    if arguments.json:
        print_json(documents.diagnosis(report))
    else:
        printing.print_diagnosis(report)
    return True
