"""Counting sessions, messages, tokens and cost."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from backtrail_service.errors import InvalidArgumentError
from backtrail_service.query.groups import project_keys, top_sessions
from backtrail_service.query.prices import list_price, spans_prices, unpriced_name
from backtrail_service.records import Session
from backtrail_service.results import (
    NANODOLLARS,
    QUARTER_MS,
    Activity,
    Counts,
    Moment,
    SessionGroups,
    Spending,
    ToolCount,
)
from backtrail_service.views import View

GROUPINGS = ("day", "week", "month", "agent", "model", "project", "session", "machine")
_MOST_DAILY_GROUPS = 10
_MOST_DAYS_A_GROUP = 3000
"""Together they keep an answer within one response."""

_GroupOf = Callable[[int, str, str], str]
"""Takes a session, a day and a model, and returns the key of their group."""


class Group(NamedTuple):
    by: str
    key: str


@dataclass(slots=True)
class Totals:
    sessions: set[int] = field(default_factory=set)
    messages: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    cache_read: int = 0
    cache_write: int = 0
    nanodollars: int = 0
    listed_nanodollars: int = 0
    """For the requests whose log has no cost."""
    unpriced_models: set[str] = field(default_factory=set)
    earliest: Moment | None = None
    latest: Moment | None = None
    first: str = ""
    """The earliest time, as its log wrote it."""
    last: str = ""

    @property
    def cost(self) -> float:
        return self.nanodollars / NANODOLLARS

    @property
    def cost_estimated(self) -> float:
        return (self.nanodollars + self.listed_nanodollars) / NANODOLLARS

    @property
    def weight(self) -> tuple[float, int, int]:
        """What groups are ranked by: cost, and where that is unknown, tokens and then messages."""
        return self.cost_estimated, self.tokens_in + self.tokens_out, self.messages

    def add_activity(self, row: Activity) -> None:
        self.sessions.add(row.session)
        self.messages += row.messages
        if row.day:
            self._stretch(Moment(row.first, row.session), Moment(row.last, row.session))

    def add_spending(self, row: Spending) -> None:
        self.sessions.add(row.session)
        self.tokens_in += row.tokens_in
        self.tokens_out += row.tokens_out
        self.cache_read += row.cache_read
        self.cache_write += row.cache_write
        if row.has_cost:
            self.nanodollars += row.cost
            return
        price = list_price(row)
        if price is None:
            self.unpriced_models.add(unpriced_name(row))
        else:
            self.listed_nanodollars += price

    def add(self, other: "Totals") -> None:
        self.sessions |= other.sessions
        self.messages += other.messages
        self.tokens_in += other.tokens_in
        self.tokens_out += other.tokens_out
        self.cache_read += other.cache_read
        self.cache_write += other.cache_write
        self.nanodollars += other.nanodollars
        self.listed_nanodollars += other.listed_nanodollars
        self.unpriced_models |= other.unpriced_models
        if other.earliest and other.latest:
            self._stretch(other.earliest, other.latest)

    def _stretch(self, earliest: Moment, latest: Moment) -> None:
        if self.earliest is None or earliest < self.earliest:
            self.earliest = earliest
        if self.latest is None or latest > self.latest:
            self.latest = latest


@dataclass
class Stats:
    totals: Totals
    roles: dict[str, int]
    days: dict[str, Totals]
    sources: dict[str, Totals]
    groups: dict[str, Totals]
    """In order of key; by session, the dearest first."""
    sessions: dict[str, Session] = field(default_factory=dict)
    """By session: the one that heads each group, masked."""
    days_of_groups: dict[str, dict[str, Totals]] = field(default_factory=dict)


async def get_stats(
    view: View, by: str = "", timezone: str = "", daily_groups: int = 0, within: Group | None = None
) -> Stats:
    """Count a view, or one group of it. Days are those that the logs wrote, unless a time zone is given."""
    _check_grouping(view, by)
    _check_grouping(view, within.by if within else "")
    if daily_groups > _MOST_DAILY_GROUPS:
        raise InvalidArgumentError(f"at most {_MOST_DAILY_GROUPS} groups can be counted by day")
    calendar = await asyncio.to_thread(_Calendar, timezone) if timezone else _Calendar("")
    counts = await view.index.counts(view.filter)
    if straddling := await asyncio.to_thread(_straddling_sessions, counts, calendar):
        finer = await view.index.counts(view.filter.only(straddling), by_quarter_hour=True)
        counts = counts._replace(
            activity=[row for row in counts.activity if row.session not in straddling] + finer.activity,
            spending=[row for row in counts.spending if row.session not in straddling] + finer.spending,
        )
    heads = await top_sessions(view) if by == "session" or (within and within.by == "session") else {}
    if within:
        counts = _only(within.key, counts, await _grouping(view, within.by, counts.sessions, heads), calendar)
    group_of = await _grouping(view, by, counts.sessions, heads)
    cells = await asyncio.to_thread(_cells, counts, group_of, calendar)
    stats = await asyncio.to_thread(_sum_up, cells, counts, view, is_grouped=bool(by))
    dearest_first = sorted(stats.groups, key=lambda group: stats.groups[group].weight, reverse=True)
    stats.days_of_groups = {group: _days_of(group, cells) for group in dearest_first[:daily_groups]}
    if by == "session":
        stats.groups = {group: stats.groups[group] for group in dearest_first}
        stats.sessions = {head.name: head for head in heads.values()}
    await _spell_times(view, [stats.totals, *stats.sources.values()])
    return stats


async def count_tools(view: View) -> list[ToolCount]:
    tools = await view.index.tool_counts(view.filter)
    return [tool._replace(name=view.masker.mask(tool.name)) for tool in tools]


class _Calendar:
    """Tells the day of a row: in a time zone, or else as its log wrote it."""

    def __init__(self, timezone: str) -> None:
        self._day_of_quarter = _day_in(timezone) if timezone else None

    def day(self, row: Activity | Spending) -> str:
        if row.day and self._day_of_quarter:
            return self._day_of_quarter(row.first // QUARTER_MS)
        return row.day

    def spans_days(self, row: Activity | Spending) -> bool:
        if self._day_of_quarter is None:
            return False
        return self._day_of_quarter(row.first // QUARTER_MS) != self._day_of_quarter(row.last // QUARTER_MS)


class _Cell(NamedTuple):
    source: int
    day: str
    group: str


def _straddling_sessions(counts: Counts, calendar: _Calendar) -> set[int]:
    """Return the sessions with a row that spans midnight or a change of price, and so must be split."""
    sessions = {row.session for row in counts.activity if calendar.spans_days(row)}
    return sessions | {row.session for row in counts.spending if calendar.spans_days(row) or spans_prices(row)}


def _check_grouping(view: View, by: str) -> None:
    if by and by not in GROUPINGS:
        raise InvalidArgumentError(f"cannot group by {by!r}; choose from {', '.join(GROUPINGS)}")
    if by == "machine" and not view.is_on_hub:
        raise InvalidArgumentError("only a hub knows machines; add --hub", "NO_HUB")


def _only(key: str, counts: Counts, group_of: _GroupOf, calendar: _Calendar) -> Counts:
    """Return the rows of one group, and the sessions that they belong to."""
    sessions = counts.sessions
    activity = [
        row for row in counts.activity if group_of(row.session, calendar.day(row), sessions[row.session].model) == key
    ]
    spending = [row for row in counts.spending if group_of(row.session, calendar.day(row), row.model) == key]
    kept = {row.session for row in activity} | {row.session for row in spending}
    return Counts({session: sessions[session] for session in kept}, activity, spending)


def _cells(counts: Counts, group_of: _GroupOf, calendar: _Calendar) -> dict[_Cell, Totals]:
    """Rows are many, so each is added to one cell only, and the cells to the totals."""
    sessions = counts.sessions
    cells: dict[_Cell, Totals] = defaultdict(Totals)

    def cell(row: Activity | Spending, model: str) -> Totals:
        day = calendar.day(row)
        return cells[_Cell(sessions[row.session].source, day, group_of(row.session, day, model))]

    for activity in counts.activity:
        cell(activity, sessions[activity.session].model).add_activity(activity)
    for spending in counts.spending:
        cell(spending, spending.model).add_spending(spending)
    return cells


def _days_of(group: str, cells: dict[_Cell, Totals]) -> dict[str, Totals]:
    days: dict[str, Totals] = defaultdict(Totals)
    for key, counted in cells.items():
        if key.group == group and key.day:
            days[key.day].add(counted)
    return {day: days[day] for day in sorted(days)[-_MOST_DAYS_A_GROUP:]}


def _sum_up(cells: dict[_Cell, Totals], counts: Counts, view: View, is_grouped: bool) -> Stats:
    sessions = counts.sessions
    roles: dict[str, int] = defaultdict(int)
    for activity in counts.activity:
        roles[activity.role] += activity.messages
    totals = Totals()
    days: dict[str, Totals] = defaultdict(Totals)
    groups: dict[str, Totals] = defaultdict(Totals)
    sources = defaultdict(Totals, {source.name: Totals() for source in view.coverage.sources})
    for key, counted in cells.items():
        for each in (totals, sources[view.sources[key.source].name], days[key.day], groups[key.group]):
            each.add(counted)
    if not view.filter.filters_records:  # then a session without messages counts too
        totals.sessions.update(sessions)
        for session, facts in sessions.items():
            sources[view.sources[facts.source].name].sessions.add(session)
    return Stats(
        totals=totals,
        roles=roles,
        days={day: days[day] for day in sorted(days) if day},
        sources=sources,
        groups={group: groups[group] for group in sorted(groups) if is_grouped},
    )


async def _spell_times(view: View, all_totals: list[Totals]) -> None:
    moments = {moment for totals in all_totals for moment in (totals.earliest, totals.latest) if moment}
    times = await view.index.times_as_written(moments)
    for totals in all_totals:
        if totals.earliest and totals.latest:
            totals.first = times.get(totals.earliest, "")
            totals.last = times.get(totals.latest, "")


async def _grouping(view: View, by: str, sessions: dict[int, SessionGroups], heads: dict[int, Session]) -> _GroupOf:
    keys: dict[int, str] = {}
    if by == "project":
        keys = await project_keys(view)
    elif by == "machine":
        keys = {session: view.sources[facts.source].machine for session, facts in sessions.items()}
    elif by == "session":
        keys = {session: head.name for session, head in heads.items()}
    monday = cache(_monday)
    groupings: dict[str, _GroupOf] = {
        "": lambda session, day, model: "",
        "day": lambda session, day, model: day,
        "week": lambda session, day, model: day and monday(day),
        "month": lambda session, day, model: day[:7],
        "agent": lambda session, day, model: sessions[session].agent,
        "model": lambda session, day, model: model,
        "project": lambda session, day, model: keys.get(session, ""),
        "machine": lambda session, day, model: keys.get(session, ""),
        "session": lambda session, day, model: keys.get(session, ""),
    }
    return groupings[by]


def _monday(day: str) -> str:
    try:
        when = date.fromisoformat(day)
    except ValueError:  # a plugin, or a hub's machine, can write any day
        return day
    return (when - timedelta(days=when.weekday())).isoformat()


def _day_in(timezone: str) -> Callable[[int], str]:
    name = _zone_names().get(timezone.strip().lower())
    if name is None:
        raise InvalidArgumentError(f"unknown time zone {timezone!r}; write it like Asia/Tokyo or UTC", "BAD_TIMEZONE")
    zone = ZoneInfo(name)
    return cache(lambda quarter: datetime.fromtimestamp(quarter * QUARTER_MS / 1000, zone).date().isoformat())


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}
