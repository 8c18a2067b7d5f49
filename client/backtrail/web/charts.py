"""The geometry of the usage charts. Their templates draw it as SVG."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from backtrail.v1.logs_pb2 import Totals

Measure = Callable[[Totals], float]

_MOST_DAYS = 92
_MOST_WEEKS = 80
_MOST_MONTHS = 120
_CALENDAR_WEEKS = 53
_CALENDAR_LEVELS = 4
_ROUND_STEPS = (1, 2, 2.5, 5, 10)
_TICKS = 4
_DAY = timedelta(days=1)


class Slice(NamedTuple):
    """One series' part of a column, in percent of the chart's height."""

    series: int
    bottom: float
    height: float
    value: float


class Column(NamedTuple):
    first: date
    last: date
    value: float
    slices: list[Slice]
    """One for each series that has a value, and then one for all others."""


class Chart(NamedTuple):
    unit: str
    columns: list[Column]
    ticks: list[float]
    """From the top down to 0."""


class CalendarDay(NamedTuple):
    day: date
    messages: int
    level: int
    """From 0 for none to 4."""


def stacked_columns(days: Sequence[Totals], series: Sequence[Totals], measure: Measure) -> Chart | None:
    """Return columns by day, week or month, whichever keeps them few. None if no day is known."""
    by_day = _by_day(days, measure)
    if not by_day:
        return None
    unit, periods = _periods(min(by_day), max(by_day))
    series_by_day = [_by_day(each.days, measure) for each in series]
    values = [_sum(by_day, *period) for period in periods]
    ticks = _ticks(max(values))
    columns = []
    for (first, last), value in zip(periods, values, strict=True):
        parts = [_sum(each, first, last) for each in series_by_day]
        others = round(value - sum(parts), 9)
        columns.append(Column(first, last, value, _slices([*parts, others], ticks[0])))
    return Chart(unit, columns, ticks)


def calendar_weeks(days: Sequence[Totals]) -> list[list[CalendarDay]]:
    """Return the year up to the last active day, as weeks from Monday."""
    messages = _by_day(days, lambda totals: totals.messages)
    if not messages:
        return []
    last = max(messages)
    first = last - timedelta(weeks=_CALENDAR_WEEKS - 1, days=last.weekday())
    busiest = max(count for day, count in messages.items() if day >= first) or 1
    weeks: dict[int, list[CalendarDay]] = defaultdict(list)
    for offset in range((last - first).days + 1):
        day = first + offset * _DAY
        count = int(messages.get(day, 0))
        # By the square root, or one busy day would leave all others pale.
        level = math.ceil(_CALENDAR_LEVELS * math.sqrt(count / busiest))
        weeks[offset // 7].append(CalendarDay(day, count, level))
    return list(weeks.values())


def _by_day(days: Sequence[Totals], measure: Measure) -> dict[date, float]:
    """Leave out the days that no agent can have worked on, which a wrong clock writes."""
    latest = (date.today() + 2 * _DAY).isoformat()
    by_day = {}
    for each in days:
        with suppress(ValueError):
            if "2000" < each.key < latest:
                by_day[date.fromisoformat(each.key)] = measure(each)
    return by_day


def _sum(by_day: dict[date, float], first: date, last: date) -> float:
    return sum(by_day.get(first + offset * _DAY, 0) for offset in range((last - first).days + 1))


def _periods(first: date, last: date) -> tuple[str, list[tuple[date, date]]]:
    """Return the unit, and the first and the last day of each period. The outer ones end where the days do."""
    days = [first + offset * _DAY for offset in range((last - first).days + 1)]
    if len(days) <= _MOST_DAYS:
        return "day", [(day, day) for day in days]
    if len(days) <= 7 * _MOST_WEEKS:
        unit = "week"
        starts = [day for day in days if day.weekday() == 0 or day == first]
    else:
        unit = "month"
        starts = [day for day in days if day.day == 1 or day == first][-_MOST_MONTHS:]
    ends = [start - _DAY for start in starts[1:]] + [last]
    return unit, list(zip(starts, ends, strict=True))


def _ticks(highest: float) -> list[float]:
    rough_step = (highest or 1) / _TICKS
    power = 10 ** math.floor(math.log10(rough_step))
    step = next(power * each for each in _ROUND_STEPS if power * each >= rough_step)
    return [step * number for number in range(_TICKS, -1, -1)]


def _slices(values: list[float], top: float) -> list[Slice]:
    slices = []
    bottom = 0.0
    for series, value in enumerate(values):
        if value > 0:
            height = 100 * value / top
            slices.append(Slice(series, bottom, height, value))
            bottom += height
    return slices
