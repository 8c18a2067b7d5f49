"""What there is to read. All of it survives pickling, so that a worker process can be sent it."""

import uuid
from collections.abc import Sequence
from typing import NamedTuple

from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.model import Source
from backtrail_service.sources.stamps import Stamp
from backtrail_service.store.catalogue import ResumePoint

UNBOUNDED = 2**62
"""Stands for the newest instant of a file about which nothing is known."""


class Prefetched(NamedTuple):
    """A small file, or the two ends of a large one, as they were at `stamp`."""

    stamp: Stamp
    head: bytes
    """The first bytes; empty if `tail` is the whole file."""
    tail_offset: int
    tail: bytes
    """From `tail_offset` to the end."""


class Job(NamedTuple):
    """One file to read."""

    path: str
    is_index: bool
    size: int
    """About how many bytes there are to read."""
    resume: ResumePoint | None = None
    """What the store has of the file, if anything."""
    run: str = uuid.uuid4().hex
    """Names this run of the daemon, also to a worker."""
    prefetched: Prefetched | None = None
    stamp: Stamp | None = None
    """When it was listed."""
    newest: int = UNBOUNDED
    """No record that it adds, changes or removes has a later instant."""


class SourceJobs(NamedTuple):
    """The files to read of one source."""

    source: Source
    exclusions: Exclusions
    jobs: Sequence[Job]

    @property
    def size(self) -> int:
        return sum(job.size for job in self.jobs)

    @property
    def newest(self) -> int:
        return max(job.newest for job in self.jobs)
