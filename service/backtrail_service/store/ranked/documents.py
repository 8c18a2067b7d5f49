"""Which records the ranked index holds, and which of those a call selects.

There are two kinds of document: conversation, and tool text. In the postings, `is_tool` tells them apart.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail_service.ranking.parts import RANKED_PARTS
from backtrail_service.ranking.postings import Integers
from backtrail_service.records import Part
from backtrail_service.store.blocks import BlockCache
from backtrail_service.store.read.feed import ChangeRange
from backtrail_service.store.schema import PART_CODES, PARTS, Connection, Flag
from backtrail_service.store.selection import Selection, listed

IS_RANKED = f"r.part IN {listed(PART_CODES[part] for part in RANKED_PARTS)}"
"""The test for conversation."""
_IS_TELLING_CALL = f"r.part = {PART_CODES[Part.TOOL_CALL]} AND (r.flags & {Flag.COMMAND:d} OR r.files != '')"
_IS_FAILED_RESULT = f"r.part = {PART_CODES[Part.TOOL_RESULT]} AND r.flags & {Flag.FAILED:d}"
_IS_TOOL_TEXT = f"({_IS_TELLING_CALL} OR {_IS_FAILED_RESULT}) AND NOT r.flags & {Flag.ECHO:d}"
IS_INDEXED = f"({IS_RANKED} OR {_IS_TOOL_TEXT})"


class RankedDocument(NamedTuple):
    record: int
    session: int
    time: str
    text: bytes


class ToolDocument(NamedTuple):
    """A call that ran a command or named files, or a result that tells of a failure."""

    record: int
    session: int
    part: Part | None
    files: str
    facts: str
    text: bytes
    """Empty for a call that ran no command."""


def conversation(db: Connection, changes: ChangeRange) -> list[RankedDocument]:
    """Return the messages and summaries that were written in a range of changes."""
    texts = BlockCache(db)
    rows = db.execute(f"""
        SELECT r.id, r.session, iif(r.instant, r.time, ''), r.block, r.start, r.size FROM records r
        WHERE {changes.test} AND {IS_RANKED} ORDER BY r.id
    """)
    return [RankedDocument(record, session, time, texts.text(*location)) for record, session, time, *location in rows]


def tool_documents(db: Connection, changes: ChangeRange, also: list[int]) -> Iterator[ToolDocument]:
    """Yield the tool records to index: those written in a range of changes, and `also` those of these numbers."""
    texts = BlockCache(db)
    needs_text = f"r.part = {PART_CODES[Part.TOOL_RESULT]} OR r.flags & {Flag.COMMAND:d}"
    columns = f"r.id, r.session, r.part, r.files, r.facts, r.block, r.start, iif({needs_text}, r.size, 0)"
    for test in (f"r.id IN {listed(also)}", changes.test):
        rows = db.execute(f"SELECT {columns} FROM records r NOT INDEXED WHERE {test} AND {_IS_TOOL_TEXT} ORDER BY r.id")
        for record, session, part, files, facts, *location in rows:
            yield ToolDocument(record, session, PARTS[part], files, facts, texts.text(*location))


def selected(db: Connection, selection: Selection, documents: NDArray[Any]) -> NDArray[np.bool_]:
    """Tell for each document whether it is selected."""
    sessions = f"FROM sessions s WHERE {selection.of_sessions_in_time}"
    session_ids = integers(db, f"SELECT group_concat(s.id) {sessions}", selection.parameters)
    in_sessions = of_sessions(documents, session_ids)
    if selection.filters_records:
        query = f"""SELECT group_concat(r.id) FROM records r
                    WHERE r.session IN (SELECT s.id {sessions}) AND {IS_INDEXED} AND {selection.of_records}"""
        return in_sessions & np.isin(documents["record"], integers(db, query, selection.parameters))
    copies = f"""SELECT group_concat(r.id) FROM copies c CROSS JOIN records r ON r.session = c.session AND r.key = c.key
                 WHERE c.source IN {selection.source_list}"""
    copied = integers(db, copies)
    return in_sessions & ~np.isin(documents["record"], copied) if len(copied) else in_sessions


def of_sessions(documents: NDArray[Any], sessions: Integers) -> NDArray[np.bool_]:
    """Tell for each document whether it is in one of these sessions."""
    is_wanted = np.zeros(sessions.max(initial=0) + 2, np.bool_)
    is_wanted[sessions] = True
    return is_wanted.take(documents["session"], mode="clip")  # the last stands for all greater ids


def integers(db: Connection, query: str, parameters: Any = ()) -> Integers:
    """Run a query for one `group_concat`. A string of numbers leaves SQLite many times faster than a row for each."""
    (joined,) = db.execute(query, parameters).fetchone()
    return np.fromstring(joined or "", np.int64, sep=",")
