"""Reading many small sources as one job, so that each does not pay for a thread's turn and a commit of its own."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from backtrail_service.ingest.reading import Job
from backtrail_service.store.write.batch import Batch

Read = Callable[[Callable[[Batch], None], Sequence[Job]], None]
"""It must survive pickling."""

_DELIVERY_BYTES = 4 << 20
_DELIVERY_BATCHES = 500


class Reading(NamedTuple):
    """The changed files of one source."""

    read: Read
    jobs: Sequence[Job]


class Delivery(NamedTuple):
    batches: dict[int, Batch]
    """By the position of their reading in the bundle. They may be written in any order."""
    finished: int
    """How many of the bundle's readings have no further batch."""


def read_bundle(emit: Callable[[Delivery], None], readings: Sequence[Reading]) -> None:
    """Run the readings in order, and hand on their batches a few hundred at a time."""
    batches: dict[int, Batch] = {}
    position = 0
    size = 0

    def deliver() -> None:
        nonlocal batches, size
        emit(Delivery(batches, finished=position))
        batches = {}
        size = 0

    def collect(batch: Batch) -> None:
        nonlocal size
        if position in batches:
            deliver()
        batches[position] = batch
        size += batch.log_bytes

    for reading in readings:
        reading.read(collect, reading.jobs)
        position += 1
        if position == len(readings) or size >= _DELIVERY_BYTES or len(batches) >= _DELIVERY_BATCHES:
            deliver()
