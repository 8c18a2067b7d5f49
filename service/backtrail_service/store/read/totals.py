"""Reading counts."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from backtrail_service.store.read.sessions import is_listed, labelled
from backtrail_service.store.schema import Connection, Flag
from backtrail_service.store.selection import Selection
from backtrail_service.store.tallies import ACTIVITY, SPENDING, TOOL_USES, Tally


class SessionGroups(NamedTuple):
    """What sessions can be grouped by."""

    source: int
    agent: str
    cwd: str
    model: str


class Activity(NamedTuple):
    session: int
    day: str
    first: int
    last: int
    role: str
    messages: int


class Spending(NamedTuple):
    session: int
    day: str
    first: int
    last: int
    model: str
    provider: str
    service_tier: str
    tier: int
    has_cost: bool
    tokens_in: int
    tokens_out: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    cost: int


def session_groups(db: Connection, selection: Selection, with_cwd: bool) -> dict[int, SessionGroups]:
    cwd = labelled("cwd") if with_cwd else "''"
    query = f"SELECT s.id, s.source, s.agent, {cwd}, s.model FROM sessions s WHERE {is_listed(selection)}"
    return {row[0]: SessionGroups._make(row[1:]) for row in db.execute(query, selection.parameters)}


def activity(db: Connection, selection: Selection, straddles: Callable[[Activity], bool]) -> list[Activity]:
    return _rows(db, selection, ACTIVITY, Activity, straddles)


def spending(db: Connection, selection: Selection, straddles: Callable[[Spending], bool]) -> list[Spending]:
    return _rows(db, selection, SPENDING, Spending, straddles)


def time_as_written(db: Connection, session: int, instant: int) -> str:
    query = f"SELECT time FROM records WHERE session = ? AND instant = ? AND flags & {Flag.COUNTED:d} LIMIT 1"
    return next((time for (time,) in db.execute(query, (session, instant))), "")


def tool_counts(db: Connection, selection: Selection) -> list[tuple[str, int]]:
    """Most called first, then by code point."""
    query = f"SELECT tool, sum(calls) FROM {TOOL_USES.within(selection)} GROUP BY 1 ORDER BY 2 DESC, 1"
    return db.execute(query, selection.parameters).fetchall()


def _rows(
    db: Connection, selection: Selection, tally: Tally, shape: Any, straddles: Callable[[Any], bool]
) -> list[Any]:
    """By day; by the quarter of an hour for sessions with a row that straddles something."""
    query = f"SELECT {', '.join(shape._fields)} FROM "
    rows = list(map(shape._make, db.execute(query + tally.within(selection), selection.parameters)))
    if split := {row.session for row in rows if straddles(row)}:
        finer = db.execute(query + tally.within(replace(selection, sessions=tuple(split)), True), selection.parameters)
        rows = [*(row for row in rows if row.session not in split), *map(shape._make, finer)]
    return rows
