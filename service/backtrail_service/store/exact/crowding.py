"""Telling when literal searches should leave the daemon's one interpreter for worker processes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_PAGES_IN_DAEMON = 2
_QUEUED_BEFORE_WORKERS = 64
"""A shorter burst is over before a worker has started."""
_BURST_ENDS_AFTER_S = 1


class Crowding:
    """Counts the pages that are being searched. Only the event loop uses it."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._under_way = 0
        self._queued_in_burst = 0
        self._last_queued_at = 0.0

    @contextmanager
    def page(self) -> Iterator[bool]:
        """Count a page while it is searched. Yield whether it would have to queue, as many before it did."""
        is_crowded = self._under_way >= _PAGES_IN_DAEMON and self._note_queued() > _QUEUED_BEFORE_WORKERS
        self._under_way += 1
        try:
            yield is_crowded
        finally:
            self._under_way -= 1

    def _note_queued(self) -> int:
        """Count a page that finds others ahead of it. Return how many of this burst did."""
        now = self._clock()
        if now - self._last_queued_at > _BURST_ENDS_AFTER_S:
            self._queued_in_burst = 0
        self._last_queued_at = now
        self._queued_in_burst += 1
        return self._queued_in_burst
