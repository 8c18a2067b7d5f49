"""Reading counts. The cluster sums them."""

import asyncio
from collections import Counter
from collections.abc import Collection

from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.connection import Json
from backtrail_service.hub.opensearch.documents import COST_LOW_BITS, Kind, Tag
from backtrail_service.hub.opensearch.indices import SPENT
from backtrail_service.hub.opensearch.queries import (
    IN_ORDER,
    Selection,
    all_of,
    column,
    equals,
    of_kind,
    records_of,
    tagged,
    within,
)
from backtrail_service.hub.opensearch.read.sessions import BOUNDS, listed_heads
from backtrail_service.hub.opensearch.reader import Reader
from backtrail_service.records import Part
from backtrail_service.results import (
    QUARTER_MS,
    Activity,
    Counts,
    Moment,
    ReadErrors,
    SessionGroups,
    Spending,
    ToolCount,
)

_BY_QUARTER = {"quarter": {"histogram": {"field": "instant", "interval": QUARTER_MS}}}
_MOMENTS_A_QUERY = 500


async def counts(reader: Reader, selection: Selection, by_quarter_hour: bool) -> Counts:
    finer = _BY_QUARTER if by_quarter_hour else {}
    heads = await listed_heads(reader, selection)
    sessions = {head.id: SessionGroups(head.source, head.facts.agent, head.facts.model) for head in heads}
    activity, spending = await asyncio.gather(_activity(reader, selection, finer), _spending(reader, selection, finer))
    return Counts(
        sessions=sessions,
        activity=[row for row in activity if row.session in sessions],
        spending=[row for row in spending if row.session in sessions],
    )


async def requests(reader: Reader, selection: Selection) -> list[Spending]:
    return await _spending(reader, selection, {"instant": column("instant")})


async def _activity(reader: Reader, selection: Selection, finer: Json) -> list[Activity]:
    by = {name: column(name) for name in ("session", "day", "role")} | finer
    query = all_of(selection.of_records, tagged(Tag.COUNTED))
    return [
        Activity(**_stretch(bucket), role=bucket["key"]["role"], messages=bucket["doc_count"])
        async for bucket in reader.cluster.buckets(reader.cluster.records, query, by, BOUNDS)
    ]


async def _spending(reader: Reader, selection: Selection, finer: Json) -> list[Spending]:
    price = ("request_model", "provider", "service_tier", "tier", "has_cost")
    by = {name: column(name) for name in ("session", "day", *price)} | finer
    measures = BOUNDS | {name: {"sum": {"field": name}} for name in SPENT}
    rows = []
    async for bucket in reader.cluster.buckets(reader.cluster.records, selection.of_requests, by, measures):
        key = bucket["key"]
        sums = {name: int(bucket[name]["value"]) for name in SPENT}
        cost = (sums.pop("cost_high") << COST_LOW_BITS) + sums.pop("cost_low")
        row = Spending(
            **_stretch(bucket),
            model=key["request_model"] or "",
            provider=key["provider"] or "",
            service_tier=key["service_tier"] or "",
            tier=key["tier"] or 0,
            has_cost=bool(key["has_cost"]),
            tokens_in=sums["tokens_in"],
            tokens_out=sums["tokens_out"],
            cache_read=sums["cache_read"],
            cache_write=sums["cache_write"],
            cache_write_1h=sums["cache_write_1h"],
            cost=cost,
        )
        rows.append(row)
    return rows


def _stretch(bucket: Json) -> Json:
    return {
        "session": ids.number(bucket["key"]["session"]),
        "day": bucket["key"]["day"] or "",
        "first": int(bucket["first"]["value"]),
        "last": int(bucket["last"]["value"]),
    }


async def times_as_written(reader: Reader, moments: Collection[Moment]) -> dict[Moment, str]:
    wanted = sorted(moments)
    times: dict[Moment, str] = {}
    for start in range(0, len(wanted), _MOMENTS_A_QUERY):
        some = wanted[start : start + _MOMENTS_A_QUERY]
        at_instants = {"terms": {"instant": [moment.instant for moment in some]}}
        query = records_of({moment.session for moment in some}, at_instants, tagged(Tag.COUNTED))
        body = {"query": query, "sort": IN_ORDER, "_source": ["session", "instant", "time"]}
        async for hit in reader.cluster.scan(reader.cluster.records, body):
            document = hit["_source"]
            times.setdefault(Moment(document["instant"], ids.number(document["session"])), document["time"])
    return {moment: times[moment] for moment in wanted if moment in times}


async def tool_counts(reader: Reader, selection: Selection) -> list[ToolCount]:
    query = all_of(selection.of_records, equals("part", Part.TOOL_CALL))
    calls: Counter[str] = Counter()
    async for bucket in reader.cluster.buckets(reader.cluster.records, query, {"tool": column("tool")}):
        if bucket["key"]["tool"]:
            calls[bucket["key"]["tool"]] = bucket["doc_count"]
    return sorted(map(ToolCount._make, calls.items()), key=lambda tool: (-tool.calls, tool.name))


async def read_errors(reader: Reader, selection: Selection) -> ReadErrors:
    """Count what is wrong within sessions. The rest is in the machines' contacts, where a hub's views find it."""
    cluster = reader.cluster
    with_bad_lines = all_of(selection.of_heads, within("invalid", gt=0))
    cut_records = all_of(of_kind(Kind.RECORD), tagged(Tag.CUT), selection.of_sessions)
    invalid, cut = await asyncio.gather(
        cluster.search(
            cluster.sessions, {"size": 0, "query": with_bad_lines, "aggs": {"lines": {"sum": {"field": "invalid"}}}}
        ),
        cluster.search(cluster.records, {"size": 0, "query": cut_records, "track_total_hits": True}),
    )
    return ReadErrors(int(invalid["aggregations"]["lines"]["value"]), cut["hits"]["total"]["value"], files=[])
