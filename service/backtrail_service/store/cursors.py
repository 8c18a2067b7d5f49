"""A cursor is the store's id with a change number."""

import re

from backtrail_service.errors import InvalidArgumentError, OutOfRangeError

_CURSOR = re.compile(r"([0-9a-f]{12})-(\d{1,18})")


def cursor_at(store_id: str, change: int) -> str:
    return f"{store_id}-{change}"


def change_at(cursor: str, store_id: str, last_change: int) -> int:
    """Return the change number in a cursor. Refuse one that this store did not give."""
    found = _CURSOR.fullmatch(cursor.strip())
    if found is None:
        raise bad_cursor()
    change = int(found[2])
    if found[1] != store_id or change > last_change:
        raise foreign_cursor()
    return change


def bad_cursor() -> InvalidArgumentError:
    return InvalidArgumentError("that is no cursor; `backtrail now --json` and `tail --json` give them", "BAD_CURSOR")


def foreign_cursor() -> OutOfRangeError:
    return OutOfRangeError(
        "the cursor is from another store, or from this one before it was rebuilt; start again without it",
        "CURSOR_EXPIRED",
    )


def old_cursor() -> OutOfRangeError:
    return OutOfRangeError(
        "the cursor is too old: the store has forgotten some of what changed since; start again without it",
        "CURSOR_EXPIRED",
    )
