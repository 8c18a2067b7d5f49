"""The hashes of tokens, in the catalogue."""

from backtrail_service.hub.engine import Grant
from backtrail_service.hub.opensearch.connection import Cluster, Json, Write
from backtrail_service.hub.opensearch.queries import equals


class ClusterTokens:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._index = cluster.catalogue

    async def add(self, token_hash: str, grant: Grant) -> bool:
        document = {"kind": "token", "hash": token_hash, "grant": grant}
        await self._cluster.write(self._index, [Write("create", _target(grant.machine), document)])
        await self._cluster.refresh(self._index)
        # A conflict does not tell, since it may be with this very write, repeated after a lost answer.
        return await self.find(token_hash) == grant

    async def find(self, token_hash: str) -> Grant | None:
        hits = await self._cluster.hits(self._index, {"query": equals("hash", token_hash), "size": 1})
        return Grant(*hits[0]["_source"]["grant"]) if hits else None

    async def grants(self) -> list[Grant]:
        hits = self._cluster.scan(self._index, {"query": equals("kind", "token"), "sort": ["_seq_no"]})
        return sorted([Grant(*hit["_source"]["grant"]) async for hit in hits])

    async def revoke(self, machine: str) -> bool:
        found = await self._cluster.get(self._index, [_target(machine)])
        await self._cluster.write(self._index, [Write("delete", _target(machine))])
        await self._cluster.refresh(self._index)
        return bool(found)


def _target(machine: str) -> Json:
    return {"_id": f"token-{machine}"}
