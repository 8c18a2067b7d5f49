"""Threads that list sources.

A fresh call lists dozens at once. One thread does them in a row and reports once, since waking the event loop
for each takes as long as the listing. More threads join in only when that one is slow or stuck.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

Result = TypeVar("Result")

_THREADS = 4
_PATIENCE_S = 0.1


class Listers:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._threads = ThreadPoolExecutor(_THREADS, "lister")
        self._waiting: deque[tuple[Callable[[], Any], asyncio.Future[Any]]] = deque()
        self._finished: deque[tuple[Callable[[], None], asyncio.Future[Any]]] = deque()
        self._unreported = 0
        self._is_starting = False
        self._reminder: asyncio.TimerHandle | None = None

    def close(self) -> None:
        self._waiting.clear()
        self._threads.shutdown(wait=False, cancel_futures=True)

    def run(self, listing: Callable[[], Result]) -> asyncio.Future[Result]:
        done = self._loop.create_future()
        self._waiting.append((listing, done))
        self._unreported += 1
        if not self._is_starting:
            self._is_starting = True
            self._loop.call_soon(self._start)
        return done

    def _start(self) -> None:
        self._is_starting = False
        if self._waiting:
            self._loop.run_in_executor(self._threads, self._work).add_done_callback(lambda _: self._report())
        if self._reminder is None and self._unreported:
            self._reminder = self._loop.call_later(_PATIENCE_S, self._remind)

    def _remind(self) -> None:
        self._reminder = None
        self._report()
        self._start()

    def _work(self) -> None:
        with suppress(IndexError):
            while True:
                listing, done = self._waiting.popleft()
                try:
                    self._finished.append((partial(done.set_result, listing()), done))
                except Exception as error:
                    self._finished.append((partial(done.set_exception, error), done))

    def _report(self) -> None:
        while self._finished:
            settle, done = self._finished.popleft()
            self._unreported -= 1
            if not done.cancelled():
                settle()
        if self._reminder and not self._unreported:
            self._reminder.cancel()
            self._reminder = None
