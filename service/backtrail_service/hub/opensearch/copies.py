"""Sessions that several machines hold, by the rule in `hub/engine.py`.

Nothing is stored for it, since a copy that grows past another would have to be indexed anew. The cluster sums each
copy's marks, and only copies whose sums differ are read and compared. A gateway keeps the result until one changes.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.catalogue import Catalogue, Group, Member
from backtrail_service.hub.opensearch.connection import Cluster, Json
from backtrail_service.hub.opensearch.documents import Kind, Tag
from backtrail_service.hub.opensearch.queries import Copies, all_of, among_ids, column, of_kind, tagged

Sources = frozenset[int]
_CACHED_FILTERS = 8


class _Summary(NamedTuple):
    documents: int = 0
    marks: float = 0
    own_records: int = 0


class _Lesser(NamedTuple):
    """A copy that is not the highest. Its documents are divided by the sources in which a higher copy has them."""

    member: Member
    most: Sources
    """Those that have the largest share, whose documents are not listed."""
    others: dict[Sources, list[str]]


class _Resolved(NamedTuple):
    version: int
    lessers: list[_Lesser]


class CopyFinder:
    def __init__(self, cluster: Cluster, catalogue: Catalogue) -> None:
        self._cluster = cluster
        self._catalogue = catalogue
        self._resolved: dict[int, _Resolved] = {}
        self._by_sources: dict[tuple[int, ...], Copies] = {}
        self._revision = 0
        self._turn = asyncio.Lock()

    async def among(self, sources: tuple[int, ...]) -> Copies:
        """Return what the sessions of these sources repeat of one another."""
        async with self._turn:
            if self._revision != self._catalogue.groups_revision:
                await self._resolve_changed()
        if sources not in self._by_sources:
            if len(self._by_sources) >= _CACHED_FILTERS:
                self._by_sources.clear()
            self._by_sources[sources] = self._within(frozenset(sources))
        return self._by_sources[sources]

    def _within(self, sources: Sources) -> Copies:
        shared = {}
        own = {}
        for resolved in self._resolved.values():
            for member, most, others in resolved.lessers:
                if member.source not in sources:
                    continue
                is_most_held = bool(most & sources)
                exceptions = [listed for holders, listed in others.items() if bool(holders & sources) != is_most_held]
                if is_most_held:
                    own[member.session] = frozenset().union(*exceptions)
                elif exceptions:
                    shared[member.session] = frozenset().union(*exceptions)
        return Copies(shared, own)

    async def _resolve_changed(self) -> None:
        revision = self._catalogue.groups_revision
        groups = dict(self._catalogue.groups)
        self._resolved = {
            identity: resolved
            for identity, resolved in self._resolved.items()
            if identity in groups and groups[identity].version == resolved.version
        }
        changed = {identity: group for identity, group in groups.items() if identity not in self._resolved}
        if changed:
            await self._cluster.refresh(self._cluster.records)
            summaries = await self._summaries([each.session for group in changed.values() for each in group.members])
            for identity, group in changed.items():
                self._resolved[identity] = _Resolved(group.version, await self._lessers(group, summaries))
        self._by_sources.clear()
        self._revision = revision

    async def _summaries(self, sessions: Collection[int]) -> dict[int, _Summary]:
        query = all_of(of_kind(Kind.RECORD, Kind.REQUEST), among_ids("session", sessions))
        measures = {
            "marks": {"sum": {"field": "mark"}},
            "own": {"filter": all_of(of_kind(Kind.RECORD), but=[tagged(Tag.INHERITED)])},
        }
        summaries = dict.fromkeys(sessions, _Summary())
        async for bucket in self._cluster.buckets(
            self._cluster.records, query, {"session": column("session")}, measures
        ):
            summary = _Summary(bucket["doc_count"], bucket["marks"]["value"], bucket["own"]["doc_count"])
            summaries[ids.number(bucket["key"]["session"])] = summary
        return summaries

    async def _lessers(self, group: Group, summaries: dict[int, _Summary]) -> list[_Lesser]:
        ranked = sorted(group.members, key=lambda each: (-summaries[each.session].own_records, each.machine, each.key))
        are_equal = len({summaries[member.session] for member in ranked}) == 1
        holders: dict[int, list[Member]] = defaultdict(list)
        lessers = []
        for rank, member in enumerate(ranked):
            messages = [] if are_equal else await self._messages(member.session)
            shares: dict[Sources, list[str]] = defaultdict(list)
            for pieces in messages:
                having_all = set.intersection(*(set(holders[content]) for content in pieces.values()))
                shares[_sources_of(having_all, besides=member)] += pieces
                for content in pieces.values():
                    holders[content].append(member)
            higher = _sources_of(ranked[:rank], besides=member)
            if higher:
                most = max(shares, key=lambda sources: len(shares[sources]), default=higher)
                shares.pop(most, None)
                lessers.append(_Lesser(member, most, shares))
        return lessers

    async def _messages(self, session: int) -> list[dict[str, int]]:
        """Return the content of each document by its id, for each message and request that was not inherited."""
        query = all_of(of_kind(Kind.RECORD, Kind.REQUEST), among_ids("session", [session]), but=[tagged(Tag.INHERITED)])
        body: Json = {"query": query, "sort": ["_seq_no"], "_source": ["kind", "key", "content"]}
        messages: dict[tuple[str, int], dict[str, int]] = defaultdict(dict)
        async for hit in self._cluster.scan(self._cluster.records, body, routing=ids.term(session)):
            document = hit["_source"]
            messages[document["kind"], document["key"]][hit["_id"]] = document["content"]
        return list(messages.values())


def _sources_of(members: Collection[Member], besides: Member) -> Sources:
    """A session and its remnants are no copies of each other."""
    return frozenset(member.source for member in members if member.log != besides.log)
