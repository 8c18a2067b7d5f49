"""How much machines may push, and how much of that a hub holds in memory at once."""

import asyncio
import math
import random
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from backtrail_service.errors import ExhaustedError

LARGEST_REQUEST = 32 << 20
SMALL_REQUEST = 64 << 10
"""Up to this size, a request need not be announced."""
_BURST_S = 10
"""A machine that was idle may send this many seconds' worth at once."""
_LEAST_COST = 4096
"""What a request counts as, however small it is."""


class _Bucket(NamedTuple):
    allowance: float
    """In bytes. It is negative after a request that was larger than what was left."""
    at: float


class RateLimit:
    """A token bucket of bytes for each machine."""

    def __init__(self, bytes_per_s: float) -> None:
        self._rate = bytes_per_s
        self._buckets: dict[str, _Bucket] = {}

    def take(self, machine: str, size: int) -> None:
        """Count a request, or refuse it. Any size passes while something is left, so none is refused for ever."""
        now = time.monotonic()
        full = self._rate * _BURST_S
        bucket = self._buckets.get(machine, _Bucket(full, now))
        allowance = min(full, bucket.allowance + (now - bucket.at) * self._rate)
        if allowance <= 0:
            cause = f"{machine} has pushed more than the hub's limit of {self._rate / 2**20:g} MiB a second"
            raise _try_later(cause, seconds=1 - allowance / self._rate)
        self._buckets[machine] = _Bucket(allowance - max(size, _LEAST_COST), now)


class Turns:
    """Lets requests in by the order of their coming, up to so many bytes at once, or one that is larger."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.taken = 0
        self._queue: deque[tuple[int, asyncio.Event]] = deque()

    def is_free_for(self, size: int) -> bool:
        return not self._queue and self._fits(size)

    @asynccontextmanager
    async def turn(self, size: int, patience_s: float | None = None) -> AsyncIterator[None]:
        has_turn = asyncio.Event()
        self._queue.append((size, has_turn))
        try:
            self._admit()
            try:
                await asyncio.wait_for(has_turn.wait(), patience_s)
            except TimeoutError:
                raise busy() from None
            yield
        finally:
            if has_turn.is_set():
                self.taken -= size
            else:
                self._queue.remove((size, has_turn))
            self._admit()

    def _fits(self, size: int) -> bool:
        return not self.taken or self.taken + size <= self._most

    def _admit(self) -> None:
        while self._queue:
            size, has_turn = self._queue[0]
            if not self._fits(size):
                return
            self._queue.popleft()
            self.taken += size
            has_turn.set()


def busy() -> ExhaustedError:
    return _try_later("the hub is busy with other machines' pushes", seconds=random.uniform(2, 10))


def _try_later(cause: str, seconds: float) -> ExhaustedError:
    details = {"retry_after_ms": str(math.ceil(seconds * 1000))}
    return ExhaustedError(f"{cause}; try again in {math.ceil(seconds)} s", "RATE_LIMITED", details)
