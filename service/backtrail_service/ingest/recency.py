"""Bounding the times of a log's records before it is read.

The newest logs are read first, and a question about recent records need not wait for the others.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime

import stringzilla

from backtrail_service.ingest.jobs import UNBOUNDED, Job
from backtrail_service.sources.opening import open_source_unbuffered
from backtrail_service.sources.stamps import Stamp

DAY_MS = 24 * 3600 * 1000

_WIDEST_ZONE_MS = 14 * 3600 * 1000
_CHUNK_BYTES = 1 << 18
_LONGEST_FIELD = 100
_UTC_TIME = re.compile(rb': ?"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)[.\d]*Z"')


def bound_by_mtime(path: str, stamp: Stamp, before: Stamp | None) -> int:
    """Return an instant that no record of this file is newer than, whether it is stored already or not."""
    if ".jsonl" not in path:  # a database or a document may take its messages from other files
        return UNBOUNDED
    mtime_ns = max(stamp.mtime_ns, before.mtime_ns) if before else stamp.mtime_ns
    return mtime_ns // 1_000_000 + _WIDEST_ZONE_MS  # a local time without a zone may be taken for UTC


def is_worth_surveying(job: Job) -> bool:
    return job.resume is None and job.newest != UNBOUNDED and job.path.endswith(".jsonl")


def survey(emit: Callable[[dict[str, int]], None], time_key: str, jobs: Sequence[Job]) -> None:
    """Emit closer bounds, by path, from the times that the logs hold. This runs in a worker.

    Logs that were copied or restored have mtimes that say nothing. Finding their times is fifty times as fast as
    reading them.
    """
    bounds = {}
    for job in jobs:
        # Its mtime still bounds a log that has an odd time, and its reading will report one that cannot be opened.
        with suppress(OSError, ValueError):
            bounds[job.path] = _bound_by_content(job.path, f'"{time_key}"'.encode())
    emit(bounds)


def _bound_by_content(path: str, marker: bytes) -> int:
    modified = os.stat(path).st_mtime_ns // 1_000_000
    latest = b""
    for chunk in _chunks_from_the_end(path):
        latest = max([latest, *_times_after(marker, chunk)])
        if latest and _end_of_second(latest) > modified - DAY_MS:  # as usual: the rest cannot make it much closer
            return max(_end_of_second(latest), modified + 1000)
    return _end_of_second(latest)


def _chunks_from_the_end(path: str) -> Iterator[bytes]:
    """Yield a file's parts. Each runs on into the one after it, by enough to hold a field."""
    with open_source_unbuffered(path) as file:
        size = file.seek(0, os.SEEK_END)
        for start in reversed(range(0, size, _CHUNK_BYTES)):
            file.seek(start)
            yield file.read(_CHUNK_BYTES + _LONGEST_FIELD) or b""


def _times_after(marker: bytes, chunk: bytes) -> Iterator[bytes]:
    """Yield the time after each marker, to the second. Raise ValueError at one that is not written in UTC."""
    text = stringzilla.Str(chunk)
    position = text.find(marker)
    while 0 <= position < _CHUNK_BYTES:
        position += len(marker)
        time = _UTC_TIME.match(chunk, position)
        if time is None:
            raise ValueError("a time in another form")
        yield time[1]
        position = text.find(marker, position)


def _end_of_second(time: bytes) -> int:
    return int(datetime.fromisoformat(f"{time.decode()}Z").timestamp() + 1) * 1000
