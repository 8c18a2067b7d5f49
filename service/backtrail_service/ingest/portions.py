"""Dividing a source's jobs into portions for workers."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from backtrail_service.ingest.jobs import UNBOUNDED, Job
from backtrail_service.ingest.recency import DAY_MS

PORTION_BYTES = 16 << 20
PORTION_FILES = 2000
_AGES_MS = (DAY_MS, 4 * DAY_MS, 16 * DAY_MS)


def newest_first(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    """Yield portions in order of recency. The newest logs share none with much older ones, which would delay them."""
    latest = max((job.newest for job in jobs if job.newest != UNBOUNDED), default=0)
    ordered = sorted(jobs, key=lambda job: job.newest, reverse=True)
    for _, of_an_age in groupby(ordered, key=lambda job: bisect(_AGES_MS, latest - job.newest)):
        yield from by_size(of_an_age, PORTION_BYTES)


def by_size(jobs: Iterable[Job], portion_bytes: int) -> Iterator[list[Job]]:
    """Yield portions of about this size. A large file is a portion of its own."""
    portion: list[Job] = []
    size = 0
    for job in jobs:
        if job.size >= portion_bytes:
            yield [job]
            continue
        portion.append(job)
        size += job.size
        if size >= portion_bytes or len(portion) >= PORTION_FILES:
            yield portion
            portion = []
            size = 0
    if portion:
        yield portion
