"""One page of a watch. Each shard's changes keep their order, and so do those of a session."""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from copy import copy
from dataclasses import dataclass, replace
from heapq import merge
from typing import NamedTuple

from backtrail_service.facts import State
from backtrail_service.hub.opensearch import ids, writes
from backtrail_service.hub.opensearch.connection import Json
from backtrail_service.hub.opensearch.documents import Kind, Tag, change_number, record_id, to_record, to_stored
from backtrail_service.hub.opensearch.feed import Feed, Position, ShardRange
from backtrail_service.hub.opensearch.heads import Head
from backtrail_service.hub.opensearch.queries import (
    HAS_TEXT,
    Selection,
    all_of,
    any_of,
    of_kind,
    of_sources,
    tagged,
)
from backtrail_service.hub.opensearch.read.pages import fetch
from backtrail_service.hub.opensearch.read.repeats import repeats
from backtrail_service.hub.opensearch.read.spans import find_spans
from backtrail_service.hub.opensearch.read.turn_ends import standing_after, turn_end_at
from backtrail_service.hub.opensearch.reader import Reader, by_size
from backtrail_service.index import Interest
from backtrail_service.matching.snippets import cut_match
from backtrail_service.records import Record, StoredRecord
from backtrail_service.redaction.fields import masked_detail, masked_record
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import Changes, Clash, CursorRange, Event, RecordId, Standing
from backtrail_service.runtime.workers import WorkerPool
from backtrail_service.store.cursors import old_cursor
from backtrail_service.store.read.events import EVENT_CONTEXT, PAGE_BYTES, size_of_event

_PAGE_CHANGES = 256
_WHAT_A_TRANSITION_LACKS = {"place": 0, "piece": 0, "role": "", "digest": 0}


class _Found(NamedTuple):
    """All changes in a beginning of a shard's range."""

    stretch: ShardRange
    through: int
    hits: list[Json]
    """In order, without their texts, and each with its `_shard`."""


@dataclass
class EventReader:
    reader: Reader
    feed: Feed
    regex_workers: WorkerPool
    selection: Selection
    """Without copies, which `repeats` finds instead."""
    interest: Interest
    masker: Masker

    async def first_page(self, span: CursorRange) -> Changes:
        if span.after == span.through:
            await find_spans(self.regex_workers, self.interest, self.masker, [])  # refuses a bad regex
        after = await self.feed.position_at(span.after)
        await self.reader.catalogue.sync_if_stale()
        if any(number < horizon for number, horizon in zip(after, self.reader.catalogue.horizon, strict=False)):
            raise old_cursor()
        shares = await asyncio.gather(*map(self._find, await self.feed.ranges(span)))
        hits = list(_by_arrival(shares))
        position = list(after)
        events = []
        size = 0
        async with aclosing(self._events(hits, after)) as told:
            async for hit, event in told:
                position[hit["_shard"]] = change_number(hit)
                if event:
                    events.append(event._replace(cursor=self.feed.cursor_at(tuple(position))))
                    size += size_of_event(event)
                if size >= PAGE_BYTES:
                    return Changes(events, events[-1].cursor)
        if all(share.through == share.stretch.through for share in shares):
            return Changes(events, span.through)
        for share in shares:
            if not share.hits or position[share.stretch.shard] == change_number(share.hits[-1]):
                position[share.stretch.shard] = share.through
        return Changes(events, self.feed.cursor_at(tuple(position)))

    def _query(self) -> Json:
        interest = self.interest
        selection = self.selection
        of_interest = [] if interest.turn_ends else [HAS_TEXT]
        if interest.turn_ends or not interest.pattern:
            of_interest.append(tagged(Tag.ENDS_TURN))
        removals = all_of(of_kind(Kind.REMOVAL), selection.of_content, selection.of_time)
        records = all_of(of_kind(Kind.RECORD), selection.of_content, selection.of_usage)
        of_sessions = [all_of(any_of(records, removals), any_of(*of_interest))]
        if not interest.states:
            return all_of(selection.of_sessions, *of_sessions)
        of_sessions.append(all_of(of_kind(Kind.TRANSITION), selection.of_time))
        clashes = all_of(of_kind(Kind.CLASH), of_sources(selection.where.sources))
        return any_of(all_of(selection.of_sessions, any_of(*of_sessions)), clashes)

    async def _find(self, stretch: ShardRange) -> _Found:
        """Return all changes in a beginning of the stretch.

        The cluster cannot sort by change number, which lies in either of two fields. Those with `born` come first.
        """
        cluster = self.reader.cluster
        body = {
            "query": all_of(stretch.query, self._query()),
            "sort": [{"born": {"missing": "_last"}}, "_seq_no"],
            "size": _PAGE_CHANGES,
            "seq_no_primary_term": True,
            "_source": {"excludes": writes.LEFT_UNREAD.split(",")},
        }
        hits = await cluster.hits(cluster.records, body, preference=stretch.preference)
        through = stretch.through
        if len(hits) == _PAGE_CHANGES:
            through = change_number(hits[-1])
            if "born" in hits[-1]["_source"]:
                shorter = await self._find(stretch._replace(through=through - 1))
                return shorter._replace(stretch=stretch)
        # A removal that is being moved aside is there twice, under one number.
        by_number = {change_number(hit): hit | {"_shard": stretch.shard} for hit in hits}
        return _Found(stretch, through, [by_number[number] for number in sorted(by_number) if number <= through])

    async def _events(self, hits: Sequence[Json], after: Position) -> AsyncGenerator[tuple[Json, Event | None], None]:
        """Yield each hit with its event, if it makes one. That has no cursor yet."""
        heads = await self.reader.heads(ids.number(hit["_source"]["session"]) for hit in hits)
        repeated = await repeats(self.reader, self.selection.where, hits, heads)
        untold = set() if self.selection.where.inherited else repeated
        for some in by_size(hits):
            current = await self._current_records([hit for hit in some if hit["_id"] not in untold])
            texts = [document.get("text", "").encode() for document in current.values()]
            found = await find_spans(self.regex_workers, self.interest, self.masker, texts)
            spans = dict(zip(current, found, strict=True))
            for hit in some:
                document = hit["_source"]
                head = heads.get(ids.number(document["session"]))
                event = None
                if document["kind"] == Kind.REMOVAL:
                    event = Event(
                        "", "removed", _key(document), to_record(document, document["name"], document["path"])
                    )
                elif head and document["kind"] == Kind.TRANSITION and hit["_id"] not in untold:
                    event = self._transition(document, head)
                elif head and document["kind"] == Kind.CLASH:
                    event = await self._clash(document)
                elif head and (span := spans.get(hit["_id"])):
                    is_copy = hit["_id"] in repeated or self.selection.shows_as_inherited(hit)
                    stored = to_stored(current[hit["_id"]], head, is_copy)
                    event = await self._record(current[hit["_id"]], stored, span, after[hit["_shard"]])
                yield hit, event

    async def _current_records(self, hits: Sequence[Json]) -> dict[str, Json]:
        """Return the whole documents of the records, but for those that have changed again, and so come later."""
        records = {hit["_id"]: hit for hit in hits if hit["_source"]["kind"] == Kind.RECORD}
        targets = [ids.target_of(hit) for hit in records.values()]
        found = await self.reader.documents(targets, preference="_primary")
        return {
            name: hit["_source"] for name, hit in found.items() if change_number(hit) == change_number(records[name])
        }

    async def _record(self, document: Json, stored: StoredRecord, span: tuple[int, int], after: int) -> Event | None:
        match = None
        if self.interest.pattern:
            to_cut = stored._replace(record=copy(stored.record))
            match = cut_match(to_cut, span, EVENT_CONTEXT, self.masker, self.interest.pattern.as_typed)
        answer = None
        standing = None
        if stored.record.ends_turn:
            end = await turn_end_at(self.reader, document)
            if end.is_repeat and (self.interest.turn_ends or not stored.text):
                return None
            standing = await standing_after(self.reader, document, self.masker)
            if end.answer:
                answer = (await fetch(self.reader, self.selection, [end.answer], self.masker)).get(end.answer)
        change = "replaced" if "first" in document and document["first"] <= after else "added"
        return Event("", change, _key(document), masked_record(stored, self.masker), match, answer, standing)

    def _transition(self, document: Json, head: Head) -> Event:
        record = to_record(document | _WHAT_A_TRANSITION_LACKS, head.facts.name, head.facts.path)
        standing = Standing(State(document["state"]), masked_detail(document["detail"], self.masker))
        return Event("", "state", f"state-{head.id:x}-{document['change']:x}", record, standing=standing)

    async def _clash(self, document: Json) -> Event | None:
        """Return a clash in which a selected session has either part, if the caller may see both edits."""
        where = self.selection.where
        edits = [RecordId(*document["edit"]), RecordId(*document["other_edit"])]
        found = await fetch(self.reader, self.selection, edits, self.masker)
        visible = [found[edit] for edit in edits if edit in found and found[edit].source in where.sources]
        if len(visible) < len(edits) or not any(map(self._is_selected, visible)):
            return None
        later, earlier = (replace(record, text="", meta={}) for record in visible)
        key = f"clash-{later.session_id:x}-{document['change']:x}"
        return Event("", "clash", key, later, clash=Clash(self.masker.mask(document["path"]), earlier))

    def _is_selected(self, record: Record) -> bool:
        where = self.selection.where
        is_named = where.sessions is None or record.session_id in where.sessions
        return is_named and (not where.agents or record.agent in where.agents)


def _by_arrival(shares: Sequence[_Found]) -> Iterator[Json]:
    """Merge the shards' hits, until those of one that has more to come are used up."""
    lasts = {share.hits[-1]["_id"] for share in shares if share.hits and share.through < share.stretch.through}
    for hit in merge(*(share.hits for share in shares), key=lambda hit: hit["_source"]["arrived"]):
        yield hit
        if hit["_id"] in lasts:
            return


def _key(document: Json) -> str:
    return "-".join(f"{number:x}" for number in record_id(document))
