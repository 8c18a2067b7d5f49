"""SQLite's own default for a time, which is in UTC and does not say so."""

import re

from backtrail_service.readers.times import moment
from backtrail_service.records import Time

_ZONELESS = re.compile(r"\d{4}-\d\d-\d\d[ T][\d:.]+")


def utc_moment(value: object) -> Time:
    """Like `moment`, except that a time without a zone is not local."""
    if isinstance(value, str) and _ZONELESS.fullmatch(value):
        return moment(value.replace(" ", "T") + "Z")
    return moment(value)
