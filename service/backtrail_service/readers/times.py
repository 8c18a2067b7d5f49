"""Times as logs write them."""

import re
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from email.utils import parsedate_to_datetime

from backtrail_service.records import NO_TIME, Time

_EPOCH = re.compile(r"\d{9,13}(\.\d+)?")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?(?:[ Tt_]+(\d\d?)(:.*))?")
_TWELVE_HOURS = re.compile(r"(?<!\d)(0?\d|1[0-2])(:\d\d(?::\d\d)?)\s?([AP])\.?M\b\.?", re.IGNORECASE)
_NOT_IN_MAIL_DATES = re.compile(r"(?:GMT|UTC)(?=[-+])|\([^()]*\)$|-(?=[A-Za-z])|(?<=[a-z])-")
_AFTER_THE_CLOCK = re.compile(r":\d\d\s*[A-Za-z+-]")
_LONGEST_TIME = 100
_LARGEST_SECONDS = 10**12


def moment(value: object) -> Time:
    """Epoch seconds or milliseconds, or a written time. Without a zone it is local time.

    Spellings that can only mean one day become ISO 8601. Others stay as written, with no instant.
    """
    if isinstance(value, str) and value[4:5] == "-":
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
    return time._replace(guessed=True) if time.written else time


def _from_epoch(number: float) -> Time:
    seconds = number / 1000 if number > _LARGEST_SECONDS else number
    parsed = datetime.fromtimestamp(seconds, UTC)
    return Time(parsed.isoformat(timespec="seconds"), 0 if _means_never(parsed) else round(seconds * 1000))


def _respelled(text: str) -> Time:
    if len(text) > _LONGEST_TIME:
        raise ValueError("no time is this long")
    text = _TWELVE_HOURS.sub(lambda clock: f"{int(clock[1]) % 12 + 12 * (clock[3] in 'Pp')}{clock[2]}", text)
    if parts := _YEAR_FIRST.fullmatch(text):
        clock = f"T{parts[4]:0>2}{re.sub(' ?(Z|UTC|GMT)$', '+00:00', parts[5].upper())}" if parts[4] else ""
        written = f"{parts[1]}-{parts[2]:0>2}-{parts[3]:0>2}{clock.replace(' ', '')}"
    else:
        written = _with_named_month(_NOT_IN_MAIL_DATES.sub(" ", text))
    return _instant_of(written)


def _with_named_month(text: str) -> str:
    if ":" not in text:
        return parsedate_to_datetime(f"{text} 00:00").date().isoformat()
    parsed = parsedate_to_datetime(text.replace("-0000", "+0000"))
    if parsed.tzinfo is None and _AFTER_THE_CLOCK.search(text):
        raise ValueError("the zone is not known, and local time would be a guess")
    return parsed.isoformat()


def _instant_of(written: str) -> Time:
    parsed = datetime.fromisoformat(written)
    return Time(written, 0 if _means_never(parsed) else round(parsed.timestamp() * 1000))


def _means_never(parsed: datetime) -> bool:
    """The first and the last year stand for "never", and overflow when they are moved to another zone."""
    return parsed.year in (MINYEAR, MAXYEAR)
