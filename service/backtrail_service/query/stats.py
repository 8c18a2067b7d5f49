"""Counting sessions, messages, tokens and cost."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from backtrail_service.query.scope import View
from backtrail_service.store import totals
from backtrail_service.store.packing import NANODOLLARS
from backtrail_service.store.schema import Connection
from backtrail_service.store.totals import Activity, Spending


@dataclass
class Totals:
    sessions: set[int] = field(default_factory=set)
    messages: int = 0
    tokens_in: int = 0
    tokens_out: int = 0
    cache_read: int = 0
    cache_write: int = 0
    nanodollars: int = 0
    earliest: tuple[int, int] | None = None
    """An instant, and the session that has it."""
    latest: tuple[int, int] | None = None
    first: str = ""
    last: str = ""

    @property
    def cost(self) -> float:
        return self.nanodollars / NANODOLLARS

    def add_activity(self, row: Activity) -> None:
        self.sessions.add(row.session)
        self.messages += row.messages
        if row.day:
            if self.earliest is None or row.first < self.earliest[0]:
                self.earliest = (row.first, row.session)
            if self.latest is None or row.last > self.latest[0]:
                self.latest = (row.last, row.session)

    def add_spending(self, row: Spending) -> None:
        self.sessions.add(row.session)
        self.tokens_in += row.tokens_in
        self.tokens_out += row.tokens_out
        self.cache_read += row.cache_read
        self.cache_write += row.cache_write
        self.nanodollars += row.cost


@dataclass
class Stats:
    totals: Totals
    roles: Counter[str]
    days: dict[str, Totals]
    sources: dict[str, Totals]


async def get_stats(view: View) -> Stats:
    return await view.store.read(_count, view)


async def count_tools(view: View) -> list[tuple[str, int]]:
    return [
        (view.masker.mask(name), count) for name, count in await view.store.read(totals.tool_counts, view.selection)
    ]


def _count(db: Connection, view: View) -> Stats:
    selection = view.selection
    stats = Stats(Totals(), Counter(), defaultdict(Totals), {source.name: Totals() for source in view.coverage.sources})
    groups = totals.session_groups(db, selection, with_cwd=False)
    source_totals = {session: stats.sources[view.sources[group.source].name] for session, group in groups.items()}
    if not selection.filters_records:
        stats.totals.sessions.update(groups)
        for session, of_source in source_totals.items():
            of_source.sessions.add(session)
    for activity in totals.activity(db, selection, by_quarter=False):
        stats.roles[activity.role] += activity.messages
        for each in (stats.totals, source_totals[activity.session], stats.days[activity.day]):
            each.add_activity(activity)
    for spending in totals.spending(db, selection, by_quarter=False):
        for each in (stats.totals, source_totals[spending.session], stats.days[spending.day]):
            each.add_spending(spending)
    for each in (stats.totals, *stats.sources.values()):
        if each.earliest and each.latest:
            each.first, each.last = (
                totals.time_as_written(db, session, at) for at, session in (each.earliest, each.latest)
            )
    stats.days = {day: each for day, each in sorted(stats.days.items()) if day}
    return stats
