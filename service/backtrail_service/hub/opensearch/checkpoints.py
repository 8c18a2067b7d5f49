"""How far each shard of an index has come."""

from typing import NamedTuple

from backtrail_service.hub.opensearch.connection import Cluster, ClusterError, Json, retried


class Checkpoints(NamedTuple):
    index_uuid: str
    settled: tuple[int, ...]
    """Each shard's global checkpoint: every copy has every write up to that `_seq_no`, and no failover loses one."""
    begun: tuple[int, ...]
    """Each shard's highest `_seq_no`."""


async def read_checkpoints(cluster: Cluster, index: str, shards: int) -> Checkpoints:
    async def read() -> Checkpoints:
        wanted = "indices.*.uuid,indices.*.shards.*.seq_no,indices.*.shards.*.routing.primary"
        stats = await cluster.send_once(
            "GET", f"/{index}/_stats/docs", None, {"level": "shards", "filter_path": wanted}
        )
        found: Json = next(iter(stats.get("indices", {}).values()), {})
        primaries = [_primary(found.get("shards", {}).get(str(shard), ())) for shard in range(shards)]
        return Checkpoints(
            index_uuid=found["uuid"],
            settled=tuple(primary["global_checkpoint"] for primary in primaries),
            begun=tuple(primary["max_seq_no"] for primary in primaries),
        )

    return await retried(read)


def _primary(copies: list[Json]) -> Json:
    for copy in copies:
        if copy["routing"]["primary"] and "seq_no" in copy:
            numbers: Json = copy["seq_no"]
            return numbers
    raise ClusterError("has a shard without a primary copy; is a node down?", may_pass=True)
