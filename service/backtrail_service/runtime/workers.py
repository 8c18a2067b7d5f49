"""Worker processes, for work that would hold the GIL or may have to be killed.

A worker is a fresh interpreter (gRPC does not survive a fork) that reads pickled calls on stdin and
answers on stdout. It exits when stdin closes or its parent changes, so none outlives the daemon.
"""

import asyncio
import contextlib
import os
import pickle
import sys
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, TypeVar

from backtrail_service.errors import ExhaustedError, ServiceError
from backtrail_service.runtime.worker_main import FAILED, HEADER, ITEM

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")

CORES = os.cpu_count() or 1

_IDLE_S = 5
_SLOW_AFTER_S = 0.4
_LOW_PRIORITY_AFTER_S = 2
_EVICTABLE_AFTER_S = 5
_LOWEST_PRIORITY = 19
_PIPE_BUFFER = 1 << 22


class WorkerDiedError(ServiceError):
    status = "UNAVAILABLE"


@dataclass(eq=False)
class _Job:
    worker: asyncio.subprocess.Process
    began: float = field(default_factory=time.monotonic)
    holds_place: bool = True
    has_low_priority: bool = False
    was_evicted: bool = False


class WorkerPool:
    """Up to `size` workers, started on demand. All but `warm` of them exit after `idle_s` without work.

    With `most_slow`, slow jobs hold up no others: up to that many give up their places and run on beside the
    pool, at a low priority. One more ends the one that has run longest.
    """

    def __init__(self, size: int, warm: int = 0, most_slow: int = 0, idle_s: float = _IDLE_S) -> None:
        self.size = size
        self._warm = warm
        self._idle_s = idle_s
        self._most_slow = most_slow
        self._places = asyncio.Semaphore(size)
        self._waiting_for_place = 0
        self._slow_jobs: list[_Job] = []
        self._idle: list[asyncio.subprocess.Process] = []
        self._started: list[asyncio.subprocess.Process] = []
        self._retirement: asyncio.TimerHandle | None = None

    async def stream(
        self,
        work: Callable[Concatenate[Callable[[Item], None], Arguments], None],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> AsyncGenerator[Item, None]:
        """Run `work(emit, ...)` in a worker and yield what it emits.

        `emit` blocks while the caller is behind. Closing the generator early kills the worker.
        """
        job = await self._begin_job()
        worker = job.worker
        assert worker.stdin is not None
        assert worker.stdout is not None
        overseer = asyncio.create_task(self._oversee(job)) if self._most_slow else None
        kind = ITEM
        try:
            worker.stdin.write(pickle.dumps((work, args, kwargs)))
            while kind == ITEM:
                kind, size = HEADER.unpack(await worker.stdout.readexactly(HEADER.size))
                value: Any = pickle.loads(await worker.stdout.readexactly(size))
                if kind == FAILED:
                    raise value
                if kind == ITEM:
                    yield value
        except asyncio.IncompleteReadError:
            if job.was_evicted:
                message = f"over {self._most_slow} slow searches ran at once, and this one had run longest"
                raise ExhaustedError(message, "TOO_MANY_SLOW") from None
            status = await worker.wait()
            raise WorkerDiedError(f"a worker process died (status {status}); try again", "WORKER_DIED") from None
        finally:
            if overseer:
                overseer.cancel()
            self._end_job(job, is_finished=kind != ITEM)

    async def close(self) -> None:
        for worker in self._started:
            _kill(worker)
            await worker.communicate()

    async def _begin_job(self) -> _Job:
        self._waiting_for_place += 1
        try:
            await self._places.acquire()
        finally:
            self._waiting_for_place -= 1
        try:
            return _Job(await self._take())
        except BaseException:
            self._places.release()
            raise

    def _end_job(self, job: _Job, is_finished: bool) -> None:
        if is_finished and not job.has_low_priority:  # only root could raise it again
            self._put_back(job.worker)
        else:
            _kill(job.worker)
        if job.holds_place:
            self._places.release()
        elif not job.was_evicted:
            self._slow_jobs.remove(job)

    async def _oversee(self, job: _Job) -> None:
        """Move a job out of the others' way once it turns out to be slow."""
        while job.holds_place or not job.has_low_priority:
            await asyncio.sleep(_SLOW_AFTER_S)
            if not job.has_low_priority and time.monotonic() - job.began > _LOW_PRIORITY_AFTER_S:
                job.has_low_priority = True
                _lower_priority(job.worker)
            if job.holds_place and self._waiting_for_place and self._make_room_for_slow_job():
                job.holds_place = False
                self._slow_jobs.append(job)
                self._places.release()

    def _make_room_for_slow_job(self) -> bool:
        """Return whether there is room. A job that has only just become slow is not ended for it."""
        if len(self._slow_jobs) < self._most_slow:
            return True
        oldest = min(self._slow_jobs, key=lambda job: job.began)
        if time.monotonic() - oldest.began < _EVICTABLE_AFTER_S:
            return False
        oldest.was_evicted = True
        self._slow_jobs.remove(oldest)
        _kill(oldest.worker)
        return True

    async def _take(self) -> asyncio.subprocess.Process:
        """Return an idle worker, or start one."""
        while self._idle:
            worker = self._idle.pop()
            if worker.returncode is None:
                return worker
        worker = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "backtrail_service.runtime.worker_main", str(os.getpid())),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            limit=_PIPE_BUFFER,
        )
        self._started = [other for other in self._started if other.returncode is None] + [worker]
        return worker

    def _put_back(self, worker: asyncio.subprocess.Process) -> None:
        self._idle.append(worker)
        if self._retirement:
            self._retirement.cancel()
        self._retirement = asyncio.get_running_loop().call_later(self._idle_s, self._retire)

    def _retire(self) -> None:
        """End the idle workers, but for those that are kept warm."""
        while len(self._idle) > self._warm:
            _kill(self._idle.pop(0))


def _lower_priority(worker: asyncio.subprocess.Process) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):  # it has ended
            os.setpriority(os.PRIO_PROCESS, worker.pid, _LOWEST_PRIORITY)


def _kill(worker: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        worker.kill()
