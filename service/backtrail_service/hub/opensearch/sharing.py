"""Letting concurrent callers share a request to the cluster."""

import asyncio
from collections.abc import Awaitable, Callable


class SharedRun:
    """Runs a job for all who call it meanwhile. Each waits for a run that began after its call."""

    def __init__(self, job: Callable[[], Awaitable[None]]) -> None:
        self._job = job
        self._turn = asyncio.Lock()
        self._next: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    async def __call__(self) -> None:
        if self._next is None:
            self._next = asyncio.create_task(self._run())
            self._tasks.add(self._next)
            self._next.add_done_callback(self._forget)
        await asyncio.shield(self._next)

    async def join(self) -> None:
        """Wait for the run that is under way, or else for a new one."""
        running = next((task for task in self._tasks if not task.done()), None)
        await (asyncio.shield(running) if running else self())

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _run(self) -> None:
        async with self._turn:
            self._next = None
            await self._job()

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # its callers may all have left, and asyncio would then log it
