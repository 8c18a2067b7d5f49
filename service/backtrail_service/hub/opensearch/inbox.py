"""Storing what machines push.

A new session's head is written before its records, and every session's revision after them. So a delta that is cut
off is asked for again, and `writes.py` makes the second time change only what the first did not.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from backtrail_service.deltas import HeldSession, SessionDelta, Slot, Stamps
from backtrail_service.hub.engine import Contact
from backtrail_service.hub.opensearch import documents, ids, writes
from backtrail_service.hub.opensearch.connection import ClusterError, Json, Write
from backtrail_service.hub.opensearch.documents import Kind
from backtrail_service.hub.opensearch.erasing import Eraser
from backtrail_service.hub.opensearch.gathering import Gatherer
from backtrail_service.hub.opensearch.heads import Head, Status, head_document, to_head
from backtrail_service.hub.opensearch.queries import all_of, among_ids, equals, of_kind
from backtrail_service.hub.opensearch.reader import Reader, by_size
from backtrail_service.hub.opensearch.writes import Intent

_ATTEMPTS = 6
_SMALL_ITEMS = 50
_SMALL_TEXT = 64 << 10


class _Pushed(NamedTuple):
    machine: str
    delta: SessionDelta


@dataclass
class _Job:
    """A delta that fits its session's revision."""

    delta: SessionDelta
    seen: Json
    """The stored head, on which the last write is conditional."""
    old: Head
    head: Head
    """With the delta's facts, and the stored revision."""
    is_new: bool
    """The session has no documents, so there are none to read."""


class ClusterInbox:
    def __init__(self, reader: Reader, eraser: Eraser) -> None:
        self._reader = reader
        self._cluster = reader.cluster
        self._catalogue = reader.catalogue
        self._eraser = eraser
        self._apply_together = Gatherer(self._apply)

    async def aclose(self) -> None:
        await self._apply_together.aclose()

    async def held(self, machine: str) -> list[HeldSession]:
        await self._cluster.refresh(self._cluster.sessions)
        body = {"query": equals("machine", machine), "sort": ["session"], "_source": ["key", "identity", "revision"]}
        heads = [hit["_source"] async for hit in self._cluster.scan(self._cluster.sessions, body)]
        return [HeldSession(head["key"], ids.number(head["identity"]), head["revision"]) for head in heads]

    async def stamps(self, machine: str, key: str) -> Stamps:
        session = ids.session_id(machine, key)
        head = (await self._reader.heads([session])).get(session)
        if head is None:
            return Stamps()
        await self._reader.refresh()
        stamps = Stamps(head.revision)
        kinds = of_kind(Kind.RECORD, Kind.REQUEST, Kind.TRANSITION, Kind.CLASH)
        body = {
            "query": all_of(kinds, among_ids("session", [session])),
            "sort": ["_seq_no"],
            "_source": ["kind", "key", "piece", "stamp", "change"],
        }
        async for hit in self._cluster.scan(self._cluster.records, body, routing=ids.term(session)):
            document = hit["_source"]
            if document["kind"] == Kind.RECORD:
                stamps.records[Slot(document["key"], document["piece"])] = document["stamp"]
            elif document["kind"] == Kind.REQUEST:
                stamps.usage[document["key"]] = document["stamp"]
            else:
                stamps.last_event = max(stamps.last_event, document["change"])
        return stamps

    async def apply(self, machine: str, deltas: Sequence[SessionDelta]) -> list[int]:
        apply = self._apply_together if _are_small_additions(deltas) else self._apply
        return await apply([_Pushed(machine, delta) for delta in deltas])

    async def erase(self, machine: str, keys: Collection[str]) -> None:
        await self._eraser.erase({ids.session_id(machine, key) for key in keys})

    async def note_contact(self, machine: str, contact: Contact) -> None:
        await self._catalogue.note_contact(machine, contact)

    async def _apply(self, pushed: Sequence[_Pushed]) -> list[int]:
        revisions = [0] * len(pushed)
        try:
            for places in _rounds(pushed):
                reached = await self._apply_round([pushed[place] for place in places])
                for place, revision in zip(places, reached, strict=True):
                    revisions[place] = revision
        finally:
            self._reader.note_write()
        return revisions

    async def _apply_round(self, pushed: list[_Pushed]) -> list[int]:
        """Apply deltas of different sessions, with a few requests for them all."""
        deltas = [each.delta for each in pushed]
        heads = [_head_of(*each) for each in pushed]
        for machine, its_own in groupby(pushed, key=attrgetter("machine")):
            await self._catalogue.add_sources(machine, [each.delta.head.source for each in its_own])
        seen = await self._read_heads(heads)
        lacking = [head for head, delta in zip(heads, deltas, strict=True) if not delta.base and not _live(seen, head)]
        new = await self._begin(lacking, seen)
        if lacking:
            seen |= await self._read_heads(lacking)

        jobs = []
        for head, delta in zip(heads, deltas, strict=True):
            old = _live(seen, head)
            if old and old.revision == delta.base:
                head = replace(old, source=head.source, facts=head.facts)
                jobs.append(_Job(delta, seen[ids.term(head.id)], old, head, is_new=head.id in new))
        await self._catalogue.withdraw([job.old for job in jobs if job.old.facts.identity != job.head.facts.identity])
        await self._catalogue.enrol([job.head for job in jobs if _needs_enrolling(job)])
        await self._write_documents(jobs)
        await self._catalogue.note_changed([job.head for job in jobs])

        revisions = {head.id: _revision(seen, head) for head in heads} | await self._finish(jobs)
        return [revisions[head.id] for head in heads]

    async def _begin(self, heads: list[Head], seen: dict[str, Json]) -> set[int]:
        """Write the heads of sessions that the hub lacks. Return those that it never had."""
        tombstones = {head.id: seen[ids.term(head.id)] for head in heads if ids.term(head.id) in seen}
        if tombstones:
            await self._eraser.erase([each for each, hit in tombstones.items() if _status(hit) == Status.ERASING])
            await self._eraser.sweep([hit["_source"] for hit in tombstones.values()])
            seen = await self._read_heads(heads)
        beginnings = []
        for head in heads:
            hit = seen.get(ids.term(head.id))
            if hit is None:
                beginnings.append(_head_write(None, head))
            elif _status(hit) == Status.ERASED:
                beginnings.append(_head_write(hit, replace(head, step=hit["_source"]["step"])))
        conflicts = await self._cluster.write(self._cluster.sessions, beginnings)
        return {head.id for head in heads if head.id not in tombstones and ids.term(head.id) not in conflicts}

    async def _write_documents(self, jobs: list[_Job]) -> None:
        pending = [intent for job in jobs for intent in writes.intents_of(job.delta, job.head)]
        known_empty = {job.head.id for job in jobs if job.is_new}
        for _ in range(_ATTEMPTS):
            pending = await self._attempt(pending, known_empty)
            if not pending:
                break
            known_empty = set()
        else:
            raise ClusterError("had too many writers of one session at once; try again")
        for job in jobs:
            if keys := {slot.key for slot in job.delta.removed if slot.piece == 0}:
                await self._eraser.forget_quotes(job.head.id, keys)
            if job.delta.is_last and documents.owner_fields(job.old) != documents.owner_fields(job.head):
                await self._change_owner(job.head)

    async def _attempt(self, intents: list[Intent], known_empty: set[int]) -> list[Intent]:
        """Carry out intents. Return those that met another's write, and must be looked at again."""
        index = self._cluster.records
        unknown = [intent.target for intent in intents if intent.head.id not in known_empty]
        seen = await self._cluster.get(index, unknown, preference="_primary", _source_excludes=writes.LEFT_UNREAD)
        planned = (write for intent in intents for write in writes.plan(intent, seen.get(intent.target["_id"])))
        conflicts = await self._cluster.write(index, planned)
        return [intent for intent in intents if intent.target["_id"] in conflicts]

    async def _change_owner(self, head: Head) -> None:
        """Give a session's documents its new source or agent. That is no news to watchers."""
        await self._reader.refresh()
        owner = documents.owner_fields(head)
        is_done = all_of(*(equals(name, value) for name, value in owner.items()))
        query = all_of(among_ids("session", [head.id]), but=[is_done, of_kind(Kind.VOID)])
        body = {"query": query, "sort": ["_seq_no"], "_source": ["size"]}
        async for page in self._cluster.pages(self._cluster.records, body):
            for some in by_size(page):
                hits = (await self._cluster.get(self._cluster.records, list(map(ids.target_of, some)))).values()
                if await self._cluster.write(self._cluster.records, (_with_owner(hit, owner) for hit in hits)):
                    raise ClusterError("had too many writers of one session at once; try again")

    async def _finish(self, jobs: list[_Job]) -> dict[int, int]:
        """Write the heads. Return the revision that each has then."""
        finished = {job.head.id: _after(job) for job in jobs if job.delta.is_last or job.delta.transitions}
        head_writes = [_head_write(job.seen, finished[job.head.id]) for job in jobs if job.head.id in finished]
        conflicts = await self._cluster.write(self._cluster.sessions, head_writes)
        revisions = {session: head.revision for session, head in finished.items()}
        # Another gateway was quicker, or the session was erased meanwhile, and then what we wrote must go too.
        overtaken = [finished[ids.number(each)] for each in conflicts]
        seen = await self._read_heads(overtaken)
        await self._eraser.sweep([hit["_source"] for hit in seen.values() if _status(hit) != Status.LIVE])
        await self._catalogue.withdraw([head for head in overtaken if not _live(seen, head)])
        return revisions | {head.id: _revision(seen, head) for head in overtaken}

    async def _read_heads(self, heads: Iterable[Head]) -> dict[str, Json]:
        targets = [{"_id": ids.term(head.id)} for head in heads]
        return await self._cluster.get(self._cluster.sessions, targets, preference="_primary")


def _are_small_additions(deltas: Sequence[SessionDelta]) -> bool:
    """A session's first delta goes alone: were it to outlive its call, it could bring back what was erased since."""
    items = sum(1 + len(delta.records) + len(delta.usage) + len(delta.removed) for delta in deltas)
    if items > _SMALL_ITEMS or not all(delta.base for delta in deltas):
        return False
    return sum(len(record.text) for delta in deltas for record in delta.records) <= _SMALL_TEXT


def _rounds(pushed: Sequence[_Pushed]) -> Iterator[list[int]]:
    """Yield the places of each session's first delta, then those of each one's second, and so on."""
    by_session: dict[tuple[str, str], list[int]] = {}
    for place, (machine, delta) in enumerate(pushed):
        by_session.setdefault((machine, delta.key), []).append(place)
    for turn in range(max(map(len, by_session.values()), default=0)):
        yield [places[turn] for places in by_session.values() if turn < len(places)]


def _head_of(machine: str, delta: SessionDelta) -> Head:
    return Head(
        id=ids.session_id(machine, delta.key),
        source=ids.source_id(machine, delta.head.source),
        machine=machine,
        key=delta.key,
        facts=delta.head,
    )


def _after(job: _Job) -> Head:
    """Return the head to store once a delta's documents are."""
    last_transition = max([job.old.last_transition, *(each.change for each in job.delta.transitions)])
    if not job.delta.is_last:
        return replace(job.old, last_transition=last_transition)
    return replace(job.head, revision=job.delta.revision, step=job.head.step + 1, last_transition=last_transition)


def _needs_enrolling(job: _Job) -> bool:
    """At revision 0 an earlier attempt may have been cut off before it came to that."""
    is_changed = job.old.facts.identity != job.head.facts.identity or job.old.source != job.head.source
    return not job.old.revision or is_changed


def _head_write(seen: Json | None, head: Head) -> Write:
    return Write.replacing(seen, {"_id": ids.term(head.id)}, head_document(head))


def _with_owner(hit: Json, owner: Json) -> Write:
    document = hit["_source"] | owner | {"born": documents.change_number(hit)}
    return Write.replacing(hit, ids.target_of(hit), document)


def _status(hit: Json) -> Status:
    return Status(hit["_source"]["status"])


def _live(seen: dict[str, Json], head: Head) -> Head | None:
    hit = seen.get(ids.term(head.id))
    return to_head(hit["_source"]) if hit and _status(hit) == Status.LIVE else None


def _revision(seen: dict[str, Json], head: Head) -> int:
    stored = _live(seen, head)
    return stored.revision if stored else 0
