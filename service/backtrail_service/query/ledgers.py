"""Priced counts for each session and day, kept in memory and brought up to date session by session."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
from numpy.typing import NDArray

from backtrail_service.errors import InvalidArgumentError
from backtrail_service.index import Filter, Index
from backtrail_service.query.prices import list_price, spans_prices, unpriced_name
from backtrail_service.results import QUARTER_MS, Activity, Counts, Moment, SessionGroups, Spending

_KEPT_LEDGERS = 4

NO_NAME = -1
_NAMED = ("day", "model", "role", "unpriced")
"""Each is a position in the ledger's `names`. Requests have `NO_NAME` as role, and all that has a price as unpriced."""
_COUNTED = ("messages", "tokens_in", "tokens_out", "cache_read", "cache_write")
_MONEY = ("nanodollars", "listed_nanodollars")
"""Whole numbers, as floats: their sums are exact up to nine million dollars, and no log can make them overflow."""
AMOUNTS = (*_COUNTED, *_MONEY)
_ENTRY = np.dtype(
    [(name, np.int64) for name in ("session", "source", "first", "last")]
    + [(name, np.int32) for name in _NAMED]
    + [(name, np.int64) for name in _COUNTED]
    + [(name, np.float64) for name in _MONEY]
)

Entries = NDArray[Any]


@dataclass(frozen=True)
class Ledger:
    """All that a filter selects. An update makes a new one, so a call may go on reading the old."""

    mark: str = ""
    """Of the index's state when it was counted."""
    sessions: dict[int, SessionGroups] = field(default_factory=dict)
    entries: Entries = field(default_factory=lambda: np.zeros(0, _ENTRY))
    """The messages of one role, or the requests to one model, in a session on a day. A session's lie together."""
    names: list[str] = field(default_factory=list)
    written_times: dict[Moment, str] = field(default_factory=dict)
    """How the logs spell the moments that were asked for so far."""

    def without(self, sessions: Collection[int]) -> "Ledger":
        kept = self.sessions.copy()
        for session in sessions:
            kept.pop(session, None)
        entries = self.entries.compress(~np.isin(self.entries["session"], list(sessions)))
        times = {moment: time for moment, time in self.written_times.copy().items() if moment.session in kept}
        return Ledger(self.mark, kept, entries, self.names, times)


class _Key(NamedTuple):
    where: Filter
    timezone: str


class Ledgers:
    """Keeps the ledgers of the last few filters, where the index can tell which sessions have changed."""

    def __init__(self) -> None:
        self._kept: dict[_Key, Ledger] = {}

    async def current(self, index: Index, where: Filter, timezone: str) -> Ledger:
        """Return a filter's ledger as of now. Days are those that the logs wrote, unless a time zone is given."""
        key = _Key(where, timezone)
        ledger = self._kept.get(key, Ledger())
        # The mark is taken first, so a session that changes while it is counted is counted again the next time.
        revised = await index.revised_sessions(ledger.mark)
        if revised.sessions is None:
            ledger = await _count_into(Ledger(), index, key, revised.mark)
        elif revised.sessions:
            stale = revised.sessions if where.sessions is None else revised.sessions.intersection(where.sessions)
            rest = await asyncio.to_thread(ledger.without, stale)
            ledger = await _count_into(rest, index, _Key(where.only(stale), timezone), revised.mark)
        if ledger.mark:
            self._kept.pop(key, None)
            self._kept[key] = ledger
            if len(self._kept) > _KEPT_LEDGERS:
                del self._kept[next(iter(self._kept))]
        return ledger


class _Calendar:
    """Tells the day of a row: in a time zone, or else as its log wrote it."""

    def __init__(self, timezone: str) -> None:
        self._zone = _zone_named(timezone) if timezone else None
        self._day_of = cache(self._day_of_quarter)

    def day(self, row: Activity | Spending) -> str:
        return self._day_of(row.first // QUARTER_MS) if row.day and self._zone else row.day

    def spans_days(self, row: Activity | Spending) -> bool:
        return bool(self._zone) and self._day_of(row.first // QUARTER_MS) != self._day_of(row.last // QUARTER_MS)

    def _day_of_quarter(self, quarter: int) -> str:
        return datetime.fromtimestamp(quarter * QUARTER_MS / 1000, self._zone).date().isoformat()


async def _count_into(ledger: Ledger, index: Index, key: _Key, mark: str) -> Ledger:
    """Return a ledger with the sessions of a filter added, of which it must have none."""
    calendar = await asyncio.to_thread(_Calendar, key.timezone) if key.timezone else _Calendar("")
    counts = await index.counts(key.where)
    if straddling := await asyncio.to_thread(_straddling_sessions, counts, calendar):
        finer = await index.counts(key.where.only(straddling), by_quarter_hour=True)
        counts = counts._replace(
            activity=[row for row in counts.activity if row.session not in straddling] + finer.activity,
            spending=[row for row in counts.spending if row.session not in straddling] + finer.spending,
        )
    return await asyncio.to_thread(_add, ledger, counts, calendar, mark)


def _straddling_sessions(counts: Counts, calendar: _Calendar) -> set[int]:
    """Return the sessions with a row that spans midnight or a change of price, and so must be split."""
    sessions = {row.session for row in counts.activity if calendar.spans_days(row)}
    return sessions | {row.session for row in counts.spending if calendar.spans_days(row) or spans_prices(row)}


def _add(ledger: Ledger, counts: Counts, calendar: _Calendar, mark: str) -> Ledger:
    positions = {name: position for position, name in enumerate(ledger.names)}

    def named(name: str) -> int:
        return positions.setdefault(name, len(positions))

    def heading(row: Activity | Spending, model: str) -> tuple[int, ...]:
        source = counts.sessions[row.session].source
        return row.session, source, row.first, row.last, named(calendar.day(row)), named(model)

    def of_messages(row: Activity) -> tuple[int, ...]:
        model = counts.sessions[row.session].model
        return *heading(row, model), named(row.role), NO_NAME, row.messages, 0, 0, 0, 0, 0, 0

    def of_requests(row: Spending) -> tuple[int, ...]:
        price = 0 if row.has_cost else list_price(row)
        unpriced = named(unpriced_name(row)) if price is None else NO_NAME
        tokens = (row.tokens_in, row.tokens_out, row.cache_read, row.cache_write)
        return *heading(row, row.model), NO_NAME, unpriced, 0, *tokens, row.cost if row.has_cost else 0, price or 0

    added = np.array([*map(of_messages, counts.activity), *map(of_requests, counts.spending)], _ENTRY)
    entries = np.concatenate([ledger.entries, _merged(added)])
    return Ledger(mark, ledger.sessions | counts.sessions, entries, list(positions), ledger.written_times)


def _merged(entries: Entries) -> Entries:
    """Return entries in order of session, with one in place of those that have the same session and names."""
    if not len(entries):
        return entries
    entries = entries.take(np.lexsort([entries[name] for name in (*_NAMED, "session")]))
    differs = np.any([np.diff(entries[name]) != 0 for name in (*_NAMED, "session")], axis=0)
    starts = np.flatnonzero(np.append(True, differs))
    merged = entries.take(starts)
    merged["first"] = np.minimum.reduceat(entries["first"], starts)
    merged["last"] = np.maximum.reduceat(entries["last"], starts)
    for name in AMOUNTS:
        merged[name] = np.add.reduceat(entries[name], starts)
    return merged


def _zone_named(timezone: str) -> ZoneInfo:
    name = _zone_names().get(timezone.strip().lower())
    if name is None:
        raise InvalidArgumentError(f"unknown time zone {timezone!r}; write it like Asia/Tokyo or UTC", "BAD_TIMEZONE")
    return ZoneInfo(name)


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}
