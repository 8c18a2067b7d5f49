"""Taking turns by rank."""

import asyncio
import heapq
import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class RankedSemaphore:
    """A semaphore that gives a free place to the waiter of highest rank. Equals come in the order that they asked."""

    def __init__(self, places: int) -> None:
        self._free = places
        self._waiters: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()

    @asynccontextmanager
    async def place(self, rank: int) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiters, (-rank, next(self._arrivals), turn))
        self._admit()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():  # a waiter can be cancelled after it was given the place
                self._free += 1
                self._admit()

    def _admit(self) -> None:
        while self._free and self._waiters:
            _, _, turn = heapq.heappop(self._waiters)
            if not turn.cancelled():
                self._free -= 1
                turn.set_result(None)
