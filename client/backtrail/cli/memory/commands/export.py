"""`backtrail memory export`."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.arguments import Parser
from backtrail.cli.memory.arguments import add_common, allow_all_scopes
from backtrail.cli.memory.changes import counted_memories
from backtrail.cli.memory.running import with_memories
from backtrail.cli.output.documents import pick, print_json
from backtrail.cli.output.terminal import remark
from backtrail.display.text import clean
from backtrail.memory_requests import invalid

if TYPE_CHECKING:
    from backtrail.memory import Memories


def add_arguments(parser: Parser) -> None:
    parser.add_argument("--as", dest="style", choices=("backtrail", "dsh-ltm"), default="backtrail")
    parser.add_argument("--out", metavar="FILE", help="a new file to write, instead of printing")
    allow_all_scopes(parser)
    add_common(parser)


@with_memories
def run(memories: Memories, arguments: Namespace) -> bool:
    data, summary = memories.export(arguments.style)
    if arguments.out is None:
        sys.stdout.buffer.write(data)
    else:
        _write_new_file(arguments.out, data)
        if arguments.json:
            print_json({"path": arguments.out, **pick(summary, "format exported void_left_out shortened")})
        else:
            print(f"Exported {counted_memories(summary.exported)} to {clean(arguments.out)}.")
    if summary.void_left_out:
        remark(f"note: this format has no place for void memories; {summary.void_left_out:,} left out")
    if summary.shortened:
        remark(f"note: this format has no place for the evidence or history of {counted_memories(summary.shortened)}")
    return True


def _write_new_file(path: str, data: bytes) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise invalid(f"{path} exists, and an export never overwrites") from None
    except OSError as error:
        raise invalid(f"cannot write {path}: {error.strerror}") from None
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
    except BaseException:
        os.remove(path)  # half an export would pass for a backup
        raise
