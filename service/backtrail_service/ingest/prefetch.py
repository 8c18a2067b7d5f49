"""Fetching the bytes of the live path with aiofiles: appended tails and small files, concurrently across sources.

The bytes go with the job to the same readers that would otherwise open the file. The files of all sources wait for
the disk side by side, and none takes a parsing thread meanwhile. Whatever is not fetched here, for any reason, is
read from the disk by the job itself, which also reports the errors.
"""

import asyncio
import io
import os
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO, cast

from aiofiles.threadpool.binary import AsyncFileIO

from backtrail_service.ingest.checkpoint import ALWAYS_CHECKED_BYTES, EDGE_BYTES, Checkpoint
from backtrail_service.ingest.jobs import Job, Prefetched, SourceJobs
from backtrail_service.readers.choice import format_of
from backtrail_service.readers.log import Log
from backtrail_service.sources.model import Source
from backtrail_service.sources.opening import open_source_unbuffered
from backtrail_service.sources.stamps import Stamp, seconds_until_distinct, stamp_of

_TEXT_FORMATS = ("jsonl", "json", "markdown")
_LARGEST_FETCH = 2 << 20
# Each file takes several turns of the event loop, which thousands cannot afford, and each is open meanwhile.
_MOST_FILES_AT_ONCE = 32
_THREADS = 4


class Prefetcher:
    """Shared by all sources, each of which fetches in a task of its own."""

    def __init__(self) -> None:
        # Not the loop's own threads, which a disk that does not answer would use up.
        self._threads = ThreadPoolExecutor(_THREADS, "prefetch")
        self._files_under_way = 0

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def fetch(self, work: SourceJobs) -> SourceJobs:
        """Return the same jobs with their bytes, or without them if too many files are being fetched."""
        count = len(work.jobs)
        if self._files_under_way + count > _MOST_FILES_AT_ONCE:
            return work
        self._files_under_way += count
        try:
            jobs = await asyncio.gather(*(self._fetch_job(job, work.source) for job in work.jobs))
        finally:
            self._files_under_way -= count
        return work._replace(jobs=jobs)

    async def _fetch_job(self, job: Job, source: Source) -> Job:
        if job.size > _LARGEST_FETCH or format_of(Log(job.path, source)) not in _TEXT_FORMATS:
            return job
        try:
            return job._replace(prefetched=await self._read(job))
        except OSError:
            return job

    async def _read(self, job: Job) -> Prefetched | None:
        loop = asyncio.get_running_loop()
        stamp, opened = await loop.run_in_executor(self._threads, _stamp_and_open, job.path)
        # Not `aiofiles.open`, which on Windows would keep the file from its agent between the reads.
        file = AsyncFileIO(cast(BinaryIO, opened), loop, self._threads)
        try:
            if pause_s := seconds_until_distinct(stamp):
                await asyncio.sleep(pause_s)
            tail_offset = _first_byte_needed(job, stamp)
            tail_size = stamp.size - tail_offset
            if tail_size > _LARGEST_FETCH:
                return None
            head = b""
            if tail_offset:
                head = await file.read(EDGE_BYTES)
                await file.seek(tail_offset)
            tail = await file.read(tail_size)
        finally:
            await file.close()
        if len(tail) != tail_size:  # it was cut meanwhile
            return None
        return Prefetched(stamp=stamp, head=head, tail_offset=tail_offset, tail=tail)


def _stamp_and_open(path: str) -> tuple[Stamp, io.RawIOBase]:
    """Take a file's stamp in the thread that opens it, which saves a turn of the event loop."""
    return stamp_of(os.stat(path)), open_source_unbuffered(path)


def _first_byte_needed(job: Job, stamp: Stamp) -> int:
    if stamp.size <= ALWAYS_CHECKED_BYTES or job.resume is None or not job.resume.checkpoint:
        return 0
    return Checkpoint.load(job.resume.checkpoint).first_byte_needed(stamp, job.run)
