"""Getting files read and stored: a little in a thread, much in worker processes."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

from backtrail_service.ingest import portions, recency
from backtrail_service.ingest.bundles import Delivery, read_bundle
from backtrail_service.ingest.jobs import UNBOUNDED, Job, SourceJobs
from backtrail_service.ingest.prefetch import Prefetcher
from backtrail_service.ingest.reading import read_files
from backtrail_service.readers.registry import for_worker
from backtrail_service.runtime.priority import RankedSemaphore
from backtrail_service.runtime.sized_groups import sized_groups
from backtrail_service.runtime.workers import CORES, WorkerDiedError, WorkerPool
from backtrail_service.store.write.batch import Batch

Work = TypeVar("Work")
Output = TypeVar("Output")
Write = Callable[[Batch], Awaitable[None]]

_THREAD_BYTES = 4 << 20  # less than this is read before a worker has started
_THREADS = 4
_SURVEYED_BYTES = 128 << 20
_MOST_WORKERS = 6  # more than the one writer can keep up with
_BUNDLED_BYTES = 2 << 20  # a source with more to read outweighs its own overhead
_WORTH_BUNDLING = 8
_TURN_PATIENCE_S = 10


@dataclass
class _Request:
    """A source's jobs, while they wait for a bundle to take them."""

    work: SourceJobs
    write: Write
    size: int
    bundled: asyncio.Future[bool]
    """Whether a bundle took care of it."""


class Pipeline:
    def __init__(self) -> None:
        self._workers = WorkerPool(min(CORES, _MOST_WORKERS))
        self._threads = ThreadPoolExecutor(_THREADS, "ingest")
        self._prefetcher = Prefetcher()
        self._bytes_in_threads = 0
        self._readings_in_threads = 0
        self._unwritten = RankedSemaphore(self._workers.size + 2)
        """Places for the portions that are in a worker or wait for the store, which bounds the memory in use."""
        self._last_in_line: asyncio.Task[object] | None = None
        self._requests: list[_Request] = []
        self._bundlers: set[asyncio.Task[None]] = set()

    async def close(self) -> None:
        for task in self._bundlers:
            task.cancel()
        await asyncio.gather(*self._bundlers, return_exceptions=True)
        await self._workers.close()
        self._prefetcher.close()
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def run(self, work: SourceJobs, write: Write) -> None:
        """Read the files, the newest of all sources first. Each one's batches are written in order."""
        size = work.size
        if size <= _BUNDLED_BYTES and await self._offer_for_bundling(work, write, size):
            return
        if self._suits_a_thread(size):
            # A fetch takes several turns of the event loop, which would lengthen a backlog.
            is_behind = self._readings_in_threads >= _THREADS
            with self._counted_in_threads(size):
                if not is_behind:
                    work = await self._prefetcher.fetch(work)
                await self._in_thread(read_files, work, write)
        else:
            await self._in_workers(work, write)

    async def survey(self, work: SourceJobs) -> SourceJobs:
        """Return the jobs with closer bounds on their times, if they are enough for their order to matter."""
        time_key = work.source.layout.time_key
        if not time_key or work.size <= _THREAD_BYTES:
            return work
        bounds: dict[str, int] = {}

        async def survey_portion(jobs: list[Job]) -> None:
            async with self._unwritten.place(rank=UNBOUNDED):
                with suppress(WorkerDiedError):  # their mtimes still bound them
                    async with aclosing(self._workers.stream(recency.survey, time_key, jobs)) as results:
                        async for found in results:
                            bounds.update(found)

        surveyed = filter(recency.is_worth_surveying, work.jobs)
        await asyncio.gather(*map(survey_portion, portions.by_size(surveyed, _SURVEYED_BYTES)))
        return work._replace(jobs=[job._replace(newest=bounds.get(job.path, job.newest)) for job in work.jobs])

    async def _in_workers(self, work: SourceJobs, write: Write) -> None:
        deaths: list[WorkerDiedError] = []

        async def read_portion(portion: SourceJobs) -> None:
            async with self._unwritten.place(rank=portion.newest):
                try:
                    await self._in_worker(read_files, portion, write)
                except WorkerDiedError as error:  # a file that kills its worker must not keep out the rest
                    deaths.append(error)

        try:
            async with asyncio.TaskGroup() as group:
                for jobs in portions.newest_first(work.jobs):
                    group.create_task(read_portion(work._replace(jobs=jobs)))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        if deaths:
            raise deaths[0]

    def _suits_a_thread(self, size: int) -> bool:
        return size + self._bytes_in_threads <= _THREAD_BYTES or size < _THREAD_BYTES // 64

    @contextmanager
    def _counted_in_threads(self, size: int) -> Iterator[None]:
        self._bytes_in_threads += size
        self._readings_in_threads += 1
        try:
            yield
        finally:
            self._bytes_in_threads -= size
            self._readings_in_threads -= 1

    def _offer_for_bundling(self, work: SourceJobs, write: Write, size: int) -> asyncio.Future[bool]:
        """Return whether a bundle took the jobs. Sources that ask in one turn of the loop are bundled, if many do."""
        if not self._requests:
            task = asyncio.create_task(self._bundle_requests())
            self._bundlers.add(task)
            task.add_done_callback(self._bundlers.discard)
        request = _Request(work, write, size, asyncio.get_running_loop().create_future())
        self._requests.append(request)
        return request.bundled

    async def _bundle_requests(self) -> None:
        requests = self._requests
        self._requests = []
        if len(requests) >= _WORTH_BUNDLING:
            await asyncio.gather(*map(self._run_bundle, _bundles(requests)))
        for request in requests:
            if not request.bundled.done():
                request.bundled.set_result(False)

    async def _run_bundle(self, requests: Sequence[_Request]) -> None:
        """Read these sources as one job. Nothing is fetched ahead, since so many changes keep the loop busy."""

        async def write_batch(request: _Request, batch: Batch) -> None:
            try:
                if not request.bundled.done():
                    await request.write(batch)
            except Exception as error:
                if not request.bundled.done():
                    request.bundled.set_exception(error)

        async def write(delivery: Delivery) -> None:
            await asyncio.gather(*(write_batch(requests[at], batch) for at, batch in delivery.batches.items()))
            for request in requests[: delivery.finished]:
                if not request.bundled.done():
                    request.bundled.set_result(True)

        sources = [request.work for request in requests]
        size = sum(request.size for request in requests)
        # The unfinished ones are then read alone, and the one that is at fault fails alone.
        with suppress(Exception):
            if self._suits_a_thread(size):
                await self._wait_for_turn()
                with self._counted_in_threads(size):
                    await self._in_thread(read_bundle, sources, write)
            else:
                async with self._unwritten.place(rank=sources[0].newest):
                    await self._in_worker(read_bundle, sources, write)

    async def _wait_for_turn(self) -> None:
        """Let the bundle before this one end, unless it is stuck. Side by side, they would fight for the GIL."""
        before = self._last_in_line
        self._last_in_line = asyncio.current_task()
        if before:
            await asyncio.wait([before], timeout=_TURN_PATIENCE_S)

    async def _in_thread(
        self,
        read: Callable[[Callable[[Output], None], Work], None],
        work: Work,
        write: Callable[[Output], Awaitable[None]],
    ) -> None:
        loop = asyncio.get_running_loop()
        abandoned = threading.Event()

        async def write_batch(batch: Output) -> None:
            await write(batch)

        def emit(batch: Output) -> None:
            if abandoned.is_set():
                raise CancelledError
            asyncio.run_coroutine_threadsafe(write_batch(batch), loop).result()

        try:
            await loop.run_in_executor(self._threads, read, emit, work)
        finally:
            abandoned.set()

    async def _in_worker(
        self,
        read: Callable[[Callable[[Output], None], Work], None],
        work: Work,
        write: Callable[[Output], Awaitable[None]],
    ) -> None:
        # A batch is written while the next is read. The worker is free again before the last is written.
        writing: asyncio.Future[None] | None = None
        try:
            async with aclosing(self._workers.stream(for_worker(read), work)) as batches:
                async for batch in batches:
                    if writing:
                        await writing
                    writing = asyncio.ensure_future(write(batch))
        finally:
            if writing:
                await writing


def _bundles(requests: Sequence[_Request]) -> Iterator[list[_Request]]:
    newest_first = sorted(requests, key=lambda each: each.work.newest, reverse=True)
    return sized_groups(newest_first, lambda each: each.size, portions.PORTION_BYTES, portions.PORTION_FILES)
