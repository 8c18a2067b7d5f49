"""Sessions' revisions. One rises with any change to what a hub would be sent of its session.

A revision is the time in microseconds, or one more than the last if that is greater. So a data folder that is put
back from a copy does not give an old number to new content.
"""

import json
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import listed


class Step(NamedTuple):
    """How one transaction changed one session."""

    session: int
    previous: int
    """The revision that the session had before."""
    first_change: int
    """The last change number before the transaction."""
    keys: set[int] | None
    """Of the messages and requests that are new or changed. None if any may have changed, moved or gone."""
    vacated: list[str]
    """The former time of each request that now has another."""


class Revisions:
    """Collects what one transaction changes, and gives those sessions a new revision at its end."""

    def __init__(self, db: Connection, first_change: int) -> None:
        self.steps: list[Step] = []
        """Set by `assign`."""
        self._db = db
        self._first_change = first_change
        self._keys: dict[int, set[int] | None] = {}
        self._vacated: dict[int, list[str]] = {}
        self._has_deletion = False
        self._number = 0

    @property
    def number(self) -> int:
        """The revision that this transaction gives."""
        if not self._number:
            (last,) = self._db.execute("SELECT revision FROM counters").fetchone()
            self._number = max(last + 1, time.time_ns() // 1000)
        return self._number

    def go_past(self, revision: int) -> None:
        self._number = max(self.number, revision + 1)

    def note(self, session: int, keys: Iterable[int] = ()) -> None:
        """Say that a session's own facts or events have changed, and its messages and requests with these keys."""
        noted = self._keys.setdefault(session, set())
        if noted is not None:
            noted.update(keys)

    def note_vacated(self, session: int, times: Iterable[str]) -> None:
        self._vacated.setdefault(session, []).extend(times)

    def note_whole(self, session: int) -> None:
        """Say that any of a session's records may have changed, moved or gone."""
        self._keys[session] = None

    def note_where(self, test: str, *values: object) -> None:
        for (session,) in self._db.execute(f"SELECT id FROM sessions WHERE {test}", values):
            self.note(session)

    def note_named(self, source: int, names: Collection[str]) -> None:
        named = "(SELECT value FROM json_each(?2))"
        self.note_where(f"source = ?1 AND (name IN {named} OR native_id IN {named})", source, json.dumps(list(names)))

    def note_with_children(self, sessions: Collection[int]) -> None:
        """Note sessions, and those that are listed with their names as parents."""
        if not sessions:
            return
        for session in sessions:
            self.note(session)
        identities = f"SELECT identity FROM sessions WHERE id IN {listed(sessions)}"
        self.note_where(f"parent_identity != 0 AND parent_identity IN ({identities})")

    def note_deletion(self, sessions: Collection[int]) -> None:
        """Say that sessions are about to be deleted."""
        self._has_deletion = True
        self.note_with_children(sessions)

    def assign(self) -> None:
        if not self._keys:
            return
        these = f"id IN {listed(self._keys)}"
        before = self._db.execute(f"SELECT id, revision FROM sessions WHERE {these}")
        self.steps = [
            Step(session, previous, self._first_change, self._keys[session], self._vacated.get(session, []))
            for session, previous in before
        ]
        self._db.execute(f"UPDATE sessions SET revision = ? WHERE {these}", (self.number,))
        self._db.execute(
            "UPDATE counters SET revision = ?1, deletion = iif(?2, ?1, deletion)", (self.number, self._has_deletion)
        )
