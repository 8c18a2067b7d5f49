"""Erasing sessions: hiding them, overwriting their documents, and later having the cluster expunge the old ones."""

import time
from collections.abc import Collection

from backtrail_service.hub.opensearch import ids, writes
from backtrail_service.hub.opensearch.connection import ClusterError, Json, Write
from backtrail_service.hub.opensearch.documents import Kind
from backtrail_service.hub.opensearch.heads import Status, to_head
from backtrail_service.hub.opensearch.queries import all_of, among, of_kind, within
from backtrail_service.hub.opensearch.reader import Reader

SECOND_SWEEP_AFTER_S = 90
"""By then a killed gateway's last write has landed, and no replica needs the old documents for its recovery."""
_ATTEMPTS = 5


class Eraser:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._cluster = reader.cluster

    async def erase(self, sessions: Collection[int]) -> None:
        """Erase sessions, or finish doing so. Each leaves a tombstone that holds no text."""
        for _ in range(_ATTEMPTS):
            seen = await self._read(sessions)
            live = [hit for hit in seen if hit["_source"]["status"] == Status.LIVE]
            if not live:
                break
            await self._reader.catalogue.withdraw([to_head(hit["_source"]) for hit in live])
            await self._cluster.write(self._cluster.sessions, map(_hiding, live))
        else:
            raise ClusterError("kept changing a session that was being erased; try again")
        hidden = [hit for hit in seen if hit["_source"]["status"] == Status.ERASING]
        await self.sweep([hit["_source"] for hit in hidden])
        sweep_at = round(time.time()) + SECOND_SWEEP_AFTER_S
        await self._cluster.write(self._cluster.sessions, [_tombstone(hit, sweep_at=sweep_at) for hit in hidden])
        self._reader.note_write()

    async def expunge(self, now: float) -> None:
        """Sweep once more what was erased a while ago, and have the cluster rewrite the files that held it."""
        body = {"query": within("sweep_at", lte=round(now)), "sort": ["session"], "seq_no_primary_term": True}
        due = [hit async for hit in self._cluster.scan(self._cluster.sessions, body)]
        if not due:
            return
        await self.sweep([hit["_source"] for hit in due])
        indices = f"{self._cluster.records},{self._cluster.sessions},{self._cluster.catalogue}"
        await self._cluster.request("POST", f"/{indices}/_flush", force="true")
        await self._cluster.request(
            "POST", f"/{indices}/_forcemerge", only_expunge_deletes="true", wait_for_completion="false"
        )
        await self._cluster.write(self._cluster.sessions, map(_tombstone, due))

    async def sweep(self, tombstones: Collection[Json]) -> None:
        """Overwrite or delete all that erased sessions held. What was pushed after the erasure stays."""
        by_session = {each["session"]: each for each in tombstones}
        kinds = of_kind(Kind.RECORD, Kind.REQUEST, Kind.TRANSITION, Kind.CLASH)
        body = {
            "query": all_of(kinds, among("session", by_session)),
            "sort": ["session", "_seq_no"],
            "seq_no_primary_term": True,
            "_source": {"excludes": writes.LEFT_UNREAD.split(",")},
        }
        for _ in range(_ATTEMPTS if by_session else 0):
            await self._reader.refresh()
            conflicts = set()
            async for page in self._cluster.pages(self._cluster.records, body):
                old = [hit for hit in page if hit["_source"]["order"][0] < by_session[hit["_routing"]]["step"]]
                erasures = [_erasure(hit, by_session[hit["_routing"]]) for hit in old]
                conflicts |= await self._cluster.write(self._cluster.records, erasures)
            if not conflicts:
                return
        if by_session:
            raise ClusterError("kept changing a session that was being erased; try again")

    async def _read(self, sessions: Collection[int]) -> list[Json]:
        targets = [{"_id": ids.term(session)} for session in sessions]
        return list((await self._cluster.get(self._cluster.sessions, targets, preference="_primary")).values())


def _hiding(seen: Json) -> Write:
    head = seen["_source"]
    kept = {name: head[name] for name in ("session", "machine", "key", "identity", "name", "path")}
    document = kept | {"status": Status.ERASING, "step": head["step"] + 1, "revision": 0}
    return Write.replacing(seen, {"_id": seen["_id"]}, document)


def _tombstone(seen: Json, **more: int) -> Write:
    kept = {name: seen["_source"][name] for name in ("session", "step")}
    return Write.replacing(seen, {"_id": seen["_id"]}, kept | {"status": Status.ERASED} | more)


def _erasure(seen: Json, tombstone: Json) -> Write:
    if seen["_source"]["kind"] in (Kind.TRANSITION, Kind.CLASH):
        condition = {"if_seq_no": seen["_seq_no"], "if_primary_term": seen["_primary_term"]}
        return Write("delete", ids.target_of(seen) | condition)
    return writes.removal(seen, tombstone.get("name", ""), tombstone.get("path", ""), order=[tombstone["step"], 0])
