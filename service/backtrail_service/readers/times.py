"""Times as logs write them."""

import re
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from email.utils import parsedate_to_datetime

from backtrail_service.records import NO_TIME, Time

_EPOCH = re.compile(r"\d{9,13}(\.\d+)?")
_YEAR_FIRST = re.compile(
    r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?(?:[ Tt_]+(?P<hour>\d\d?)(?P<rest>:.*))?"
)
_TWELVE_HOURS = re.compile(
    r"(?<!\d)(?P<hour>0?\d|1[0-2])(?P<rest>:\d\d(?::\d\d)?)\s?(?P<half>[AP])\.?M\b\.?", re.IGNORECASE
)
_UTC_SUFFIX = re.compile(" ?(Z|UTC|GMT)$")
_NOT_IN_MAIL_DATES = re.compile(r"(?:GMT|UTC)(?=[-+])|\([^()]*\)$|-(?=[A-Za-z])|(?<=[a-z])-")
_AFTER_THE_CLOCK = re.compile(r":\d\d\s*[A-Za-z+-]")
_LONGEST_TIME = 100
_NEVER = (MINYEAR, MAXYEAR)
"""Years that stand for "never", and overflow in another zone."""
_LARGEST_SECONDS = 10**12


def moment(value: object) -> Time:
    """Parse epoch seconds or milliseconds, or a written time. Without a zone it is local time.

    Spellings that can only mean one day become ISO 8601. Others stay as written, with no instant.
    """
    if isinstance(value, str) and value[4:5] == "-":  # nearly every time is ISO 8601, so that is tried first
        written = value[:-1] + "+00:00" if value[-1] == "Z" else value
        try:
            return _instant_of(written)
        except (ValueError, OverflowError):
            pass
    if not value or not isinstance(value, str | int | float):
        return NO_TIME
    text = str(value).strip()
    try:
        return _from_epoch(float(text)) if _EPOCH.fullmatch(text) else _respelled(text)
    except (ValueError, OverflowError):
        return Time(text)


def guessed(time: Time) -> Time:
    """Return the time marked as a guess, for a message that has no time of its own."""
    return time._replace(guessed=True) if time.written else time


def _from_epoch(number: float) -> Time:
    seconds = number / 1000 if number > _LARGEST_SECONDS else number
    parsed = datetime.fromtimestamp(seconds, UTC)
    instant = 0 if parsed.year in _NEVER else round(seconds * 1000)
    return Time(parsed.isoformat(timespec="seconds"), instant)


def _respelled(text: str) -> Time:
    """Parse a time that is not in ISO 8601. Raises ValueError if it could mean more than one."""
    if len(text) > _LONGEST_TIME:
        raise ValueError("no time is this long")
    text = _TWELVE_HOURS.sub(_in_24_hours, text)
    if parts := _YEAR_FIRST.fullmatch(text):
        return _instant_of(_with_year_first(parts))
    return _instant_of(_with_named_month(_NOT_IN_MAIL_DATES.sub(" ", text)))


def _in_24_hours(clock: re.Match[str]) -> str:
    hour = int(clock["hour"]) % 12
    if clock["half"].upper() == "P":
        hour += 12
    return f"{hour}{clock['rest']}"


def _with_year_first(parts: re.Match[str]) -> str:
    """Return in ISO 8601 a date such as `2026/3/2 9:07 UTC`."""
    date = f"{parts['year']}-{parts['month']:0>2}-{parts['day']:0>2}"
    if not parts["hour"]:
        return date
    rest = _UTC_SUFFIX.sub("+00:00", parts["rest"].upper()).replace(" ", "")
    return f"{date}T{parts['hour']:0>2}{rest}"


def _with_named_month(text: str) -> str:
    """Return in ISO 8601 a date such as `2 Mar 2026 14:07 +0530`."""
    if ":" not in text:
        return parsedate_to_datetime(f"{text} 00:00").date().isoformat()
    parsed = parsedate_to_datetime(text.replace("-0000", "+0000"))
    if parsed.tzinfo is None and _AFTER_THE_CLOCK.search(text):
        raise ValueError("the zone is not known, and local time would be a guess")
    return parsed.isoformat()


def _instant_of(written: str) -> Time:
    parsed = datetime.fromisoformat(written)
    instant = 0 if parsed.year in _NEVER else round(parsed.timestamp() * 1000)
    return tuple.__new__(Time, (written, instant, False))  # `Time(...)` takes twice as long, for every message
