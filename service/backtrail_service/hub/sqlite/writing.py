"""Applying deltas and erasures within a transaction."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from backtrail_service.deltas import SessionDelta
from backtrail_service.hub.engine import Contact
from backtrail_service.hub.sqlite import copies, events, heads, machines, scrubbing
from backtrail_service.hub.sqlite.contents import ContentWriter
from backtrail_service.hub.sqlite.heads import StoredHead
from backtrail_service.store.write.transaction import Transaction


class Push(NamedTuple):
    """What one call brings."""

    machine: str
    deltas: Sequence[SessionDelta] = ()
    contact: Contact | None = None


class Applied(NamedTuple):
    revisions: list[list[int]]
    """For each push, the revision of each delta's session after it."""
    has_withdrawn_text: bool


def apply_pushes(tx: Transaction, pushes: Sequence[Push]) -> Applied:
    contents = ContentWriter(tx)
    revisions = [_apply_push(tx, contents, push) for push in pushes]
    contents.finish()
    if contents.has_withdrawn_text:
        scrubbing.note_erasure(tx)
    return Applied(revisions, contents.has_withdrawn_text)


def erase(tx: Transaction, machine: str, keys: Collection[str]) -> None:
    """Delete those of a machine's sessions that the hub has."""
    for key in keys:
        if session := heads.find(tx.db, machine, key):
            ranking = copies.ranked(tx.db, session.identity)
            heads.delete(tx, [session])
            copies.resolve(tx.db, session.identity, ranking, session.id, keys=())
            scrubbing.note_erasure(tx)


def _apply_push(tx: Transaction, contents: ContentWriter, push: Push) -> list[int]:
    revisions = []
    applied = []
    for delta in push.deltas:
        old = heads.find(tx.db, push.machine, delta.key)
        revision = old.revision if old else 0
        if delta.base == revision:
            applied.append((_apply_delta(tx, contents, push.machine, delta, old), delta))
            revision = _revision_after(delta)
        revisions.append(revision)
    for session, delta in applied:  # only now, since the other session of a clash may come later in the push
        events.store_clashes(tx, push.machine, session, delta)
    if push.contact:
        machines.store_contact(tx, push.machine, push.contact)
    return revisions


def _apply_delta(
    tx: Transaction, contents: ContentWriter, machine: str, delta: SessionDelta, old: StoredHead | None
) -> StoredHead:
    """Apply a delta. Return its session, with the revision and the last event from before it."""
    identities = {delta.head.identity, old.identity} if old else {delta.head.identity}
    rankings = {identity: copies.ranked(tx.db, identity) for identity in identities}
    session = heads.store(tx, machine, delta.key, delta.head, old)
    contents.write(session.id, delta)
    events.store_transitions(tx, session, delta)
    tx.db.execute(
        "UPDATE hub_sessions SET revision = ?, last_event = ? WHERE id = ?",
        (_revision_after(delta), events.last_event(session, delta), session.id),
    )
    for identity, ranking in rankings.items():
        copies.resolve(tx.db, identity, ranking, session.id, _changed_keys(delta))
    return session


def _revision_after(delta: SessionDelta) -> int:
    return delta.revision if delta.is_last else delta.base


def _changed_keys(delta: SessionDelta) -> set[int]:
    keys = set(delta.removed_usage)
    keys.update(record.key for record in delta.records)
    keys.update(slot.key for slot in delta.removed)
    keys.update(usage.key for usage in delta.usage)
    return keys
