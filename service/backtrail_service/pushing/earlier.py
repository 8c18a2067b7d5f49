"""The sessions that a hub has from an earlier store of this machine. It may have their last copies."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from backtrail_service.deltas import HeldSession, Slot
from backtrail_service.pushing.keys import message_keys
from backtrail_service.pushing.link import Link
from backtrail_service.pushing.listing import changed_sessions
from backtrail_service.pushing.plan import Plan
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import listed
from backtrail_service.store.store import Store


class Successors(NamedTuple):
    barred: set[int]
    """The identities that are purged, excluded, or outside the limits."""
    sent: dict[int, list[int]]
    """By identity, this store's sessions that are sent."""


def find_successors(db: Connection, plan: Plan, earlier: Sequence[HeldSession]) -> Successors:
    identities = listed({held.identity for held in earlier})
    query = f"""SELECT identity FROM tombstones WHERE identity IN {identities}
                UNION SELECT mark FROM excluded WHERE mark IN {identities}"""
    barred = {identity for (identity,) in db.execute(query)}
    wanted = changed_sessions(db, plan).wanted
    sent: dict[int, list[int]] = {}
    kept_back = set()
    query = f"""SELECT s.id, s.identity FROM sessions s JOIN sources o ON o.id = s.source
                WHERE s.identity IN {identities} AND NOT o.transient"""
    for session, identity in db.execute(query):
        if session in wanted:
            sent.setdefault(identity, []).append(session)
        else:
            kept_back.add(identity)
    return Successors(barred | (kept_back - sent.keys()), sent)


async def is_superseded(store: Store, link: Link, held: HeldSession, successors: Collection[int]) -> bool:
    """Whether these sessions have a record in each slot in which the earlier one has."""
    stamps = await link.stamps(held.key)
    return stamps.records.keys() <= await store.read(_slots, successors)


def _slots(db: Connection, sessions: Collection[int]) -> set[Slot]:
    slots = set()
    for session in sessions:
        keys = message_keys(db, session)
        rows = db.execute("SELECT key, piece FROM records WHERE session = ?", (session,))
        slots |= {Slot(keys[key], piece) for key, piece in rows}
    return slots
