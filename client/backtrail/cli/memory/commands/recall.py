"""`backtrail memory recall`."""

from __future__ import annotations

import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser
from backtrail.cli.memory import documents, printing
from backtrail.cli.memory.arguments import add_access, add_common, client_options
from backtrail.cli.memory.running import with_memories
from backtrail.cli.output.documents import print_json
from backtrail.display.text import clean
from backtrail.shared_flags import count

if TYPE_CHECKING:
    from backtrail.memory import Memories


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--max-chars", type=count, metavar="N", help="the most characters of the block (2000)")
    parser.add_argument("--max-tokens", type=count, metavar="N", help="the most tokens of the block")
    parser.add_argument("--tokenizer", metavar="FILE", help="a tokenizer.json to count them with")
    add_access(parser)
    add_common(parser)


@with_memories
def run(memories: Memories, arguments: Namespace) -> bool:
    block = memories.recall(**client_options(arguments, "max_chars max_tokens tokenizer"))
    if arguments.json:
        print_json(documents.recalled(block))
    else:
        # A pipe gets exactly what was measured: a last newline could break a limit.
        print(clean(block.text, multiline=True), end="\n" if block.text and sys.stdout.isatty() else "")
        printing.remark_on_omissions(block)
    return bool(block.included)
