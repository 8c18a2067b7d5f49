"""Erasing sessions: hiding them, overwriting their documents, and later having the cluster expunge the old ones."""

import time
from collections.abc import Collection
from operator import itemgetter

from backtrail_service.hub.opensearch import ids, writes
from backtrail_service.hub.opensearch.connection import ClusterError, Json, Write
from backtrail_service.hub.opensearch.documents import Kind, change_number
from backtrail_service.hub.opensearch.heads import Status, to_head
from backtrail_service.hub.opensearch.queries import all_of, among, among_ids, of_kind, within
from backtrail_service.hub.opensearch.reader import Reader

SECOND_SWEEP_AFTER_S = 90
"""By then a killed gateway's last write has landed, and no replica needs the old documents for its recovery."""
_LONGEST_MERGE_S = 3600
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
        reminders = [_reminder(hit["_source"], time.time() + SECOND_SWEEP_AFTER_S) for hit in hidden]
        await self._cluster.write(self._cluster.sessions, reminders)
        await self._cluster.write(self._cluster.sessions, map(_tombstone, hidden))
        self._reader.note_write()

    async def expunge(self, now: float) -> None:
        """Sweep once more what was erased a while ago, and have the cluster rewrite the files that held it."""
        cluster = self._cluster
        body = {"query": within("sweep_at", lte=int(now)), "sort": ["session", "_seq_no"], "seq_no_primary_term": True}
        due = [hit async for hit in cluster.scan(cluster.sessions, body)]
        # Putting them off claims them, and leaves them to another gateway if this one dies.
        later = {"sweep_at": int(now) + _LONGEST_MERGE_S}
        claims = [Write.replacing(hit, {"_id": hit["_id"]}, hit["_source"] | later) for hit in due]
        taken = await cluster.write(cluster.sessions, claims)
        due = [hit for hit in due if hit["_id"] not in taken]
        if not due:
            return
        await self.sweep([hit["_source"] for hit in due])
        indices = f"{cluster.records},{cluster.sessions},{cluster.catalogue}"
        await self._commit(indices)
        await cluster.request(
            "POST", f"/{indices}/_forcemerge", only_expunge_deletes="true", request_timeout=_LONGEST_MERGE_S
        )
        await self._commit(indices)
        await cluster.write(cluster.sessions, [Write("delete", {"_id": hit["_id"]}) for hit in due])

    async def forget_quotes(self, session: int, keys: Collection[int]) -> None:
        """Delete what a session's transitions quote of messages that it no longer has."""
        await self._reader.refresh()
        query = all_of(of_kind(Kind.TRANSITION), among_ids("session", [session]), among_ids("cause", keys))
        body = {"query": query, "sort": ["_seq_no"], "seq_no_primary_term": True}
        quoting = [hit async for hit in self._cluster.scan(self._cluster.records, body) if hit["_source"]["detail"]]
        blanked = (
            Write.replacing(hit, ids.target_of(hit), hit["_source"] | {"detail": "", "born": change_number(hit)})
            for hit in quoting
        )
        await self._cluster.write(self._cluster.records, blanked)

    async def sweep(self, tombstones: Collection[Json]) -> None:
        """Overwrite or delete all that erased sessions held. What was pushed after the erasure stays."""
        if not tombstones:
            return
        by_session = {each["session"]: each for each in sorted(tombstones, key=itemgetter("step"))}
        kinds = of_kind(Kind.RECORD, Kind.REQUEST, Kind.TRANSITION, Kind.CLASH)
        body = {
            "query": all_of(kinds, among("session", by_session)),
            "sort": ["session", "_seq_no"],
            "seq_no_primary_term": True,
            "_source": {"excludes": writes.LEFT_UNREAD.split(",")},
        }
        for _ in range(_ATTEMPTS):
            await self._reader.refresh()
            conflicts = set()
            async for page in self._cluster.pages(self._cluster.records, body):
                old = [hit for hit in page if hit["_source"]["order"][0] < by_session[hit["_routing"]]["step"]]
                erasures = [_erasure(hit, by_session[hit["_routing"]]) for hit in old]
                conflicts |= await self._cluster.write(self._cluster.records, erasures)
            if not conflicts:
                return
        raise ClusterError("kept changing a session that was being erased; try again")

    async def _commit(self, indices: str) -> None:
        """Let go of the files and the translog that earlier states of the indices need."""
        await self._cluster.request("POST", f"/{indices}/_flush", force="true")
        await self._cluster.refresh(indices)

    async def _read(self, sessions: Collection[int]) -> list[Json]:
        targets = [{"_id": ids.term(session)} for session in sessions]
        return list((await self._cluster.get(self._cluster.sessions, targets, preference="_primary")).values())


def _hiding(seen: Json) -> Write:
    head = seen["_source"]
    kept = {name: head[name] for name in ("session", "machine", "key", "identity", "name", "path")}
    document = kept | {"status": Status.ERASING, "step": head["step"] + 1, "revision": 0}
    return Write.replacing(seen, {"_id": seen["_id"]}, document)


def _tombstone(seen: Json) -> Write:
    kept = {name: seen["_source"][name] for name in ("session", "step")}
    return Write.replacing(seen, {"_id": seen["_id"]}, kept | {"status": Status.ERASED})


def _reminder(hidden: Json, sweep_at: float) -> Write:
    """Ask for the second sweep. This lies beside the tombstone, which a new push of the session replaces."""
    document = {"session": hidden["session"], "step": hidden["step"], "sweep_at": int(sweep_at)}
    return Write("index", {"_id": f"{hidden['session']}-erased{hidden['step']}"}, document)


def _erasure(seen: Json, tombstone: Json) -> Write:
    if seen["_source"]["kind"] in (Kind.TRANSITION, Kind.CLASH):
        return Write.deleting(seen, ids.target_of(seen))
    return writes.removal(seen, tombstone.get("name", ""), tombstone.get("path", ""), order=[tombstone["step"], 0])
