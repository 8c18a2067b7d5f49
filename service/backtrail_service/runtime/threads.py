"""Threads for many short jobs.

Threads that keep handing the GIL to each other, and to the event loop after each job, take several times as long
as the jobs do. So one thread runs whatever waits and reports once. When a job is slow or stuck, another thread
takes over the rest, so that none can hold them up.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

Result = TypeVar("Result")


class JobThreads:
    def __init__(self, most: int, patience_s: float, name: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._threads = ThreadPoolExecutor(most, name)
        self._most = most
        self._patience_s = patience_s
        self._waiting: deque[tuple[Callable[[], Any], asyncio.Future[Any]]] = deque()
        self._finished: deque[tuple[Callable[[], None], asyncio.Future[Any]]] = deque()
        self._working: set[int] = set()
        self._newest = 0
        self._last_begun_at = 0.0
        self._reminder: asyncio.TimerHandle | None = None

    def close(self, wait: bool) -> None:
        with suppress(IndexError):
            while True:
                self._waiting.pop()[1].cancel()
        self._threads.shutdown(wait)

    def run(self, job: Callable[[], Result]) -> asyncio.Future[Result]:
        """Cancelling it drops a job that has not begun."""
        done = self._loop.create_future()
        self._waiting.append((job, done))
        self._staff()
        return done

    def _staff(self) -> None:
        is_served = self._newest in self._working and time.monotonic() - self._last_begun_at < self._patience_s
        if self._waiting and not is_served and len(self._working) < self._most:
            self._newest, self._last_begun_at = self._newest + 1, time.monotonic()
            self._working.add(self._newest)
            self._threads.submit(self._work, self._newest)
        if self._working and self._reminder is None:
            self._reminder = self._loop.call_later(self._patience_s, self._report)

    def _work(self, number: int) -> None:
        with suppress(IndexError):
            while number == self._newest:
                job, done = self._waiting.popleft()
                self._last_begun_at = time.monotonic()
                try:
                    if not done.cancelled():
                        self._finished.append((partial(done.set_result, job()), done))
                except Exception as error:
                    self._finished.append((partial(done.set_exception, error), done))
        with suppress(RuntimeError):  # the loop closed while this was stuck
            self._loop.call_soon_threadsafe(self._report, number)

    def _report(self, ended: int = 0) -> None:
        self._working.discard(ended)
        if self._reminder:
            self._reminder.cancel()
            self._reminder = None
        while self._finished:
            settle, done = self._finished.popleft()
            if not done.cancelled():
                settle()
        self._staff()
