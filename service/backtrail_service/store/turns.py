"""Threads that keep handing the GIL to each other take twice as long as they would one after another."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    """A lock that passes on by itself once its holder has had it too long, so that none can hold up the rest."""

    def __init__(self, longest_s: float) -> None:
        self._longest_s = longest_s
        self._changed = threading.Condition()
        self._turn = 0
        self._ends_at = 0.0

    @contextmanager
    def take(self) -> Iterator[None]:
        with self._changed:
            while (left := self._ends_at - time.monotonic()) > 0:
                self._changed.wait(left)
            self._turn = turn = self._turn + 1
            self._ends_at = time.monotonic() + self._longest_s
        try:
            yield
        finally:
            with self._changed:
                if self._turn == turn:
                    self._ends_at = 0
                    self._changed.notify()
