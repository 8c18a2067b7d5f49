"""Which records the ranked index holds, and which of those a call selects."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail_service.records import Part
from backtrail_service.store.blocks import BlockCache
from backtrail_service.store.read.feed import ChangeRange
from backtrail_service.store.schema import PART_CODES, Connection
from backtrail_service.store.selection import Selection, listed

RANKED_PARTS = (Part.MESSAGE, Part.SUMMARY)
IS_RANKED = f"r.part IN {listed(PART_CODES[part] for part in RANKED_PARTS)}"

Integers = NDArray[np.int64]


class RankedDocument(NamedTuple):
    record: int
    session: int
    time: str
    text: bytes


def conversation(db: Connection, changes: ChangeRange) -> list[RankedDocument]:
    """Return the records to index that were written in a range of changes."""
    texts = BlockCache(db)
    rows = db.execute(f"""
        SELECT r.id, r.session, iif(r.instant, r.time, ''), r.block, r.start, r.size FROM records r
        WHERE {changes.test} AND {IS_RANKED} ORDER BY r.id
    """)
    return [RankedDocument(record, session, time, texts.text(*location)) for record, session, time, *location in rows]


def selected(db: Connection, selection: Selection, documents: NDArray[Any]) -> NDArray[np.bool_]:
    """Tell for each document whether it is selected."""
    sessions = f"FROM sessions s WHERE {selection.of_sessions_in_time}"
    session_ids = integers(db, f"SELECT group_concat(s.id) {sessions}", selection.parameters)
    in_sessions = np.isin(documents["session"], session_ids)
    if selection.filters_records:
        query = f"""SELECT group_concat(r.id) FROM records r
                    WHERE r.session IN (SELECT s.id {sessions}) AND {IS_RANKED} AND {selection.of_records}"""
        return in_sessions & np.isin(documents["record"], integers(db, query, selection.parameters))
    copies = f"""SELECT group_concat(r.id) FROM copies c CROSS JOIN records r ON r.session = c.session AND r.key = c.key
                 WHERE c.source IN {selection.source_list}"""
    return in_sessions & ~np.isin(documents["record"], integers(db, copies))


def integers(db: Connection, query: str, parameters: Any = ()) -> Integers:
    """Run a query for one `group_concat`. A string of numbers leaves SQLite many times faster than a row for each."""
    (joined,) = db.execute(query, parameters).fetchone()
    return np.fromstring(joined or "", np.int64, sep=",")
