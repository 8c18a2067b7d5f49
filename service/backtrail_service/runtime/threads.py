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
from typing import Any, NamedTuple, TypeVar

Result = TypeVar("Result")


class _Waiting(NamedTuple):
    job: Callable[[], Any]
    done: asyncio.Future[Any]


class _Finished(NamedTuple):
    settle: Callable[[], None]
    """Gives the future its result or its error. Only the event loop may call it."""
    done: asyncio.Future[Any]


class JobThreads:
    """Runs jobs in up to `most` threads. A further one starts when a job has taken longer than `patience_s`."""

    def __init__(self, most: int, patience_s: float, name: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._threads = ThreadPoolExecutor(most, name)
        self._most = most
        self._patience_s = patience_s
        self._waiting: deque[_Waiting] = deque()
        self._finished: deque[_Finished] = deque()
        self._working: set[int] = set()
        """The ids of the threads at work. Only the newest takes further jobs."""
        self._newest_id = 0
        self._last_begun_at = 0.0
        self._reminder: asyncio.TimerHandle | None = None

    def close(self, wait: bool) -> None:
        """Cancel the jobs that have not begun."""
        with suppress(IndexError):  # a thread may take the last one
            while True:
                self._waiting.pop().done.cancel()
        self._threads.shutdown(wait)

    def run(self, job: Callable[[], Result]) -> asyncio.Future[Result]:
        """Queue a job and return its future. Cancelling that drops a job that has not begun."""
        done = self._loop.create_future()
        self._waiting.append(_Waiting(job, done))
        self._start_thread_if_needed()
        return done

    def _start_thread_if_needed(self) -> None:
        is_moving = time.monotonic() - self._last_begun_at < self._patience_s
        is_served = is_moving and self._newest_id in self._working
        if self._waiting and not is_served and len(self._working) < self._most:
            self._newest_id += 1
            self._last_begun_at = time.monotonic()
            self._working.add(self._newest_id)
            self._threads.submit(self._work, self._newest_id)
        if self._working and self._reminder is None:
            self._reminder = self._loop.call_later(self._patience_s, self._report)

    def _work(self, thread_id: int) -> None:
        """Run jobs until none waits, or a newer thread has taken over."""
        with suppress(IndexError):
            while thread_id == self._newest_id:
                job, done = self._waiting.popleft()
                self._last_begun_at = time.monotonic()
                try:
                    if not done.cancelled():
                        self._finished.append(_Finished(partial(done.set_result, job()), done))
                except Exception as error:
                    self._finished.append(_Finished(partial(done.set_exception, error), done))
        with suppress(RuntimeError):  # the loop closed while this was stuck
            self._loop.call_soon_threadsafe(self._report, thread_id)

    def _report(self, ended_id: int = 0) -> None:
        """Settle the futures of the finished jobs, on the event loop."""
        self._working.discard(ended_id)
        if self._reminder:
            self._reminder.cancel()
            self._reminder = None
        while self._finished:
            finished = self._finished.popleft()
            if not finished.done.cancelled():
                finished.settle()
        self._start_thread_if_needed()
