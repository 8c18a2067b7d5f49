"""What every read begins and ends with: making a filter's queries, and making records of hits."""

import time
from collections.abc import AsyncIterator, Collection, Iterable, Iterator, Sequence

from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.catalogue import Catalogue
from backtrail_service.hub.opensearch.connection import Cluster, Json
from backtrail_service.hub.opensearch.copies import CopyFinder
from backtrail_service.hub.opensearch.documents import Kind, to_stored
from backtrail_service.hub.opensearch.heads import Head, Status, to_head
from backtrail_service.hub.opensearch.queries import Selection
from backtrail_service.hub.opensearch.search import fields
from backtrail_service.hub.opensearch.sharing import SharedRun
from backtrail_service.index import Filter
from backtrail_service.records import StoredRecord
from backtrail_service.runtime.sized_groups import sized_groups

_PAGE_RECORDS = 1000
_PAGE_CHARACTERS = 1 << 20


class Reader:
    def __init__(self, cluster: Cluster, catalogue: Catalogue) -> None:
        self.cluster = cluster
        self.catalogue = catalogue
        self.refresh = SharedRun(self._refresh)
        """Makes all that any gateway has stored searchable."""
        self._copies = CopyFinder(cluster, catalogue)
        self._written_at = 0.0
        self._refreshed_at = 0.0

    def note_write(self) -> None:
        self._written_at = time.monotonic()

    async def see_own_writes(self) -> None:
        """Make what this gateway stored searchable. The cluster does that for all of them each second."""
        if self._written_at > self._refreshed_at:
            await self.refresh()

    async def select(self, where: Filter) -> Selection:
        """Return a filter's queries, ready to be sent."""
        await self.see_own_writes()
        await self.catalogue.sync_if_stale()
        return Selection(where, await self._copies.among(where.sources))

    async def heads(self, sessions: Iterable[int]) -> dict[int, Head]:
        """Return those of these sessions that exist and are not being erased."""
        found = await self.cluster.get(self.cluster.sessions, [{"_id": ids.term(each)} for each in set(sessions)])
        heads = (to_head(hit["_source"]) for hit in found.values() if hit["_source"]["status"] == Status.LIVE)
        return {head.id: head for head in heads}

    async def find_heads(self, query: Json) -> list[Head]:
        """Return the sessions that a query selects, which must leave out the erased."""
        hits = self.cluster.scan(self.cluster.sessions, {"query": query, "sort": ["session"]})
        return [to_head(hit["_source"]) async for hit in hits]

    async def stored(self, selection: Selection, hits: Sequence[Json]) -> list[tuple[Json, StoredRecord]]:
        """Pair hits that have their whole source with their records. Those of erased sessions are left out."""
        records = [hit for hit in hits if hit["_source"]["kind"] == Kind.RECORD]
        heads = await self.heads(ids.number(hit["_source"]["session"]) for hit in records)
        found = []
        for hit in records:
            if head := heads.get(ids.number(hit["_source"]["session"])):
                found.append((hit, to_stored(hit["_source"], head, selection.shows_as_inherited(hit))))
        return found

    async def documents(self, targets: Sequence[Json], **params: str) -> dict[str, Json]:
        """Return documents of the records index by id, as they are now, without the fields that serve searches."""
        return await self.cluster.get(self.cluster.records, targets, _source_excludes=fields.NOT_READ, **params)

    async def whole(self, hits: Collection[Json]) -> AsyncIterator[list[Json]]:
        """Yield the documents of hits that have only their `size`, in order and about a megabyte at a time.

        Each is as it is now, so it may have become a removal.
        """
        for some in by_size(hits):
            found = await self.documents([ids.target_of(hit) for hit in some])
            yield [found[hit["_id"]] for hit in some if hit["_id"] in found]

    async def _refresh(self) -> None:
        began = time.monotonic()
        await self.cluster.refresh(self.cluster.records, self.cluster.sessions)
        self._refreshed_at = began


def by_size(hits: Iterable[Json]) -> Iterator[list[Json]]:
    """Split hits into pages of about a megabyte of text."""
    return sized_groups(hits, lambda hit: hit["_source"].get("size", 0), _PAGE_CHARACTERS, _PAGE_RECORDS)
