"""Reading counts."""

import json
from collections.abc import Callable
from typing import NamedTuple

from backtrail_service.store.schema import Connection, Flag
from backtrail_service.store.selection import Selection
from backtrail_service.store.sessions import is_listed, labelled
from backtrail_service.store.tallies import ACTIVITY, SPENDING, TOOL_USES


class SessionGroups(NamedTuple):
    """What sessions can be grouped by."""

    source: int
    agent: str
    cwd: str
    model: str


class Activity(NamedTuple):
    session: int
    day: str
    quarter: int
    messages: int
    first: int
    last: int


class Spending(NamedTuple):
    session: int
    day: str
    quarter: int
    model: str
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


def activity(db: Connection, selection: Selection, by_quarter: bool) -> list[Activity]:
    query = f"""SELECT session, day, min(quarter), sum(messages), min(first), max(last)
                FROM {ACTIVITY.within(selection)} GROUP BY session, day{", quarter" * by_quarter}"""
    return list(map(Activity._make, db.execute(query, selection.parameters)))


def roles(db: Connection, selection: Selection) -> dict[str, int]:
    return dict(
        db.execute(f"SELECT role, sum(messages) FROM {ACTIVITY.within(selection)} GROUP BY 1", selection.parameters)
    )


def spending(db: Connection, selection: Selection, by_quarter: bool, varies: Callable[[str], bool]) -> list[Spending]:
    """A model for which `varies` is always told by the quarter of an hour."""
    models = [model for (model,) in db.execute("SELECT DISTINCT model FROM spending") if by_quarter or varies(model)]
    sums = ", ".join(f"sum({name})" for name in Spending._fields[6:])
    query = f"""SELECT session, day, min(quarter), model, tier, has_cost, {sums} FROM {SPENDING.within(selection)}
                GROUP BY session, day, model, tier, has_cost,
                         quarter * (model IN (SELECT value FROM json_each(:models)))"""
    return list(map(Spending._make, db.execute(query, {**selection.parameters, "models": json.dumps(models)})))


def time_as_written(db: Connection, session: int, instant: int) -> str:
    query = f"SELECT min(time) FROM records WHERE session = ? AND instant = ? AND flags & {Flag.COUNTED:d}"
    return str(db.execute(query, (session, instant)).fetchone()[0] or "")


def tool_counts(db: Connection, selection: Selection) -> list[tuple[str, int]]:
    """Most called first, then by code point."""
    query = f"SELECT tool, sum(calls) FROM {TOOL_USES.within(selection)} GROUP BY 1 ORDER BY 2 DESC, 1"
    return db.execute(query, selection.parameters).fetchall()
