"""Reading the store in a worker process: to use another core, or to be able to kill a caller's regex."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable
from contextlib import aclosing
from functools import lru_cache
from typing import TypeVar

from backtrail_service.errors import DeadlineError
from backtrail_service.store.schema import Connection, open_for_reading, snapshot
from backtrail_service.workers import WorkerPool

Result = TypeVar("Result")

REGEX_DEADLINE_S = 30.0
_GRACE_S = 2


async def read_isolated(
    workers: WorkerPool, path: str, query: Callable[[Connection], Result], seconds: float | None = REGEX_DEADLINE_S
) -> Result:
    """`query` must survive pickling."""
    results = workers.stream(_read, path, query, seconds)
    try:
        async with asyncio.timeout(seconds), aclosing(results):
            (result,) = [each async for each in results]
    except TimeoutError:
        hint = "narrow the scope, or rewrite it so that it backtracks less"
        raise DeadlineError(f"the regex was stopped at its deadline; {hint}", "REGEX_DEADLINE") from None
    return result


def _read(
    emit: Callable[[Result], None], path: str, query: Callable[[Connection], Result], seconds: float | None
) -> None:
    # The daemon kills this process at the deadline. The alarm does it if the daemon has died.
    _set_alarm(0 if seconds is None else seconds + _GRACE_S)
    try:
        with snapshot(_connection(path, os.stat(path).st_ino)) as db:
            result = query(db)
    finally:
        _set_alarm(0)
    emit(result)


@lru_cache(1)
def _connection(path: str, inode: int) -> Connection:
    """Kept for the next call, unless a repair has replaced the file."""
    return open_for_reading(path)


def _set_alarm(seconds: float) -> None:
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, seconds)
