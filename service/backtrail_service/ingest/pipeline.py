"""Getting files read and stored: a little in a thread, much in worker processes."""

import asyncio
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import aclosing

from backtrail_service.ingest.reading import Job
from backtrail_service.store.batch import Batch
from backtrail_service.workers import CORES, WorkerDiedError, WorkerPool

Read = Callable[[Callable[[Batch], None], Sequence[Job]], None]
"""It must survive pickling."""
Write = Callable[[Batch], Awaitable[None]]

_THREAD_BYTES = 4 << 20  # less than this is read before a worker has started
_JOB_BYTES = 16 << 20
_JOB_FILES = 2000
_MOST_WORKERS = 6  # more than the one writer can keep up with


class Pipeline:
    def __init__(self) -> None:
        self._workers = WorkerPool(min(CORES, _MOST_WORKERS))
        self._threads = ThreadPoolExecutor(4, "ingest")
        self._bytes_in_threads = 0
        self._unwritten = asyncio.Semaphore(self._workers.size + 2)

    async def close(self) -> None:
        await self._workers.close()
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def run(self, read: Read, jobs: Sequence[Job], write: Write) -> None:
        """Read the files in about the order given. Each one's batches are written in order."""
        size = sum(job.size for job in jobs)
        if size + self._bytes_in_threads <= _THREAD_BYTES or size < _THREAD_BYTES // 64:
            self._bytes_in_threads += size
            try:
                await self._in_thread(read, jobs, write)
            finally:
                self._bytes_in_threads -= size
            return
        pending, deaths = deque(_groups(jobs)), []

        async def consume() -> None:
            while pending:
                async with self._unwritten:
                    try:
                        if pending:
                            await self._in_worker(read, pending.popleft(), write)
                    except WorkerDiedError as error:  # a file that kills its worker must not keep out the rest
                        deaths.append(error)

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(self._workers.size + 2):
                    group.create_task(consume())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        if deaths:
            raise deaths[0]

    async def _in_thread(self, read: Read, jobs: Sequence[Job], write: Write) -> None:
        loop, abandoned = asyncio.get_running_loop(), threading.Event()

        async def write_batch(batch: Batch) -> None:
            await write(batch)

        def emit(batch: Batch) -> None:
            if abandoned.is_set():
                raise CancelledError
            asyncio.run_coroutine_threadsafe(write_batch(batch), loop).result()

        try:
            await loop.run_in_executor(self._threads, read, emit, jobs)
        finally:
            abandoned.set()

    async def _in_worker(self, read: Read, jobs: Sequence[Job], write: Write) -> None:
        # A batch is written while the next is read. The worker is free again before the last is written.
        writing: asyncio.Future[None] | None = None
        try:
            async with aclosing(self._workers.stream(read, jobs)) as batches:
                async for batch in batches:
                    if writing:
                        await writing
                    writing = asyncio.ensure_future(write(batch))
        finally:
            if writing:
                await writing


def _groups(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    group: list[Job] = []
    size = 0
    for job in jobs:
        if job.size >= _JOB_BYTES:
            yield [job]
            continue
        group.append(job)
        size += job.size
        if size >= _JOB_BYTES or len(group) >= _JOB_FILES:
            yield group
            group, size = [], 0
    if group:
        yield group
