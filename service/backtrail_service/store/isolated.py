"""Reading the store in a worker process: to use another core, or to be able to kill a caller's regex."""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, aclosing, closing, nullcontext
from functools import lru_cache
from typing import TypeVar

from backtrail_service.runtime.deadlines import dying_after, regex_stopped
from backtrail_service.runtime.workers import WorkerPool
from backtrail_service.store.schema import Connection, open_for_reading, snapshot
from backtrail_service.store.store import Store

Result = TypeVar("Result")

REGEX_DEADLINE_S = 30.0
_GIVE_WAY_AFTER_S = 0.5


async def read_isolated(
    workers: WorkerPool, store: Store, query: Callable[[Connection], Result], seconds: float | None
) -> Result:
    """Run a query in a worker, for at most `seconds`. The query must survive pickling.

    A slow one gives way to an erasure, and begins again after it: its snapshot would keep erased text in the WAL.
    """
    try:
        async with asyncio.timeout(seconds):
            while True:
                reading = asyncio.create_task(_read_in_worker(workers, store.path, query, seconds))
                try:
                    if await _ends_before_erasure(reading, store):
                        return reading.result()
                finally:
                    reading.cancel()
                await asyncio.wait(store.erasures)
    except TimeoutError:
        if store.erasures:
            raise regex_stopped("it had to wait for a purge, so try again") from None
        raise regex_stopped() from None


async def _ends_before_erasure(reading: asyncio.Task[Result], store: Store) -> bool:
    """Wait until the reading ends, or is in the way of an erasure. Return whether it ended."""
    while True:
        await asyncio.wait([reading], timeout=_GIVE_WAY_AFTER_S)
        if reading.done() or store.erasures:
            return reading.done()


async def _read_in_worker(
    workers: WorkerPool, path: str, query: Callable[[Connection], Result], seconds: float | None
) -> Result:
    async with aclosing(workers.stream(_read, path, query, seconds)) as results:
        (result,) = [each async for each in results]
    return result


def _read(
    emit: Callable[[Result], None], path: str, query: Callable[[Connection], Result], seconds: float | None
) -> None:
    with dying_after(seconds), _connection(path) as connection, snapshot(connection) as db:
        result = query(db)
    emit(result)


def _connection(path: str) -> AbstractContextManager[Connection]:
    if sys.platform == "win32":  # where a repair could not replace a file that an idle worker holds open
        return closing(open_for_reading(path))
    return nullcontext(_kept_connection(path, os.stat(path).st_ino))


@lru_cache(1)
def _kept_connection(path: str, inode: int) -> Connection:
    """Open the store. The connection is kept for the next call, unless a repair has replaced the file."""
    return open_for_reading(path)
