"""Counting sessions, messages, tokens and cost."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from backtrail_service.errors import InvalidArgumentError
from backtrail_service.query.prices import list_price, spans_prices, unpriced_name
from backtrail_service.query.scope import View
from backtrail_service.sources.projects import project_of
from backtrail_service.store.read import totals
from backtrail_service.store.read.totals import Activity, SessionGroups, Spending
from backtrail_service.store.schema import Connection
from backtrail_service.store.tallies import QUARTER_MS
from backtrail_service.store.write.packing import NANODOLLARS

GROUPINGS = ("day", "week", "month", "agent", "model", "project")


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
    earliest: tuple[int, int] | None = None
    """An instant, and the session that has it."""
    latest: tuple[int, int] | None = None
    first: str = ""
    last: str = ""

    @property
    def cost(self) -> float:
        return self.nanodollars / NANODOLLARS

    @property
    def cost_estimated(self) -> float:
        return (self.nanodollars + self.listed_nanodollars) / NANODOLLARS

    def add_activity(self, row: Activity) -> None:
        self.sessions.add(row.session)
        self.messages += row.messages
        if row.day:
            self._stretch((row.first, row.session), (row.last, row.session))

    def add_spending(self, row: Spending) -> None:
        self.sessions.add(row.session)
        self.tokens_in += row.tokens_in
        self.tokens_out += row.tokens_out
        self.cache_read += row.cache_read
        self.cache_write += row.cache_write
        if row.has_cost:
            self.nanodollars += row.cost
        elif (price := list_price(row)) is None:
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

    def _stretch(self, earliest: tuple[int, int], latest: tuple[int, int]) -> None:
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


async def get_stats(view: View, by: str = "", timezone: str = "") -> Stats:
    if by and by not in GROUPINGS:
        raise InvalidArgumentError(f"cannot group by {by!r}; choose from {', '.join(GROUPINGS)}")
    return await view.store.read(_count, view, by, timezone)


async def count_tools(view: View) -> list[tuple[str, int]]:
    return [
        (view.masker.mask(name), count) for name, count in await view.store.read(totals.tool_counts, view.selection)
    ]


def _count(db: Connection, view: View, by: str, timezone: str) -> Stats:
    selection, day_in_zone = view.selection, _day_in(timezone) if timezone else None
    sessions = totals.session_groups(db, selection, with_cwd=by == "project")
    group_of = _grouping(by, sessions)
    # Rows are many, so each is added to one cell only: by source, day and group.
    cells: dict[tuple[int, str, str], Totals] = defaultdict(Totals)

    def cell(row: Activity | Spending, model: str) -> Totals:
        day = day_in_zone(row.first // QUARTER_MS) if row.day and day_in_zone else row.day
        return cells[sessions[row.session].source, day, group_of(row.session, day, model)]

    def spans_days(row: Activity | Spending) -> bool:
        return bool(day_in_zone and day_in_zone(row.first // QUARTER_MS) != day_in_zone(row.last // QUARTER_MS))

    roles: dict[str, int] = defaultdict(int)
    for activity in totals.activity(db, selection, spans_days):
        roles[activity.role] += activity.messages
        cell(activity, sessions[activity.session].model).add_activity(activity)
    for spending in totals.spending(db, selection, lambda row: spans_days(row) or spans_prices(row)):
        cell(spending, spending.model).add_spending(spending)
    stats = Stats(Totals(), roles, {}, defaultdict(Totals), {})
    stats.sources |= {source.name: Totals() for source in view.coverage.sources}
    days, groups = defaultdict[str, Totals](Totals), defaultdict[str, Totals](Totals)
    for (source, day, group), counted in cells.items():
        for each in (stats.totals, stats.sources[view.sources[source].name], days[day], groups[group]):
            each.add(counted)
    if not selection.filters_records:
        stats.totals.sessions.update(sessions)
        for session, facts in sessions.items():
            stats.sources[view.sources[facts.source].name].sessions.add(session)
    for each in (stats.totals, *stats.sources.values()):
        if each.earliest and each.latest:
            each.first, each.last = (
                totals.time_as_written(db, session, at) for at, session in (each.earliest, each.latest)
            )
    stats.days = {day: days[day] for day in sorted(days) if day}
    stats.groups = {group: groups[group] for group in sorted(groups) if by}
    return stats


def _grouping(by: str, sessions: dict[int, SessionGroups]) -> Callable[[int, str, str], str]:
    """The key of the group for a session, a day and a model."""
    project, monday = cache(project_of), cache(_monday)
    groupings: dict[str, Callable[[int, str, str], str]] = {
        "": lambda session, day, model: "",
        "day": lambda session, day, model: day,
        "week": lambda session, day, model: day and monday(day),
        "month": lambda session, day, model: day[:7],
        "agent": lambda session, day, model: sessions[session].agent,
        "model": lambda session, day, model: model,
        "project": lambda session, day, model: project(sessions[session].cwd),
    }
    return groupings[by]


def _monday(day: str) -> str:
    when = date.fromisoformat(day)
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
