"""Saying what a memory command changed."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING

from backtrail.cli.memory import documents, printing
from backtrail.cli.output.documents import print_json
from backtrail.display.text import counted

if TYPE_CHECKING:
    from backtrail.v1.memory_pb2 import Memory, UpdateMemoryResponse, WriteMemoryResponse


def counted_memories(number: int) -> str:
    return counted(number, "memory", "memories")


def report_change(memory: Memory, arguments: Namespace, verb: str) -> bool:
    if arguments.json:
        print_json(documents.memory(memory))
    else:
        _print_change(memory, verb)
    return True


def _print_change(memory: Memory, verb: str) -> None:
    print(f"{verb} memory {memory.id}, now at revision {memory.revision}.")


def print_stored(response: WriteMemoryResponse | UpdateMemoryResponse, verb: str) -> None:
    _print_change(response.memory, verb)
    if response.HasField("budget"):
        print(printing.budget_line(response.budget))
