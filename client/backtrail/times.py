"""Times as people type them: `3d`, `2026-03`, `2026-03-01`, `2026-03-01T09:30`."""

import re
from datetime import UTC, datetime, timedelta

from backtrail.errors import BacktrailError

When = datetime | timedelta | str
"""An instant, an age, or either as text. Times without a zone are local."""

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def instant(when: When, *, end: bool = False) -> datetime:
    """The instant that `when` names. For a day or month: its start, or with `end` the start of the next."""
    try:
        moment = _parse(when.strip(), end) if isinstance(when, str) else when
        return datetime.now(UTC) - moment if isinstance(moment, timedelta) else moment.astimezone(UTC)
    except (ValueError, OverflowError) as error:
        hint = "write a date like 2026-03-01, a time like 2026-03-01T09:30, or an age like 3d"
        raise BacktrailError(f"cannot read the time {when!r} ({error}): {hint}", "INVALID_ARGUMENT") from None


def _parse(text: str, end: bool) -> datetime | timedelta:
    if age := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdwSHDW])", text):
        return timedelta(**{_UNITS[age[2].lower()]: float(age[1])})
    if date := re.fullmatch(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?))?", text):
        start = datetime(int(date[1]), int(date[2]), int(date[3] or 1))
        if not end:
            return start
        return start + timedelta(days=1) if date[3] else (start + timedelta(days=31)).replace(day=1)
    return datetime.fromisoformat(text.upper())
