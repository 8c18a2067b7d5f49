"""Opening many blocks in order to test them, on all cores if there turn out to be many."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import Any, TypeVar

from backtrail_service.store.blocks import block_text, decompress
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import listed

Verdict = TypeVar("Verdict")

_OPENED_SINGLY, _MISSED_SINGLY = 96, 16
"""Most searches end within these, and would only lose by reading ahead."""
_BLOCKS_A_TASK = 48
_THREADS = min(os.cpu_count() or 1, 8)

_threads = ThreadPoolExecutor(_THREADS, "sifter")


def sifted(
    db: Connection, blocks: Iterator[tuple[int, int]], test: Callable[[bytes], Verdict | None]
) -> Iterator[tuple[int, int, bytes, Verdict | None]]:
    """Each pair of `blocks`, which starts with a block's number, with its text and verdict if it passed."""
    missed = 0
    for block, label in islice(blocks, _OPENED_SINGLY):
        text = block_text(db, block)
        verdict = test(text) if text else None
        yield block, label, text, verdict
        missed += verdict is None
        if missed == _MISSED_SINGLY:
            break
    tasks: deque[tuple[list[tuple[int, int]], Future[dict[int, tuple[bytes, Verdict]]]]] = deque()
    while True:
        while len(tasks) <= _THREADS and (some := list(islice(blocks, _BLOCKS_A_TASK))):
            rows = db.execute(f"SELECT id, data FROM block_data WHERE id IN {listed(n for n, _ in some)}").fetchall()
            tasks.append((some, _threads.submit(_passing, rows, test)))
        if not tasks:
            return
        some, task = tasks.popleft()
        passed = task.result()
        for block, label in some:
            text, verdict = passed.get(block, (b"", None))
            yield block, label, text, verdict


def _passing(rows: list[Any], test: Callable[[bytes], Verdict | None]) -> dict[int, tuple[bytes, Verdict]]:
    passed = {}
    for block, data in rows:
        if (verdict := test(text := decompress(data))) is not None:
            passed[block] = text, verdict
    return passed
