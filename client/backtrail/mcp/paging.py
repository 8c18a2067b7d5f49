"""Cutting an answer into pages. The server keeps nothing between them: each page asks the daemon anew."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from backtrail.errors import BacktrailError
from backtrail.mcp.replies import ROOM_FOR_ENTRIES, Facts, Reply, bounded, json_line
from backtrail.v1.common_pb2 import Coverage

_CURSOR = re.compile(r"(?P<index>\d{1,8})-(?P<offset>\d{1,9})-(?P<mark>[0-9a-f]{10})")
_MOST_NEWCOMERS = 200
"""How many new entries may have come before the cursor's own since the last page."""


class Entry(NamedTuple):
    """One item of an answer, which becomes a line of JSON."""

    key: object
    """Tells it from the other entries of its answer."""
    facts: Facts
    text: str = ""
    """Never shortened: what does not fit goes on in the next page."""

    @property
    def mark(self) -> str:
        """A short hash of the key, by which a cursor names this entry."""
        return hashlib.sha256(repr(self.key).encode()).hexdigest()[:10]


class Page:
    """Takes an answer's entries from its start, and keeps those from the cursor on that fit in one reply.

    Logs grow between calls, so a cursor finds its entry by a mark. Its index only bounds the search.
    """

    def __init__(self, cursor: str = "", limit: int = 0) -> None:
        found = _CURSOR.fullmatch(cursor)
        if cursor and not found:
            raise BacktrailError("the cursor must be one that a reply gave", "INVALID_ARGUMENT")
        self._last_start = int(found["index"]) + _MOST_NEWCOMERS if found else 0
        self._offset = int(found["offset"]) if found else 0
        self._awaited_mark = found["mark"] if found else ""
        self._limit = limit
        self._index = -1
        self._room = ROOM_FOR_ENTRIES
        self._lines: list[str] = []
        self._next = ""

    @property
    def entries_needed(self) -> int:
        """How many entries, from the start of the answer, fill the page and tell whether another follows."""
        return self._last_start + self._limit + 1

    @property
    def is_full(self) -> bool:
        return bool(self._next)

    def add(self, entry: Entry) -> None:
        """Take the answer's next entry: skip it, keep it, keep a part of it, or end the page before it."""
        self._index += 1
        if self._awaited_mark and self._index <= self._last_start and entry.mark == self._awaited_mark:
            self._awaited_mark = ""
        if self._awaited_mark or self.is_full:
            return
        start = self._offset
        self._offset = 0
        line = _line(entry, start, start + ROOM_FOR_ENTRIES)
        size = _size(line)
        is_at_limit = self._limit > 0 and len(self._lines) >= self._limit
        if size <= self._room and not is_at_limit:
            self._lines.append(line)
            self._room -= size
        elif self._should_begin_next_page(size):
            self._end_at(entry, start)
        else:
            self._add_part(entry, start)

    def add_all(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.add(entry)

    def reply(self, remark: str = "", *, if_empty: str = "", coverage: Coverage | None = None) -> Reply:
        if self._awaited_mark:
            message = "the cursor is from another call, or the answer has changed; call again without it"
            raise BacktrailError(message, "OUT_OF_RANGE")
        if if_empty and not self._lines:
            remark = if_empty
        return Reply(remark=remark, lines=self._lines, cursor=self._next, coverage=coverage)

    def _should_begin_next_page(self, size: int) -> bool:
        """Tell whether an entry that does not fit is better left whole for the next page than split here."""
        if not self._lines:
            return False
        fits_an_empty_page = size <= ROOM_FOR_ENTRIES
        is_half_full = self._room < ROOM_FOR_ENTRIES // 2
        return fits_an_empty_page or self._limit > 0 or is_half_full

    def _add_part(self, entry: Entry, start: int) -> None:
        """Fill the page with as much of the entry's text as fits."""
        ends = range(start, min(len(entry.text), start + self._room))
        fitting = bisect_right(ends, self._room, key=lambda end: _size(_line(entry, start, end)))
        end = ends[fitting - 1]
        self._lines.append(_line(entry, start, end))
        self._end_at(entry, end)

    def _end_at(self, entry: Entry, offset: int) -> None:
        self._next = f"{self._index}-{offset}-{entry.mark}"


def _line(entry: Entry, start: int, end: int) -> str:
    """Return the entry as JSON, with its text from `start` to `end`."""
    shown = bounded(entry.facts)
    total = len(entry.text)
    if start or end < total:
        shown["characters"] = f"{start}-{min(end, total)} of {total}"
    if entry.text:
        shown["text"] = entry.text[start:end]
    return json_line(shown)


def _size(line: str) -> int:
    return len(line.encode()) + 1
