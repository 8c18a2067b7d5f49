"""The records that one search is about: listing them without their text, and then reading a few at a time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from backtrail_service.hub.opensearch import documents, ids
from backtrail_service.hub.opensearch.connection import Json
from backtrail_service.hub.opensearch.heads import Head
from backtrail_service.hub.opensearch.queries import Selection
from backtrail_service.hub.opensearch.reader import Reader
from backtrail_service.hub.opensearch.search.fields import TEXT_BYTES
from backtrail_service.records import StoredRecord
from backtrail_service.results import RecordId
from backtrail_service.runtime.sized_groups import sized_groups

NEWEST_FIRST = [{"instant": "desc"}, "session", {"place": "desc"}, "piece", "key", TEXT_BYTES]
"""A sort whose values are all that a `Candidate` needs, so that the cluster need not open the documents."""
UNOPENED: Json = {"_source": False, "stored_fields": "_none_"}
_BYTES_A_BATCH = 2 << 20


class Candidate(NamedTuple):
    """A record that has not been read."""

    id: RecordId
    instant: int
    place: int
    size: int
    """Of its text, in bytes."""

    @classmethod
    def of_hit(cls, hit: Json) -> "Candidate":
        """Take a hit whose sort ends with `NEWEST_FIRST`."""
        instant, session, place, piece, key, size = hit["sort"][-len(NEWEST_FIRST) :]
        return cls(RecordId(ids.number(session), key, piece), instant, place, size)


def batches(candidates: Iterable[Candidate], most: int) -> Iterator[list[Candidate]]:
    """Yield the candidates in order, as many at a time as may be held in memory."""
    return sized_groups(candidates, lambda each: each.size, _BYTES_A_BATCH, most)


class Corpus:
    def __init__(self, reader: Reader, selection: Selection) -> None:
        self.cluster = reader.cluster
        self.selection = selection
        self._reader = reader

    async def search(self, body: Json) -> Json:
        return await self.cluster.search(self.cluster.records, UNOPENED | body)

    async def hits(self, body: Json) -> list[Json]:
        return await self.cluster.hits(self.cluster.records, UNOPENED | body)

    async def heads(self, sessions: Iterable[int]) -> dict[int, Head]:
        """Return those of the sessions that are still there."""
        return await self._reader.heads(sessions)

    async def read(self, candidates: Sequence[Candidate]) -> dict[RecordId, StoredRecord]:
        """Return the records in order, without those that have gone since they were listed."""
        targets = [ids.record_target(candidate.id) for candidate in candidates]
        hits = await self._reader.documents(targets)
        heads = await self.heads(candidate.id.session for candidate in candidates)
        records = {}
        for candidate, target in zip(candidates, targets, strict=True):
            hit = hits.get(target["_id"])
            head = heads.get(candidate.id.session)
            if hit and head and hit["_source"]["kind"] == documents.Kind.RECORD:
                is_copy = self.selection.shows_as_inherited(hit)
                records[candidate.id] = documents.to_stored(hit["_source"], head, is_copy)
        return records
