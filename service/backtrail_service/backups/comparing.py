"""Telling what one copy of a session has that another lacks."""

from collections.abc import Collection, Iterable
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from backtrail_service.store.schema import Connection, Flag
from backtrail_service.store.selection import listed


class Entry(NamedTuple):
    """A message or a model request."""

    key: int
    time: str
    """Empty if the log gives none."""
    content: tuple[Any, ...]
    """Of a message, the digests of its pieces."""
    size: int


class Outline(NamedTuple):
    """What some sessions hold, without their text."""

    messages: list[Entry]
    requests: list[Entry]

    @property
    def size(self) -> int:
        return sum(entry.size for entry in (*self.messages, *self.requests))

    def without(self, other: "Outline") -> "Outline":
        return Outline(_lacking(self.messages, other.messages), _lacking(self.requests, other.requests))


def outline_of(db: Connection, sessions: Collection[int]) -> Outline:
    records = db.execute(f"""
        SELECT session, key, iif(flags & {Flag.TIME_GUESSED:d}, '', time), digest, size FROM records
        WHERE session IN {listed(sessions)} ORDER BY session, place, key, piece
    """)
    messages = []
    for (_, key, time), group in groupby(records, itemgetter(0, 1, 2)):
        pieces = list(group)
        digests = tuple(digest for *_, digest, _ in pieces)
        messages.append(Entry(key, time, digests, sum(size for *_, size in pieces)))
    usage = db.execute(f"SELECT key, time, model, tokens_in, tokens_out FROM usage WHERE session IN {listed(sessions)}")
    requests = [
        Entry(key, time, (time, model, tokens_in, tokens_out), tokens_out)
        for key, time, model, tokens_in, tokens_out in usage
    ]
    return Outline(messages, requests)


def keys_of(entries: Iterable[Entry]) -> set[int]:
    return {entry.key for entry in entries}


def _lacking(entries: list[Entry], others: list[Entry]) -> list[Entry]:
    """Return the entries that are not among the others: unchanged, edited under their key, or moved.

    A key alone does not tell, since it may be a line number in a log that went on differently.
    """
    unchanged = {(other.key, other.content) for other in others}
    dated_keys = {(other.key, other.time) for other in others if other.time}
    dated_contents = {other.content for other in others if other.time}
    return [
        entry
        for entry in entries
        if (entry.key, entry.content) not in unchanged
        and (entry.key, entry.time) not in dated_keys
        and entry.content not in dated_contents
    ]
