"""Times as people type them: `3d`, `3 days ago`, `yesterday`, `2026-03`, `2026-03-01`, `2026-03-01T09:30`."""

import re
import unicodedata
from contextlib import suppress
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime, time, timedelta
from typing import NamedTuple

from backtrail.errors import BacktrailError

When = datetime | date | timedelta | str
"""An instant, a day, an age, or any of them as text. Times without a zone are local."""

SPELLINGS = "write a date like 2026-03-01, a time like 2026-03-01T09:30, today, yesterday, or an age like 3d"

_UNITS = {
    "s|secs?|seconds?": timedelta(seconds=1),
    "m|mins?|minutes?": timedelta(minutes=1),
    "h|hrs?|hours?": timedelta(hours=1),
    "d|days?": timedelta(days=1),
    "w|wks?|weeks?": timedelta(weeks=1),
    "mo|months?": timedelta(days=30),
    "y|yrs?|years?": timedelta(days=365),
}
_DAYS_AGO = {"today": 0, "yesterday": 1}
_AGE = r"(?P<number>\d+(?:\.\d+)?) ?(?P<unit>[a-z]+)(?: ago)?"
_DAY = r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?"
_MONTH = r"(\d{4})[-/.年](\d\d?)月?"
# Only these centuries, or `purge --older-than 3650`, meant as days, would erase everything.
_YEAR = r"(?:19|20)\d\d"
_DAY_AND_CLOCK = r"(?P<day>.+?)[ t](?P<hour>\d\d?)(?P<rest>:\d\d.*)"
_NAMED_DAYS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_NAMED_MONTHS = ("%b %Y", "%B %Y")

# The layouts in which logs write times. Between them, a month or a day can end in 0 or in 1.
_SAMPLE_TIMES = (
    "2000-01-01T00:00:00.000+00:00",
    "2000-10-10T00:00:00.000000+00:00",
    "2000-10-10T00:00:00+00:00",
    "2000-10-10T00:00:00-00:00",
    "2000-10-10T00:00:00.000-00:00",
)
PREFIX_LENGTHS = (len("YYYY-MM"), len("YYYY-MM-DD"))
"""A `date` of these lengths is compared with the start of a written time, and any other with all of it."""


class _Days(NamedTuple):
    """A run of whole days, such as a month."""

    first: date
    last: date


def instant(when: When, *, end: bool = False) -> datetime:
    """Return the instant that `when` names. For a day or month: its start, or with `end` the start of the next."""
    try:
        named = _parse(when) if isinstance(when, str) else when
        if isinstance(named, timedelta):
            return datetime.now(UTC) - named
        if isinstance(named, datetime):
            return _in_utc(named)
        days = _Days(named, named) if isinstance(named, date) else named
        if not end:
            return _in_utc(datetime.combine(days.first, time.min))
        if days.last == date.max:
            return datetime.max.replace(tzinfo=UTC)
        return _in_utc(datetime.combine(days.last + timedelta(days=1), time.min))
    except (ValueError, OverflowError):
        raise BacktrailError(f"cannot read the time {when!r}: {SPELLINGS}", "INVALID_ARGUMENT") from None


def relative_day(text: str) -> date | None:
    """Return the local day that `today`, `yesterday` or an age falls on. None for any other spelling."""
    text = _tidy(text)
    if text in _DAYS_AGO:
        return date.today() - timedelta(days=_DAYS_AGO[text])
    with suppress(OverflowError):
        if (age := _age(text)) is not None:
            return (datetime.now(UTC) - age).astimezone().date()
    return None


def written_date(text: str) -> str | None:
    """Return a `date` filter as in an ISO 8601 time: `2026-03-04` for `2026/3/4`. None if it is unreadable."""
    tidy = _tidy(text)
    fragment = tidy.upper().replace(" ", "T")
    if _is_part_of_a_time(fragment):
        return fragment
    if relative_day(tidy):  # it depends on the caller's zone, so the clients send it as a period
        return None
    try:
        named = _parse(tidy)
    except (ValueError, OverflowError):
        return None
    if isinstance(named, datetime):
        has_seconds = named.second or named.microsecond
        return named.replace(tzinfo=None).isoformat(timespec="seconds" if has_seconds else "minutes")
    if isinstance(named, _Days) and named.first == named.last:
        return named.first.isoformat()
    if isinstance(named, _Days) and named == _whole_month(named.first):
        return named.first.isoformat()[: len("YYYY-MM")]
    return None


def _is_part_of_a_time(text: str) -> bool:
    """Tell whether some valid time holds the text, as one does `03-04` or `T09:3`, and none does `2026-3`."""
    if not text or (text.isdigit() and len(text) > len("YYYY")):
        return False
    for sample in _SAMPLE_TIMES:
        starts = [0] if len(text) in PREFIX_LENGTHS else range(len(sample) - len(text) + 1)
        for start in starts:
            overwritten = sample[:start] + text + sample[start + len(text) :]
            if _layout(overwritten) == _layout(sample):
                with suppress(ValueError):
                    datetime.fromisoformat(overwritten)
                    return True
    return False


def _layout(text: str) -> str:
    return re.sub("[0-9]", "0", text)


def _tidy(text: str) -> str:
    """Return the text in lower case, with plain digits, hyphens and spaces, whichever were typed or pasted."""
    text = re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", text))
    return " ".join(text.lower().split())


def _in_utc(moment: datetime) -> datetime:
    if moment.year in (MINYEAR, MAXYEAR):  # "ever" and "never", which overflow when they change zones
        return moment.replace(tzinfo=UTC)
    return moment.astimezone(UTC)


def _parse(text: str) -> datetime | timedelta | _Days:
    text = _tidy(text)
    if (age := _age(text)) is not None:
        return age
    if days := _days(text):
        return days
    if moment := _day_and_clock(text):
        return moment
    if re.fullmatch(r"\d{4}-\d\d-\d\d[-+]\d\d:?\d\d", text):
        raise ValueError("fromisoformat would take this zone for a time of day")
    return datetime.fromisoformat(text.upper())


def _day_and_clock(text: str) -> datetime | None:
    """Read a day in any spelling that a time of day follows, such as `yesterday 18:00`."""
    parts = re.fullmatch(_DAY_AND_CLOCK, text)
    if not parts:
        return None
    days = _days(parts["day"])
    if not days:
        return None
    if days.first != days.last:
        raise ValueError("a time of day needs a day")
    rest = re.sub("(utc|gmt|z)$", "+00:00", parts["rest"]).replace(" ", "")
    return datetime.fromisoformat(f"{days.first}T{parts['hour']:0>2}{rest}")


def _age(text: str) -> timedelta | None:
    if text == "now":
        return timedelta()
    if age := re.fullmatch(_AGE, text):
        for names, length in _UNITS.items():
            if re.fullmatch(names, age["unit"]):
                return float(age["number"]) * length
    return None


def _days(text: str) -> _Days | None:
    """Read a year, a month, an ISO week or a day."""
    if re.fullmatch(_YEAR, text):
        return _Days(date(int(text), 1, 1), date(int(text), 12, 31))
    if month := re.fullmatch(_MONTH, text):
        return _whole_month(date(int(month[1]), int(month[2]), 1))
    if re.fullmatch(r"\d{4}-?w\d\d", text):
        monday = date.fromisoformat(text.upper())
        return _Days(monday, monday + timedelta(days=6))
    if day := _day(text):
        return _Days(day, day)
    first = _with_named_month(text, _NAMED_MONTHS)
    return _whole_month(first) if first else None


def _day(text: str) -> date | None:
    if text in _DAYS_AGO:
        return relative_day(text)
    if day := re.fullmatch(_DAY, text):
        return date(int(day[1]), int(day[2]), int(day[3]))
    if re.fullmatch(r"\d{8}|\d{4}-?w\d\d-?\d", text):
        return date.fromisoformat(text.upper())
    return _with_named_month(text, _NAMED_DAYS)


def _with_named_month(text: str, layouts: tuple[str, ...]) -> date | None:
    if re.search("[a-z]{3}", text):  # spares other spellings the import behind strptime
        for layout in layouts:
            with suppress(ValueError):
                return datetime.strptime(text.replace(",", ""), layout).date()
    return None


def _whole_month(day: date) -> _Days:
    if day.month == 12:
        return _Days(day.replace(day=1), day.replace(day=31))
    return _Days(day.replace(day=1), date(day.year, day.month + 1, 1) - timedelta(days=1))
