"""Reading a file afresh without storing it, to compare it with the store."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from backtrail_service.ingest.reading import Job, read_files
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.model import Source
from backtrail_service.store.write.batch import Batch, RecordRow, SessionRow


class Reread(NamedTuple):
    session: SessionRow
    digests: set[tuple[int, int, int]]
    """Each record's key, piece and digest."""


def reread(emit: Callable[[Reread], None], source: Source, path: str, exclusions: Exclusions) -> None:
    rows: dict[str, SessionRow] = {}
    messages: dict[str, dict[int, list[int]]] = defaultdict(dict)

    def take(batch: Batch) -> None:
        for update in (update for file in batch.files for update in file.sessions if not update.is_excluded):
            rows[update.row.slot], digests = update.row, messages[update.row.slot]
            for record in map(RecordRow._make, update.records):
                earlier_pieces = digests.get(record.key, [])[: record.piece]
                digests[record.key] = [*earlier_pieces, record.digest]

    read_files(take, [Job(path, False, 0)], source, exclusions)
    for slot, row in rows.items():
        emit(Reread(row, {(key, *piece) for key, digests in messages[slot].items() for piece in enumerate(digests)}))
