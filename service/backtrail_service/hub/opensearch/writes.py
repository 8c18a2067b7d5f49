"""Deciding what a delta writes, given what is stored. Nothing here touches the cluster.

Every write is conditional on the document that was seen, and a removed record leaves a document under its id. So of
two gateways that apply one delta only one writes each record, and a late write of a killed one finds its place taken.
"""

import time
from collections.abc import Iterator
from typing import NamedTuple

from backtrail_service.deltas import PushedClash, PushedRecord, PushedTransition, PushedUsage, SessionDelta
from backtrail_service.hub.opensearch import documents, ids
from backtrail_service.hub.opensearch.connection import Json, Write
from backtrail_service.hub.opensearch.documents import Kind, change_number
from backtrail_service.hub.opensearch.heads import Head
from backtrail_service.hub.opensearch.search import fields
from backtrail_service.results import RecordId

LEFT_UNREAD = f"text,facts,meta,files,{fields.NOT_READ}"
"""What `plan` needs not know of a stored document."""


class Intent(NamedTuple):
    """What one document is to become."""

    head: Head
    order: list[int]
    """The session's step and the delta's revision. No write replaces one of a later order."""
    target: Json
    item: PushedRecord | PushedUsage | PushedTransition | PushedClash | None
    """None to remove it."""
    led_to: PushedTransition | None = None


def intents_of(delta: SessionDelta, head: Head) -> list[Intent]:
    """Return a delta's writes, in the order in which watchers are to hear of them."""
    order = [head.step, delta.revision]
    causes = {transition.key: transition for transition in delta.transitions}
    gone = [ids.record_target(RecordId(head.id, *slot)) for slot in delta.removed]
    gone += [ids.request_target(head.id, key) for key in delta.removed_usage]
    intents = [Intent(head, order, target, None) for target in gone]
    changes: list[PushedRecord | PushedTransition | PushedClash] = [*delta.records, *delta.transitions, *delta.clashes]
    for item in sorted(changes, key=lambda each: each.change):
        if isinstance(item, PushedRecord):
            target = ids.record_target(RecordId(head.id, item.key, item.piece))
            intents.append(Intent(head, order, target, item, causes.get(item.key) if item.ends_turn else None))
        else:
            kind = Kind.CLASH if isinstance(item, PushedClash) else Kind.TRANSITION
            intents.append(Intent(head, order, ids.event_target(head.id, kind, item.change), item))
    intents += [Intent(head, order, ids.request_target(head.id, each.key), each) for each in delta.usage]
    return list({intent.target["_id"]: intent for intent in intents}.values())


def plan(intent: Intent, seen: Json | None) -> Iterator[Write]:
    """Yield the writes that carry out an intent: none if that is done, or overtaken."""
    if seen is None:
        if intent.item is not None:
            yield Write("create", intent.target, _document(intent))
        return
    old = seen["_source"]
    item = intent.item
    if old["order"] > intent.order or isinstance(item, PushedTransition | PushedClash):
        return
    if item is None:
        if old["kind"] in (Kind.RECORD, Kind.REQUEST):
            yield removal(seen, intent.head.facts.name, intent.head.facts.path, intent.order)
        return
    if old.get("stamp") == item.stamp:
        return
    document = _document(intent)
    if old["kind"] == Kind.REMOVAL:
        yield _kept_for_watchers(seen, old)
    elif isinstance(item, PushedRecord) and old["change"] == item.change:
        document |= {name: old[name] for name in ("first", "arrived", "led_to") if name in old}
        document["born"] = change_number(seen)
    elif isinstance(item, PushedRecord) and "part" in old:
        document["first"] = old.get("first", change_number(seen))
        if item.part is None:
            # Watchers never hear of a record without text, so they must hear that the old one went.
            gone = documents.removal_document(old, intent.head.facts.name, intent.head.facts.path)
            yield Write("create", _beside(seen), gone | _removed(intent.order))
            del document["first"]
    yield Write.replacing(seen, intent.target, document)


def removal(seen: Json, name: str, path: str, order: list[int]) -> Write:
    """Return the write that leaves nothing of a record or a request but that it is gone."""
    old = seen["_source"]
    left = {"kind": Kind.VOID, "session": old["session"]}
    if old["kind"] == Kind.RECORD:
        left = documents.removal_document(old, name, path)
    return Write.replacing(seen, ids.target_of(seen), left | _removed(order))


def _document(intent: Intent) -> Json:
    item = intent.item
    assert item is not None
    if isinstance(item, PushedRecord):
        document = documents.record_document(item)
    elif isinstance(item, PushedUsage):
        document = documents.request_document(item)
    elif isinstance(item, PushedTransition):
        document = documents.transition_document(item)
    else:
        document = documents.clash_document(item, intent.head)
    if intent.led_to:
        # A watcher may read the record before its transition has arrived.
        document["led_to"] = [intent.led_to.state, intent.led_to.detail]
    return document | documents.owner_fields(intent.head) | _written(intent.order)


def _removed(order: list[int]) -> Json:
    return _written(order) | {"removed_at": int(time.time())}


def _written(order: list[int]) -> Json:
    """A watch merges the shards' changes by their times of arrival, which need not be exact."""
    return {"order": order, "arrived": time.time_ns() // 1000}


def _kept_for_watchers(seen: Json, removed: Json) -> Write:
    """Move a removal out of the way of a record that comes back. It keeps its change number."""
    return Write("create", _beside(seen), removed | {"born": change_number(seen)})


def _beside(seen: Json) -> Json:
    return ids.target_of(seen) | {"_id": f"{seen['_id']}-was{seen['_seq_no']:x}"}
