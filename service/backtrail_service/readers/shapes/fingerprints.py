"""Telling which sessions of a database have changed, when nothing in it says so.

A row that is added, removed or replaced shows in the row ids, which an index gives cheaply. A row that is
updated in place shows only in its content, and a database can hold gigabytes. So content is hashed for the
sessions that were written last, up to a budget. In a database no larger than the budget, that is all of them.
Where the sessions that were touched are known, only those are looked at, and all of them are hashed.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from backtrail_service.readers.database import Database, among, checksum_of, quoted

HASHED_BYTES = 128 << 20
_SESSIONS_A_QUERY = 200


class Extent(NamedTuple):
    """What the index shows of one session's messages."""

    session: object
    messages: int
    rowid_sum: float
    newest_rowid: int


async def sessions_to_hash(db: Database, extents: list[Extent], has_budget: bool) -> Iterator[list[object]]:
    """Return the ids of the newest sessions that fit the budget, in batches for one query each."""
    share = HASHED_BYTES / max(await db.size(), 1)
    messages_left = share * sum(extent.messages for extent in extents)
    chosen = []
    for extent in sorted(extents, key=lambda extent: extent.newest_rowid, reverse=True):
        if has_budget and messages_left <= 0:
            break
        chosen.append(extent.session)
        messages_left -= extent.messages
    return (chosen[start : start + _SESSIONS_A_QUERY] for start in range(0, len(chosen), _SESSIONS_A_QUERY))


async def session_fingerprints(db: Database, table: str, only: Collection[str] | None = None) -> dict[object, str]:
    """Return a fingerprint of the rows of each session, or `only` of some, in a table with the column `session_id`."""
    wanted = among("session_id", only)
    grouped = await db.rows(
        f"""SELECT session_id AS session, count(*) AS messages, total(rowid) AS rowid_sum, max(rowid) AS newest_rowid
            FROM {table} WHERE {wanted.sql} GROUP BY session_id""",
        *wanted.parameters,
    )
    extents = [Extent(**row) for row in grouped]
    fingerprints = {extent.session: f"{extent.messages} {extent.rowid_sum}" for extent in extents}
    checksum = checksum_of("rowid", *map(quoted, await db.columns(table)))
    for batch in await sessions_to_hash(db, extents, has_budget=only is None):
        hashed = await db.rows(
            f"""SELECT session_id, sum({checksum}) AS content FROM {table}
                WHERE session_id IN ({", ".join("?" * len(batch))}) GROUP BY session_id""",
            *batch,
        )
        for row in hashed:
            fingerprints[row["session_id"]] += f" {row['content']}"
    return fingerprints
