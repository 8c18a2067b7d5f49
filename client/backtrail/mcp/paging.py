"""Cutting an answer into pages. The server keeps nothing between them: each page asks the daemon anew."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from backtrail.errors import BacktrailError
from backtrail.mcp.replies import ROOM_FOR_ENTRIES, Facts, Reply, bounded, json_line
from backtrail.v1.common_pb2 import Coverage

_CURSOR = re.compile(r"(\d{1,8})-(\d{1,9})-([0-9a-f]{10})")
_MOST_NEWCOMERS = 200


class Entry(NamedTuple):
    key: object
    """Tells it from the other entries of its answer."""
    facts: Facts
    text: str = ""
    """Never shortened: what does not fit goes on in the next page."""

    @property
    def mark(self) -> str:
        return hashlib.sha256(repr(self.key).encode()).hexdigest()[:10]


class Page:
    """Logs grow between calls, so a cursor finds its entry by a mark. Its index only bounds the search."""

    def __init__(self, cursor: str = "", limit: int = 0) -> None:
        found = _CURSOR.fullmatch(cursor)
        if cursor and not found:
            raise BacktrailError("the cursor must be one that a reply gave", "INVALID_ARGUMENT")
        self._last_start = int(found[1]) + _MOST_NEWCOMERS if found else 0
        self._offset = int(found[2]) if found else 0
        self._awaited_mark = found[3] if found else ""
        self._limit = limit
        self._index = -1
        self._room = ROOM_FOR_ENTRIES
        self._lines: list[str] = []
        self._next = ""

    @property
    def entries_needed(self) -> int:
        """Enough, from the start of the answer, to fill the page and tell whether another follows."""
        return self._last_start + self._limit + 1

    @property
    def is_full(self) -> bool:
        return bool(self._next)

    def add(self, entry: Entry) -> None:
        self._index += 1
        if self._awaited_mark and self._index <= self._last_start and entry.mark == self._awaited_mark:
            self._awaited_mark = ""
        if self._awaited_mark or self.is_full:
            return
        start, self._offset = self._offset, 0
        line = _line(entry, start, start + ROOM_FOR_ENTRIES)
        if _size(line) <= self._room and len(self._lines) < (self._limit or ROOM_FOR_ENTRIES):
            self._lines.append(line)
            self._room -= _size(line)
        elif self._lines and (_size(line) <= ROOM_FOR_ENTRIES or self._limit or self._room < ROOM_FOR_ENTRIES // 2):
            self._end_at(entry, start)
        else:
            self._add_stretch(entry, start)

    def add_all(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.add(entry)

    def reply(self, remark: str = "", *, if_empty: str = "", coverage: Coverage | None = None) -> Reply:
        if self._awaited_mark:
            message = "the cursor is from another call, or the answer has changed; call again without it"
            raise BacktrailError(message, "OUT_OF_RANGE")
        return Reply(remark if self._lines else if_empty or remark, self._lines, self._next, coverage)

    def _add_stretch(self, entry: Entry, start: int) -> None:
        ends = range(start, min(len(entry.text), start + self._room))
        end = ends[bisect_right(ends, self._room, key=lambda end: _size(_line(entry, start, end))) - 1]
        self._lines.append(_line(entry, start, end))
        self._end_at(entry, end)

    def _end_at(self, entry: Entry, offset: int) -> None:
        self._next = f"{self._index}-{offset}-{entry.mark}"


def _line(entry: Entry, start: int, end: int) -> str:
    shown, total = bounded(entry.facts), len(entry.text)
    if start or end < total:
        shown["characters"] = f"{start}-{min(end, total)} of {total}"
    return json_line(shown | ({"text": entry.text[start:end]} if entry.text else {}))


def _size(line: str) -> int:
    return len(line.encode()) + 1
