"""Sessions that several machines hold, by the rule in `hub/engine.py`.

Nothing is stored for it, since a copy that grows past another would have to be indexed anew. The cluster sums each
copy's marks, and only copies whose sums differ are read and compared. A gateway keeps the result until one changes.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from backtrail_service.hub.opensearch import ids
from backtrail_service.hub.opensearch.catalogue import Catalogue, Group, Member, spans_logs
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
        """By identity."""
        self._by_sources: dict[tuple[int, ...], Copies] = {}
        self._revision = 0
        """That of the catalogue's groups, for which `_by_sources` holds."""
        self._turn = asyncio.Lock()

    async def among(self, sources: tuple[int, ...]) -> Copies:
        """Return what the sessions of these sources repeat of one another."""
        revision = self._catalogue.groups_revision
        if revision != self._revision or len(self._by_sources) > _CACHED_FILTERS:
            self._by_sources.clear()
            self._revision = revision
        if sources in self._by_sources:
            return self._by_sources[sources]
        chosen = frozenset(sources)
        groups = {
            identity: group
            for identity, group in self._catalogue.groups.items()
            if spans_logs(member for member in group.members if member.source in chosen)
        }
        copies = _within(chosen, await self._resolve(groups)) if groups else Copies()
        if revision == self._revision:
            self._by_sources[sources] = copies
        return copies

    async def _resolve(self, groups: dict[int, Group]) -> list[_Lesser]:
        """Return the lesser copies of these groups. Those that have changed are compared anew."""
        async with self._turn:
            kept = self._resolved.keys() & self._catalogue.groups.keys()
            self._resolved = {identity: self._resolved[identity] for identity in kept}
            changed = {
                identity: group
                for identity, group in groups.items()
                if identity not in kept or self._resolved[identity].version != group.version
            }
            if changed:
                await self._cluster.refresh(self._cluster.records)
                sessions = [member.session for group in changed.values() for member in group.members]
                summaries = await self._summaries(sessions)
                for identity, group in changed.items():
                    self._resolved[identity] = _Resolved(group.version, await self._lessers(group, summaries))
            return [lesser for identity in groups for lesser in self._resolved[identity].lessers]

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


def _within(sources: Sources, lessers: list[_Lesser]) -> Copies:
    shared = {}
    own = {}
    for member, most, others in lessers:
        if member.source not in sources:
            continue
        is_most_held = bool(most & sources)
        exceptions = [listed for holders, listed in others.items() if bool(holders & sources) != is_most_held]
        if is_most_held:
            own[member.session] = frozenset().union(*exceptions)
        elif exceptions:
            shared[member.session] = frozenset().union(*exceptions)
    return Copies(shared, own)


def _sources_of(members: Collection[Member], besides: Member) -> Sources:
    """Return the sources of those that are copies of `besides`, which its remnants are not."""
    return frozenset(member.source for member in members if member.log != besides.log)
