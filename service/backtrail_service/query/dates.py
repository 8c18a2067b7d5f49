"""The `date` of a scope, which is matched against times as logs wrote them."""

import re

from backtrail_service.errors import InvalidArgumentError
from backtrail_service.readers.times import moment


def check_date(date: str) -> None:
    day = f"{date}-01" if len(date) == 7 else date
    if date and not (
        moment(day).written == day and moment(day).instant if len(day) == 10 else re.fullmatch(r"[\dT:.+ -]+", date)
    ):
        raise InvalidArgumentError(f"cannot read the date {date!r}: write YYYY-MM-DD or YYYY-MM", "BAD_DATE")
