"""Marking what a session has inherited on its machine, and what it shares with its copies on the hub.

`hub/engine.py` has the rule. A row of the store's `copies` hides a message wherever its source is in the filter:
that is the session's own source for what it inherited, and a higher copy's for what they share.
"""

from collections import defaultdict
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import listed


class Copy(NamedTuple):
    id: int
    source: int
    machine: str
    log: str
    """Its key; for a remnant, that of its live session."""

    def shares_log_with(self, other: "Copy") -> bool:
        return self.machine == other.machine and self.log == other.log


class _Messages(NamedTuple):
    """Some of a session's messages and requests, by key."""

    own: dict[int, set[int]]
    """The contents of each one's pieces."""
    inherited: set[int]


def ranked(db: Connection, identity: int) -> list[Copy]:
    """Return the sessions that have an identity, the highest first."""
    query = """SELECT s.id, s.source, h.machine, coalesce(s.former_slot, s.slot)
               FROM sessions s JOIN hub_sessions h USING (id) WHERE s.identity = ?
               ORDER BY h.own_records DESC, h.machine, h.key"""
    return list(map(Copy._make, db.execute(query, (identity,))))


def resolve(db: Connection, identity: int, before: list[Copy], session: int, keys: Collection[int]) -> None:
    """Bring the marks up to date after a session has come, gone, or changed in these keys.

    `before` is the ranking from before that. While it stands, the work does not grow with the session's length.
    """
    after = ranked(db, identity)
    of_keys = f"key IN {listed(keys)}" if after == before else "1"
    if after != before:
        _store_ranks(db, after)
    changed_sources = {copy.source for copy in (*before, *after) if copy.id == session}

    @cache
    def messages_of(copy: Copy) -> _Messages:
        return _messages(db, copy.id, of_keys)

    for rank, copy in enumerate(after):
        # Of another session's marks, only those that name the changed one's source can be out of date.
        higher = [other for other in after[:rank] if not other.shares_log_with(copy)]
        of_sources = "1"
        if copy.id != session:
            higher = [other for other in higher if other.source in changed_sources]
            of_sources = f"source IN {listed(changed_sources)}"
        messages = messages_of(copy)
        marks = {(key, other.source) for other in higher for key in _shared(messages, messages_of(other))}
        if copy.id == session or copy.source in changed_sources:
            marks.update((key, copy.source) for key in messages.inherited)
        _store_marks(db, copy.id, marks, f"{of_keys} AND {of_sources}")


def _store_ranks(db: Connection, copies: list[Copy]) -> None:
    for rank, copy in enumerate(copies):
        is_first = all(other.shares_log_with(copy) for other in copies[:rank])
        db.execute("UPDATE sessions SET twin = ?1 WHERE id = ?2 AND twin != ?1", (0 if is_first else rank, copy.id))


def _messages(db: Connection, session: int, where: str) -> _Messages:
    messages = _Messages(defaultdict(set), set())
    query = f"SELECT key, content, inherited FROM hub_stamps WHERE session = ? AND {where}"
    for key, content, is_inherited in db.execute(query, (session,)):
        if is_inherited:
            messages.inherited.add(key)
        else:
            messages.own[key].add(content)
    return messages


def _shared(lower: _Messages, higher: _Messages) -> list[int]:
    return [key for key in lower.own.keys() & higher.own.keys() if lower.own[key] <= higher.own[key]]


def _store_marks(db: Connection, session: int, marks: set[tuple[int, int]], where: str) -> None:
    """Make these the marks of a session, among those that pass a test. A mark is a key and a source."""
    stored = set(db.execute(f"SELECT key, source FROM copies WHERE session = ? AND {where}", (session,)))
    db.executemany(f"DELETE FROM copies WHERE session = {session:d} AND key = ? AND source = ?", stored - marks)
    db.executemany(f"INSERT INTO copies VALUES ({session:d}, ?, ?)", marks - stored)
