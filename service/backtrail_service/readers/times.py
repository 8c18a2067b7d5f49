"""Times as logs write them."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from backtrail_service.records import NO_TIME, Time

_EPOCH = re.compile(r"\d{9,13}(\.\d+)?")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?(?:[ Tt_]+(\d\d?)(:.*))?")
_LARGEST_SECONDS = 10**12


def moment(value: object) -> Time:
    """Epoch seconds or milliseconds, or a written time. Without a zone it is local time.

    Spellings that can only mean one day become ISO 8601. Others stay as written, with no instant.
    """
    if isinstance(value, str) and value[4:5] == "-":
        written = value[:-1] + "+00:00" if value[-1] == "Z" else value
        try:
            return Time(written, round(datetime.fromisoformat(written).timestamp() * 1000))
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
    return Time(datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds"), round(seconds * 1000))


def _respelled(text: str) -> Time:
    if parts := _YEAR_FIRST.fullmatch(text):
        clock = f"T{parts[4]:0>2}{re.sub(' ?(Z|UTC|GMT)$', '+00:00', parts[5].upper())}" if parts[4] else ""
        written = f"{parts[1]}-{parts[2]:0>2}-{parts[3]:0>2}{clock.replace(' ', '')}"
    else:
        written = parsedate_to_datetime(text).isoformat()
    return Time(written, round(datetime.fromisoformat(written).timestamp() * 1000))
