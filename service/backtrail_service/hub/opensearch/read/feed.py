"""Which sessions changed between two cursors."""

from collections.abc import Collection, Sequence

from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.connection import Json
from backtrail_service.hub.opensearch.documents import Kind
from backtrail_service.hub.opensearch.feed import Position, ShardRange
from backtrail_service.hub.opensearch.queries import all_of, among, column, of_kind, of_sources
from backtrail_service.hub.opensearch.reader import Reader
from backtrail_service.index import Filter
from backtrail_service.results import Selectable, Standing

_LAST_NUMBER = 2**63 - 1


async def touched_sessions(reader: Reader, where: Filter, ranges: Sequence[ShardRange]) -> set[Selectable]:
    buckets = await _by_session(reader, all_of(of_kind(Kind.RECORD), of_sources(where.sources)), ranges)
    facts = {session: head.facts for session, head in (await reader.heads(buckets)).items()}
    return {
        Selectable(session, each.name, each.native_id, each.parent_identity, each.origin, each.cwd)
        for session, each in facts.items()
    }


async def deleted_sessions(reader: Reader, where: Filter, ranges: Sequence[ShardRange]) -> dict[int, str]:
    name = {"one": {"top_hits": {"size": 1, "_source": ["name"]}}}
    buckets = await _by_session(reader, all_of(of_kind(Kind.REMOVAL), of_sources(where.sources)), ranges, name)
    live = await reader.heads(buckets)
    return {
        session: bucket["one"]["hits"]["hits"][0]["_source"]["name"]
        for session, bucket in buckets.items()
        if session not in live
    }


async def standings(reader: Reader, sessions: Collection[int], after: Position | None) -> dict[int, Standing]:
    heads = [head for head in (await reader.heads(sessions)).values() if head.facts.state]
    is_new: Collection[int] = {head.id for head in heads if head.last_transition}
    if after is not None:
        # Only the transition that the head names counts, since a later one may have come ahead of its state.
        latest = [ids.event_target(head.id, Kind.TRANSITION, head.last_transition)["_id"] for head in heads]
        ranges = [ShardRange(shard, number, _LAST_NUMBER) for shard, number in enumerate(after)]
        is_new = await _by_session(reader, among("_id", latest), ranges)
    return {
        head.id: Standing(head.facts.state, head.facts.state_detail, is_new=head.id in is_new)
        for head in heads
        if head.facts.state
    }


async def _by_session(
    reader: Reader, query: Json, ranges: Sequence[ShardRange], measures: Json | None = None
) -> dict[int, Json]:
    found: dict[int, Json] = {}
    for span in ranges:
        buckets = reader.cluster.buckets(
            reader.cluster.records,
            all_of(query, span.query),
            by={"session": column("session")},
            measures=measures,
            preference=span.preference,
        )
        found |= {ids.number(bucket["key"]["session"]): bucket async for bucket in buckets}
    return found
