"""Opening many blocks in order to test them, on all cores if there turn out to be many."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

from backtrail_service.matching.matchers import Matcher, Reach
from backtrail_service.store.blocks import StoredBlock, block_text, stored_block
from backtrail_service.store.schema import Connection

# Most searches end within this many blocks and misses, and would only lose by reading ahead.
_OPENED_SINGLY = 96
_MISSED_SINGLY = 16
_BLOCKS_A_TASK = 48
_THREADS = min(os.cpu_count() or 1, 8)

_threads = ThreadPoolExecutor(_THREADS, "scanner")


class BlockRef(NamedTuple):
    id: int
    newest: int
    """The instant of its newest record."""


class Scanned(NamedTuple):
    block: BlockRef
    text: bytes = b""
    reach: Reach | None = None
    """None if nothing in it matches, and then its text is dropped."""


def scanned(db: Connection, blocks: Iterator[BlockRef], matcher: Matcher) -> Iterator[Scanned]:
    """Test the blocks, and yield each in its turn."""
    missed = 0
    for block in islice(blocks, _OPENED_SINGLY):
        result = _test(block, block_text(db, block.id), matcher)
        yield result
        if result.reach is None:
            missed += 1
        if missed == _MISSED_SINGLY:
            break
    tasks: deque[Future[list[Scanned]]] = deque()
    while some := list(islice(blocks, _BLOCKS_A_TASK)):
        stored = [stored_block(db, block.id) for block in some]
        tasks.append(_threads.submit(_test_all, some, stored, matcher))
        if len(tasks) > _THREADS:
            yield from tasks.popleft().result()
    while tasks:
        yield from tasks.popleft().result()


def _test_all(blocks: list[BlockRef], stored: list[StoredBlock], matcher: Matcher) -> list[Scanned]:
    return [_test(block, each.text(), matcher) for block, each in zip(blocks, stored, strict=True)]


def _test(block: BlockRef, text: bytes, matcher: Matcher) -> Scanned:
    reach = matcher.reach(text) if text else None
    return Scanned(block) if reach is None else Scanned(block, text, reach)
