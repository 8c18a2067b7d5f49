"""Waking watchers when the store has changed."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

_BETWEEN_ANNOUNCEMENTS_S = 0.05


class Announcer:
    """Announces at once after a pause, else in rounds: waking every watcher for each write would starve the writes."""

    def __init__(self, last_change: Callable[[], int]) -> None:
        self.change = last_change()
        """The change number that watchers were last told of. Going by it keeps them in step."""
        self._last_change = last_change
        self._announced = asyncio.Event()
        self._announced_at = 0.0

    async def wait_past(self, change: int, seconds: float | None = None) -> None:
        """Wait until a later change is announced, or the time is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.change <= change:
                    await self._announced.wait()

    def note_write(self) -> None:
        loop = asyncio.get_running_loop()
        is_planned = self._announced_at > loop.time()
        if not is_planned and self.change != self._last_change():
            self._announced_at = max(self._announced_at + _BETWEEN_ANNOUNCEMENTS_S, loop.time())
            loop.call_at(self._announced_at, self._announce)

    def _announce(self) -> None:
        self.change = self._last_change()
        self._announced.set()
        self._announced = asyncio.Event()
