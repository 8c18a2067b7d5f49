"""Sources, contacts, and which sessions have one identity. Each gateway mirrors them, by reading what has changed."""

import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from backtrail_service.deltas import PushedSource, SourceReport
from backtrail_service.hub.engine import Contact
from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.checkpoints import read_checkpoints
from backtrail_service.hub.opensearch.connection import Cluster, ClusterError, Json, Write
from backtrail_service.hub.opensearch.heads import Head
from backtrail_service.hub.opensearch.queries import all_of, among, within
from backtrail_service.hub.opensearch.sharing import SharedRun
from backtrail_service.records import Problem
from backtrail_service.sources.model import Source

HORIZON_ID = "horizon"
_MIRRORED = ("source", "contact", "group", "horizon")
_STALE_AFTER_S = 1
_PAGE = 500
_MERGE_ATTEMPTS = 20


class Member(NamedTuple):
    """One of the sessions that have an identity."""

    session: int
    source: int
    machine: str
    key: str
    log: int


class Group(NamedTuple):
    """The sessions of one identity."""

    version: int
    """Changes whenever the records of a member have."""
    members: tuple[Member, ...]


class Catalogue:
    def __init__(self, cluster: Cluster) -> None:
        self.sources: dict[int, Source] = {}
        self.sources_revision = 0
        self.contacts: dict[str, Contact] = {}
        self.groups: dict[int, Group] = {}
        """By identity, for those that lie in more than one log."""
        self.groups_revision = 0
        self.horizon: tuple[int, ...] = ()
        """For each shard of the records, the change number up to which removals may be forgotten."""
        self.sync = SharedRun(self._sync)
        """Brings the mirror up to date."""
        self._cluster = cluster
        self._new_sources: dict[int, Source] = {}
        self._index_uuid = ""
        self._read_through = -1
        self._synced_at = -float("inf")
        self._written_at = 0.0

    async def sync_if_stale(self) -> None:
        """Take in what this gateway wrote, and what the others did until a second ago."""
        if self._synced_at <= max(self._written_at, time.monotonic() - _STALE_AFTER_S):
            await self.sync()

    async def add_sources(self, machine: str, sources: Iterable[PushedSource]) -> None:
        by_id = {ids.source_id(machine, source): source for source in sources}
        await self._write(
            [
                Write("index", {"_id": f"source-{number:x}"}, {"kind": "source", "machine": machine, "source": source})
                for number, source in by_id.items()
                if self.sources.get(number) != _source(machine, source)
            ]
        )

    async def note_contact(self, machine: str, contact: Contact) -> None:
        await self.add_sources(machine, (report.source for report in contact.sources))
        document = {"kind": "contact", "machine": machine, "instant": contact.instant, "reports": contact.sources}
        await self._write([Write("index", {"_id": f"contact-{machine}"}, document)])

    async def enrol(self, heads: Collection[Head]) -> None:
        """Add sessions to the groups of their identities."""
        await self._write([_merge(head, {"members": _as_member(head)}) for head in heads], is_mirrored=False)
        await self.note_changed(heads)

    async def note_changed(self, heads: Collection[Head]) -> None:
        """Tell all gateways that these sessions' records have changed. Nothing is written for one without copies."""
        groups = await self._cluster.get(self._cluster.catalogue, [_group_target(head) for head in heads])
        writes = []
        for head in heads:
            group = groups.get(_group_target(head)["_id"])
            if group and spans_logs(_members(group["_source"])):
                writes.append(_merge(head, {"kind": "group", "members": _as_member(head)}))
        await self._write(writes)

    async def withdraw(self, heads: Collection[Head]) -> None:
        """Take sessions out of their groups."""
        await self._write([_merge(head, {"members": {ids.term(head.id): None}}) for head in heads])

    async def _write(self, writes: list[Write], is_mirrored: bool = True) -> None:
        if not writes:
            return
        if await self._cluster.write(self._cluster.catalogue, writes):
            raise ClusterError("had too many writers of one session at once; try again")
        if is_mirrored:
            self._written_at = time.monotonic()

    async def _sync(self) -> None:
        began = time.monotonic()
        index = self._cluster.catalogue
        checkpoints = await read_checkpoints(self._cluster, index, shards=1)
        if checkpoints.index_uuid != self._index_uuid:
            self._start_over(checkpoints.index_uuid)
        if checkpoints.begun[0] > self._read_through:
            await self._cluster.refresh(index)
            query = all_of(among("kind", _MIRRORED), within("_seq_no", gt=self._read_through))
            body = {"query": query, "sort": ["_seq_no"], "seq_no_primary_term": True}
            async for hit in self._cluster.scan(index, body, _PAGE, preference="_primary"):
                self._take(hit)
            if self._new_sources:
                self.sources = _in_order(self.sources | self._new_sources)  # a new one, since callers keep the old
                self.sources_revision += 1
                self._new_sources = {}
            self._read_through = checkpoints.settled[0]
        self._synced_at = began

    def _start_over(self, index_uuid: str) -> None:
        """Forget the mirror of an index that was replaced, as by restoring a snapshot."""
        self._index_uuid = index_uuid
        self._read_through = -1
        self.sources = {}
        self.contacts = {}
        self.groups = {}
        self.horizon = ()
        self.sources_revision += 1
        self.groups_revision += 1

    def _take(self, hit: Json) -> None:
        document = hit["_source"]
        if document["kind"] == "contact":
            reports = tuple(
                SourceReport(PushedSource(*source), files, bad_lines, tuple(map(Problem._make, problems)))
                for source, files, bad_lines, problems in document["reports"]
            )
            self.contacts[document["machine"]] = Contact(document["instant"], reports)
        elif document["kind"] == "horizon":
            self.horizon = tuple(document["position"])
        elif document["kind"] == "source":
            pushed = PushedSource(*document["source"])
            self._new_sources[ids.source_id(document["machine"], pushed)] = _source(document["machine"], pushed)
        else:
            identity = ids.number(hit["_id"].removeprefix("group-"))
            self.groups[identity] = Group(hit["_seq_no"], _members(document))
            if not spans_logs(self.groups[identity].members):
                del self.groups[identity]
            self.groups_revision += 1


def _source(machine: str, pushed: PushedSource) -> Source:
    return Source(**pushed._asdict(), machine=machine)


def _in_order(sources: dict[int, Source]) -> dict[int, Source]:
    """Sort sources, so that every gateway lists them alike."""
    return dict(sorted(sources.items(), key=lambda each: (each[1].machine, each[1].name, each[1].path)))


def _group_target(head: Head) -> Json:
    return {"_id": f"group-{ids.term(head.facts.identity)}"}


def _merge(head: Head, fields: Json) -> Write:
    """Return a write that the cluster merges into a group's document, so that no gateway undoes another's."""
    target = _group_target(head) | {"retry_on_conflict": _MERGE_ATTEMPTS}
    return Write("update", target, {"doc": fields, "doc_as_upsert": True, "detect_noop": False})


def _as_member(head: Head) -> Json:
    return {ids.term(head.id): Member(head.id, head.source, head.machine, head.key, head.log)}


def _members(group: Json) -> tuple[Member, ...]:
    return tuple(Member(*member) for member in group["members"].values() if member)


def spans_logs(members: Iterable[Member]) -> bool:
    """Tell whether there are copies among these. A session and its remnants are none."""
    return len({member.log for member in members}) > 1
