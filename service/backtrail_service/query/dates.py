"""The `date` of a scope, which is matched against times as logs wrote them."""

from backtrail.times import written_date
from backtrail_service.errors import InvalidArgumentError


def check_date(date: str) -> None:
    """Refuse a date that no time could match."""
    if date and written_date(date) is None:
        hint = "write a day like 2026-03-01, a month like 2026-03, or a part of a time like 03-01T09"
        raise InvalidArgumentError(f"cannot read the date {date!r}: {hint}", "BAD_DATE")
