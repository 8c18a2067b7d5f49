"""Reading a file afresh without storing it, to compare it with the store."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from backtrail_service.ingest.jobs import Job, SourceJobs
from backtrail_service.ingest.reading import read_files
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.model import Source
from backtrail_service.store.write.batch import Batch, RecordRow, SessionRow


class Reread(NamedTuple):
    session: SessionRow
    digests: set[tuple[int, int, int]]
    """Each record's key, piece and digest."""


def reread(emit: Callable[[Reread], None], source: Source, path: str, exclusions: Exclusions) -> None:
    """Emit each session of the file with the digests of its records."""
    rows: dict[str, SessionRow] = {}
    digests_by_slot: dict[str, dict[int, list[int]]] = defaultdict(dict)

    def take(batch: Batch) -> None:
        updates = (update for file in batch.files for update in file.sessions if not update.is_excluded)
        for update in updates:
            rows[update.row.slot] = update.row
            digests_by_key = digests_by_slot[update.row.slot]
            for record in map(RecordRow._make, update.records):
                earlier_pieces = digests_by_key.get(record.key, [])[: record.piece]
                digests_by_key[record.key] = [*earlier_pieces, record.digest]

    read_files(take, SourceJobs(source, exclusions, [Job(path, is_index=False, size=0)]))
    for slot, row in rows.items():
        found: set[tuple[int, int, int]] = set()
        for key, digests in digests_by_slot[slot].items():
            found.update((key, piece, digest) for piece, digest in enumerate(digests))
        emit(Reread(row, found))
