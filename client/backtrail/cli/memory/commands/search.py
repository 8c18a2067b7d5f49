"""`backtrail memory search`."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser
from backtrail.cli.memory import documents, printing
from backtrail.cli.memory.arguments import add_access, add_common, client_options
from backtrail.cli.memory.changes import counted_memories
from backtrail.cli.memory.running import with_memories
from backtrail.cli.output.documents import meaning, pick, print_json
from backtrail.cli.output.notes import print_meaning_note
from backtrail.cli.output.terminal import remark
from backtrail.shared_flags import count

if TYPE_CHECKING:
    from backtrail.memory import Memories


def add_arguments(parser: Parser) -> None:
    parser.add_argument("query", metavar="QUERY", help="words, any of which may match")
    parser.add_argument("--limit", type=count, metavar="N", help="at most N memories (10, and never over 50)")
    parser.flag("--words-only", "rank by words alone, as dsh-ltm does, even if models are installed")
    add_access(parser)
    add_common(parser)


@with_memories
def run(memories: Memories, arguments: Namespace) -> bool:
    found = memories.search(arguments.query, **client_options(arguments, "limit words_only"))
    if arguments.json:
        hits = [{**documents.memory(hit.memory), "score": hit.score} for hit in found.hits]
        print_json({"query": arguments.query, **pick(found, "limit truncated"), **meaning(found), "memories": hits})
    else:
        for hit in found.hits:
            printing.print_memory(hit.memory, f"score {hit.score:.2f}")
        more = ", and more match" if found.truncated else ""
        remark(f"{counted_memories(len(found.hits))}{more}.")
    print_meaning_note(found.meaning, "memories")
    return bool(found.hits)
