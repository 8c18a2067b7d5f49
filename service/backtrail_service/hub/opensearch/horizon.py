"""Forgetting old removals. A cursor from before one that is forgotten has expired."""

from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.catalogue import HORIZON_ID
from backtrail_service.hub.opensearch.connection import Cluster, Write
from backtrail_service.hub.opensearch.queries import within

KEPT_FOR_S = 7 * 24 * 3600
_HEARD_WITHIN_S = 60


async def forget_old_removals(cluster: Cluster, shards: int, now: float) -> None:
    """Delete the removals behind the horizon, and then move it on.

    What it passes is deleted only by a call a minute later, when every gateway has heard of it.
    """
    seen = (await cluster.get(cluster.catalogue, [{"_id": HORIZON_ID}])).get(HORIZON_ID)
    horizon = seen["_source"]["position"] if seen else [-1] * shards
    if seen:
        if now < seen["_source"]["moved_at"] + _HEARD_WITHIN_S:
            return
        await _delete(cluster, before=seen["_source"]["moved_at"] - KEPT_FOR_S)
    body = {
        "query": within("removed_at", lt=int(now) - KEPT_FOR_S),
        "sort": [{"_seq_no": "desc"}],
        "size": 1,
        "_source": False,
    }
    position = list(horizon)
    for shard in range(shards):
        for hit in await cluster.hits(cluster.records, body, preference=f"_shards:{shard}"):
            position[shard] = max(position[shard], hit["sort"][0])
    if position != horizon:
        document = {"kind": "horizon", "position": position, "moved_at": int(now)}
        await cluster.write(cluster.catalogue, [Write.replacing(seen, {"_id": HORIZON_ID}, document)])


async def _delete(cluster: Cluster, before: int) -> None:
    body = {
        "query": within("removed_at", lt=before),
        "sort": ["session", "_seq_no"],
        "seq_no_primary_term": True,
        "_source": False,
    }
    async for page in cluster.pages(cluster.records, body):
        await cluster.write(cluster.records, (Write.deleting(hit, ids.target_of(hit)) for hit in page))
