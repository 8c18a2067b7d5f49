"""Counting sessions, messages, tokens and cost."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from backtrail_service.errors import InvalidArgumentError
from backtrail_service.query.groups import project_keys, top_sessions
from backtrail_service.query.ledgers import NO_NAME, Entries, Ledger, Ledgers
from backtrail_service.query.sums import Keys, Stretch, Totals, stretches_by, sum_by
from backtrail_service.records import Session
from backtrail_service.results import ToolCount
from backtrail_service.views import View

GROUPINGS = ("day", "week", "month", "agent", "model", "project", "session", "machine")
_MOST_DAILY_GROUPS = 10
_MOST_DAYS_A_GROUP = 3000
"""Together they keep an answer within one response."""


class Group(NamedTuple):
    by: str
    key: str


@dataclass
class Stats:
    totals: Totals
    roles: dict[str, int]
    days: dict[str, Totals]
    sources: dict[str, Totals]
    groups: dict[str, Totals] = field(default_factory=dict)
    """In order of key; by session, the dearest first."""
    sessions: dict[str, Session] = field(default_factory=dict)
    """By session: the one that heads each group, masked."""
    days_of_groups: dict[str, dict[str, Totals]] = field(default_factory=dict)
    stretches: dict[str, Stretch] = field(default_factory=dict)
    """Of the sources that have a message with a time."""


class _Grouping(NamedTuple):
    column: str
    """Of a ledger's entries."""
    key_of: Callable[[int], str]

    def keys(self, entries: Entries) -> Keys:
        return Keys.of(entries[self.column], self.key_of)


async def get_stats(
    view: View, ledgers: Ledgers, by: str = "", timezone: str = "", daily_groups: int = 0, within: Group | None = None
) -> Stats:
    """Count a view, or one group of it. Days are those that the logs wrote, unless a time zone is given."""
    _check_grouping(view, by)
    _check_grouping(view, within.by if within else "")
    if daily_groups > _MOST_DAILY_GROUPS:
        raise InvalidArgumentError(f"at most {_MOST_DAILY_GROUPS} groups can be counted by day")
    ledger = await ledgers.current(view.index, view.filter, timezone)
    heads = await top_sessions(view) if by == "session" or (within and within.by == "session") else {}
    if within:
        ledger = await asyncio.to_thread(_only, within.key, ledger, await _grouping(view, within.by, ledger, heads))
    grouping = await _grouping(view, by, ledger, heads)
    stats = await asyncio.to_thread(_sum_up, ledger, view, by, grouping)
    dearest_first = sorted(stats.groups, key=lambda group: stats.groups[group].weight, reverse=True)
    if dearest := dearest_first[:daily_groups]:
        stats.days_of_groups = await asyncio.to_thread(_days_of_groups, dearest, ledger, grouping)
    if by == "session":
        stats.groups = {group: stats.groups[group] for group in dearest_first}
        stats.sessions = {head.name: head for head in heads.values()}
    await _spell_times(view, ledger, stats)
    return stats


async def count_tools(view: View) -> list[ToolCount]:
    tools = await view.index.tool_counts(view.filter)
    return [tool._replace(name=view.masker.mask(tool.name)) for tool in tools]


def _check_grouping(view: View, by: str) -> None:
    if by and by not in GROUPINGS:
        raise InvalidArgumentError(f"cannot group by {by!r}; choose from {', '.join(GROUPINGS)}")
    if by == "machine" and not view.is_on_hub:
        raise InvalidArgumentError("only a hub knows machines; add --hub", "NO_HUB")


def _only(key: str, ledger: Ledger, grouping: _Grouping) -> Ledger:
    """Return the entries of one group, and the sessions that they belong to."""
    entries = ledger.entries.compress(grouping.keys(ledger.entries).are(key))
    sessions = {session: ledger.sessions[session] for session in np.unique(entries["session"]).tolist()}
    return replace(ledger, sessions=sessions, entries=entries)


def _sum_up(ledger: Ledger, view: View, by: str, grouping: _Grouping) -> Stats:
    entries = ledger.entries
    names = ledger.names
    by_source = Keys.of(entries["source"], lambda source: view.sources[source].name)
    days = _days(entries, names)
    stats = Stats(
        totals=sum_by(Keys(np.zeros(len(entries), np.intp), [""]), entries, names).get("", Totals()),
        roles=_roles(ledger),
        days={day: totals for day, totals in days.items() if day},
        sources={source.name: Totals() for source in view.coverage.sources} | sum_by(by_source, entries, names),
        stretches=stretches_by(by_source, entries, names),
    )
    if by:
        stats.groups = days if by == "day" else sum_by(grouping.keys(entries), entries, names)
    if not view.filter.filters_records:
        _count_all_sessions(stats, ledger, view)
    return stats


def _days(entries: Entries, names: list[str]) -> dict[str, Totals]:
    return sum_by(Keys.of(entries["day"], names.__getitem__), entries, names)


def _roles(ledger: Ledger) -> dict[str, int]:
    has_role = ledger.entries["role"] != NO_NAME
    messages = np.bincount(ledger.entries["role"][has_role], ledger.entries["messages"][has_role])
    return {ledger.names[role]: int(messages[role]) for role in np.flatnonzero(messages)}


def _count_all_sessions(stats: Stats, ledger: Ledger, view: View) -> None:
    """Count the sessions without messages too."""
    by_name: Counter[str] = Counter()
    for source, sessions in Counter(facts.source for facts in ledger.sessions.values()).items():
        by_name[view.sources[source].name] += sessions
    for name, sessions in by_name.items():
        stats.sources.setdefault(name, Totals()).sessions = sessions
    stats.totals.sessions = len(ledger.sessions)


def _days_of_groups(groups: list[str], ledger: Ledger, grouping: _Grouping) -> dict[str, dict[str, Totals]]:
    keys = grouping.keys(ledger.entries)
    days_of_groups = {}
    for group in groups:
        days = _days(ledger.entries.compress(keys.are(group)), ledger.names)
        days.pop("", None)
        days_of_groups[group] = dict(list(days.items())[-_MOST_DAYS_A_GROUP:])
    return days_of_groups


async def _spell_times(view: View, ledger: Ledger, stats: Stats) -> None:
    stretches = stats.stretches.values()
    if not stretches:
        return
    times = ledger.written_times
    if unknown := {moment for stretch in stretches for moment in stretch if moment not in times}:
        times.update(await view.index.times_as_written(unknown))
    whole = Stretch(min(each.earliest for each in stretches), max(each.latest for each in stretches))
    of_sources = ((stats.sources[name], stretch) for name, stretch in stats.stretches.items())
    for totals, stretch in ((stats.totals, whole), *of_sources):
        totals.first = times.get(stretch.earliest, "")
        totals.last = times.get(stretch.latest, "")


async def _grouping(view: View, by: str, ledger: Ledger, heads: dict[int, Session]) -> _Grouping:
    names = ledger.names
    projects = await project_keys(view) if by == "project" else {}
    groupings = {
        "": _Grouping("source", lambda source: ""),
        "day": _Grouping("day", lambda day: names[day]),
        "week": _Grouping("day", lambda day: _monday(names[day])),
        "month": _Grouping("day", lambda day: names[day][:7]),
        "agent": _Grouping("session", lambda session: ledger.sessions[session].agent),
        "model": _Grouping("model", lambda model: names[model]),
        "project": _Grouping("session", lambda session: projects.get(session, "")),
        "machine": _Grouping("source", lambda source: view.sources[source].machine),
        "session": _Grouping("session", lambda session: heads[session].name if session in heads else ""),
    }
    return groupings[by]


def _monday(day: str) -> str:
    try:
        when = date.fromisoformat(day)
    except ValueError:  # a plugin, or a hub's machine, can write any day
        return day
    return (when - timedelta(days=when.weekday())).isoformat()
