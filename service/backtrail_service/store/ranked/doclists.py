"""Listing the documents that hold a term.

FTS5 returns them one at a time, which for a common word takes longer than all the scoring. So a long list is read
from the pages of the index's large segments, as "FTS5 Data Structures" in SQLite's manual describes them, and decoded
with numpy. FTS5 itself answers for the small segments, and for any format but the one that is known here.
"""

import sqlite3
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, takewhile
from typing import NamedTuple

import numpy as np

from backtrail_service.matching.terms import FTS_TOKENIZER, any_of
from backtrail_service.ranking.postings import Integers
from backtrail_service.store.ranked.documents import integers
from backtrail_service.store.schema import Connection

_KNOWN_FORMAT = 4
_STRUCTURE_ROW = 10
_COOKIE_BYTES = 4
_SEGMENT_SHIFT = 37
"""A page's row id is its segment, shifted by this, plus its number."""
_MAIN_INDEX = b"0"
"""Comes before each stem."""
_PAGE_HEADER = struct.Struct(">2xH")
"""It tells where the footer starts, which lists where each term on the page starts."""
_STEMMER = f"""
CREATE VIRTUAL TABLE asked USING fts5(text, content = '', tokenize = '{FTS_TOKENIZER}');
CREATE VIRTUAL TABLE stems USING fts5vocab(asked, instance);
"""


class _Segment(NamedTuple):
    id: int
    first_page: int
    last_page: int


class Doclists:
    """Reads the table `words`, which has no detail, gets rising row ids, and never loses a row.

    Up to `short_list` documents, and in a segment of under `large_segment` pages, FTS5 is as fast.
    """

    def __init__(self, db: Connection, short_list: int = 2000, large_segment: int = 128) -> None:
        self._db = db
        self._short_list = short_list
        self._large_segment = large_segment
        self._stemmer = sqlite3.connect(":memory:", check_same_thread=False)
        self._stemmer.executescript(_STEMMER)

    def close(self) -> None:
        self._stemmer.close()

    def holders(self, term: str) -> Integers:
        """Return the row ids of the documents that hold a term, in order."""
        known = self._matching(term, after=-1, limit=self._short_list)
        if len(known) < self._short_list:
            return known
        with suppress(IndexError, ValueError, StopIteration, struct.error):  # if it is damage, FTS5 will tell
            decoded = self.in_large_segments(term)
            if np.array_equal(decoded[: len(known)], known):
                known = decoded
        return np.concatenate([known, self._matching(term, after=int(known[-1]))])

    def in_large_segments(self, term: str) -> Integers:
        """Return the first of a term's documents: those that come before the first small segment."""
        stems = self._stems(term)
        version = self._db.execute("SELECT v FROM words_config WHERE k = 'version'").fetchone()
        if len(stems) != 1 or version != (_KNOWN_FORMAT,):
            return np.zeros(0, np.int64)
        large = takewhile(lambda each: each.last_page - each.first_page + 1 >= self._large_segment, self._segments())
        key = _MAIN_INDEX + stems[0]
        return _row_ids([piece for segment in large for piece in self._pieces(segment, key) if piece])

    def _matching(self, term: str, after: int, limit: int = -1) -> Integers:
        rows = "SELECT rowid AS number FROM words WHERE words MATCH ? AND rowid > ? LIMIT ?"
        return integers(self._db, f"SELECT group_concat(number) FROM ({rows})", (any_of([term]), after, limit))

    def _stems(self, term: str) -> list[bytes]:
        try:
            self._stemmer.execute("INSERT INTO asked (rowid, text) VALUES (1, ?)", (term,))
            return [stem for (stem,) in self._stemmer.execute("SELECT CAST(term AS BLOB) FROM stems")]
        finally:
            self._stemmer.rollback()

    def _segments(self) -> list[_Segment]:
        """Return the segments, the oldest first."""
        (structure,) = self._db.execute("SELECT block FROM words_data WHERE id = ?", (_STRUCTURE_ROW,)).fetchone()
        levels, _segments, _writes, *rest = _varints(structure[_COOKIE_BYTES:])
        numbers = iter(rest)
        segments: list[_Segment] = []
        for _ in range(levels):  # each is older than the one before
            _being_merged = next(numbers)
            count = next(numbers)
            segments[:0] = [_Segment(next(numbers), next(numbers), next(numbers)) for _ in range(count)]
        return [segment for segment in segments if segment.first_page]  # a merge may have emptied one

    def _pieces(self, segment: _Segment, key: bytes) -> Iterator[bytes]:
        """Yield the part of a term's list that is on each page."""
        query = "SELECT pgno >> 1 FROM words_idx WHERE segid = ? AND term <= ? ORDER BY term DESC LIMIT 1"
        (number,) = self._db.execute(query, (segment.id, key)).fetchone() or (0,)
        base = segment.id << _SEGMENT_SHIFT
        row_ids = (base + max(number, segment.first_page), base + segment.last_page)
        pages = self._db.execute("SELECT block FROM words_data WHERE id BETWEEN ? AND ? ORDER BY id", row_ids)
        try:
            (page,) = next(pages)
            piece, is_last_on_page = _list_on_page(page, key)
            yield piece
            for (page,) in pages if is_last_on_page else ():
                bounds = _term_bounds(page)
                yield page[_PAGE_HEADER.size : bounds[0]]
                if len(bounds) > 1:
                    return
        finally:
            pages.close()


def _term_bounds(page: bytes) -> list[int]:
    """Return where each term on a page starts, and then where the last one's list ends."""
    (footer,) = _PAGE_HEADER.unpack_from(page)
    return [*accumulate(_varints(page[footer:])), footer]


def _list_on_page(page: bytes, key: bytes) -> tuple[bytes, bool]:
    """Return the start of a term's list, if it is on this page, and whether it may go on to the next."""
    bounds = _term_bounds(page)
    term = b""
    for number, start in enumerate(bounds[:-1]):
        # A term after the first leaves out the bytes that it shares with the one before.
        shared, offset = _varint_at(page, start) if number else (0, start)
        size, offset = _varint_at(page, offset)
        term = term[:shared] + page[offset : offset + size]
        if term == key:
            return page[offset + size : bounds[number + 1]], number + 2 == len(bounds)
        if term > key:
            break
    return b"", False


def _varint_at(data: bytes, offset: int) -> tuple[int, int]:
    """Return a number that is written in seven bits a byte, and the offset after it."""
    value = 0
    while data[offset] & 0x80:
        value = (value | data[offset] & 0x7F) << 7
        offset += 1
    return value | data[offset], offset + 1


def _varints(data: bytes) -> Iterator[int]:
    value = 0
    for byte in data:
        if byte & 0x80:
            value = (value | byte & 0x7F) << 7
        else:
            yield value | byte
            value = 0


def _row_ids(pieces: list[bytes]) -> Integers:
    """Decode pieces of a list. Each has a row id, and then the step to each next one, as varints."""
    if not pieces:
        return np.zeros(0, np.int64)
    data = np.frombuffer(b"".join(pieces), np.uint8)
    ends = np.flatnonzero(data < 0x80)
    steps = data[ends].astype(np.int64)
    leading = np.flatnonzero(data >= 0x80)
    owners = leading - np.arange(len(leading))
    np.add.at(steps, owners, (data[leading] & 0x7F).astype(np.int64) << 7 * (ends[owners] - leading))
    starts = ends.searchsorted([0, *accumulate(map(len, pieces[:-1]))])
    steps[starts[1:]] -= np.add.reduceat(steps, starts)[:-1]
    return steps.cumsum()
