"""Worker processes, for work that would hold the GIL or may have to be killed.

A worker is a fresh interpreter (gRPC does not survive a fork) that reads pickled calls on stdin and
answers on stdout. It exits when stdin closes or its parent changes, so none outlives the daemon.
"""

import asyncio
import contextlib
import os
import pickle
import sys
from collections.abc import AsyncGenerator, Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from backtrail_service.errors import ServiceError
from backtrail_service.worker_main import FAILED, HEADER, ITEM

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")

CORES = os.cpu_count() or 1

_IDLE_S = 5
_PIPE_BUFFER = 1 << 22


class WorkerDiedError(ServiceError):
    status = "UNAVAILABLE"


class WorkerPool:
    """Up to `size` workers, started on demand. All but `warm` of them exit when idle."""

    def __init__(self, size: int, warm: int = 0) -> None:
        self.size = size
        self._warm = warm
        self._places = asyncio.Semaphore(size)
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
        async with self._places:
            worker = await self._take()
            assert worker.stdin is not None
            assert worker.stdout is not None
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
                status = await worker.wait()
                raise WorkerDiedError(f"a worker process died (status {status}); try again", "WORKER_DIED") from None
            finally:
                if kind == ITEM:
                    _kill(worker)
                else:
                    self._put_back(worker)

    async def close(self) -> None:
        for worker in self._started:
            _kill(worker)
            await worker.communicate()

    async def _take(self) -> asyncio.subprocess.Process:
        while self._idle:
            if (worker := self._idle.pop()).returncode is None:
                return worker
        worker = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "backtrail_service.worker_main", str(os.getpid())),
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
        self._retirement = asyncio.get_running_loop().call_later(_IDLE_S, self._retire)

    def _retire(self) -> None:
        while len(self._idle) > self._warm:
            _kill(self._idle.pop(0))


def _kill(worker: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        worker.kill()
