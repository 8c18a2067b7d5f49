"""Reading many small sources as one job, so that each does not pay for a thread's turn and a commit of its own."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from backtrail_service.ingest.jobs import SourceJobs
from backtrail_service.ingest.reading import read_files
from backtrail_service.store.write.batch import Batch

_DELIVERY_BYTES = 4 << 20
_DELIVERY_BATCHES = 500


class Delivery(NamedTuple):
    batches: dict[int, Batch]
    """By the position of their source in the bundle. They may be written in any order."""
    finished: int
    """How many of the bundle's sources have no further batch."""


def read_bundle(emit: Callable[[Delivery], None], sources: Sequence[SourceJobs]) -> None:
    """Read the sources in order, and hand on their batches a few hundred at a time."""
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

    for work in sources:
        read_files(collect, work)
        position += 1
        if position == len(sources) or size >= _DELIVERY_BYTES or len(batches) >= _DELIVERY_BATCHES:
            deliver()
