"""Reading records with their text."""

import asyncio
from collections.abc import AsyncGenerator, Collection, Sequence

from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.documents import record_id
from backtrail_service.hub.opensearch.queries import HAS_TEXT, IN_ORDER, Selection, all_of, among_ids
from backtrail_service.hub.opensearch.read.sessions import newest_first
from backtrail_service.hub.opensearch.reader import Reader
from backtrail_service.index import Pack, Packed
from backtrail_service.records import Record, StoredRecord
from backtrail_service.redaction.fields import masked_record
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import RecordId

_SESSIONS_A_READ = 16


async def fetch(
    reader: Reader, selection: Selection, records: Collection[RecordId], masker: Masker
) -> dict[RecordId, Record]:
    hits = await reader.documents([ids.record_target(each) for each in records])
    found = await reader.stored(selection, list(hits.values()))
    masked = await asyncio.to_thread(_masked, [stored for _, stored in found], masker)
    return {record_id(hit["_source"]): record for (hit, _), record in zip(found, masked, strict=True)}


async def record_pages(
    reader: Reader, selection: Selection, masker: Masker, pack: Pack[Packed], order: Sequence[int] | None
) -> AsyncGenerator[Packed, None]:
    if order is None:
        order = [head.id for head in newest_first(await reader.find_heads(selection.of_heads))]
    for start in range(0, len(order), _SESSIONS_A_READ):
        turns = {ids.term(session): turn for turn, session in enumerate(order[start : start + _SESSIONS_A_READ])}
        query = all_of(selection.of_records, HAS_TEXT, among_ids("session", map(ids.number, turns)))
        body = {"query": query, "sort": IN_ORDER, "_source": ["size"]}
        slots = [hit async for hit in reader.cluster.scan(reader.cluster.records, body, routing=",".join(turns))]
        slots.sort(key=lambda hit: turns[hit["_routing"]])
        async for hits in reader.whole(slots):
            page = [stored for _, stored in await reader.stored(selection, hits)]
            yield await asyncio.to_thread(_packed, page, masker, pack)


def _masked(page: list[StoredRecord], masker: Masker) -> list[Record]:
    return [masked_record(stored, masker) for stored in page]


def _packed(page: list[StoredRecord], masker: Masker, pack: Pack[Packed]) -> Packed:
    return pack(_masked(page, masker))
