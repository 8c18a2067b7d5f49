"""Long work in a thread: telling its caller how far it is, and ending it when the caller leaves."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from backtrail_service.index import OnProgress

Result = TypeVar("Result")

_REPORT_EVERY_S = 0.2


class _AbandonedError(Exception):
    """Ends work that nobody waits for."""


class Progress:
    """How many bytes of work are done."""

    def __init__(self, on_progress: OnProgress) -> None:
        self.done = 0
        self.total = 0
        self.is_abandoned = False
        self._on_progress = on_progress

    def advance(self, size: int) -> None:
        """Count bytes as done. Raises an error if the work should end."""
        if self.is_abandoned:
            raise _AbandonedError
        self.done += size

    async def report(self) -> None:
        await self._on_progress(min(self.done, self.total), self.total)

    async def run(self, work: Callable[[], Result]) -> Result:
        """Run work in a thread, and report meanwhile."""
        return await self.follow(asyncio.ensure_future(asyncio.to_thread(work)))

    async def follow(self, running: asyncio.Future[Result]) -> Result:
        """Report until a task ends. If the caller leaves, the task is told through `advance`, and waited for."""
        try:
            while not running.done():
                await self.report()
                await asyncio.wait([running], timeout=_REPORT_EVERY_S)
        except BaseException:
            self.is_abandoned = True
            with suppress(Exception):
                await running
            raise
        return running.result()
