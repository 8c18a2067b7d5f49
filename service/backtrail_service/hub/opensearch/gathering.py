"""Letting small jobs share their requests to the cluster, which cost far more than what they carry."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_LONGEST_WAIT_S = 0.5
"""A batch that hangs on a lost node must not hold up the next."""


class Gatherer(Generic[Item, Result]):
    """Does items at once if it is idle. Those that come meanwhile are done together afterwards."""

    def __init__(self, work: Callable[[Sequence[Item]], Awaitable[list[Result]]]) -> None:
        self._work = work
        self._waiting: list[tuple[Sequence[Item], asyncio.Future[list[Result]]]] = []
        self._batches: set[asyncio.Task[None]] = set()

    async def __call__(self, items: Sequence[Item]) -> list[Result]:
        """Return a result for each item. A failure is that of the whole batch."""
        results: asyncio.Future[list[Result]] = asyncio.get_running_loop().create_future()
        if not self._waiting:
            batch = asyncio.create_task(self._run(after=set(self._batches)))
            self._batches.add(batch)
            batch.add_done_callback(self._batches.discard)
        self._waiting.append((items, results))
        return await results

    async def aclose(self) -> None:
        for batch in self._batches:
            batch.cancel()
        await asyncio.gather(*self._batches, return_exceptions=True)

    async def _run(self, after: set[asyncio.Task[None]]) -> None:
        if after:
            await asyncio.wait(after, timeout=_LONGEST_WAIT_S)
        jobs = [(items, results) for items, results in self._waiting if not results.cancelled()]
        self._waiting = []
        try:
            done = iter(await self._work([item for items, _ in jobs for item in items]))
        except Exception as error:
            for _, results in jobs:
                if not results.cancelled():
                    results.set_exception(error)
            return
        for items, results in jobs:
            own = [next(done) for _ in items]
            if not results.cancelled():
                results.set_result(own)
