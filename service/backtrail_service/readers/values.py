"""Taking values out of JSON that nobody promised a shape for."""

import math
from typing import Any

import ujson

Row = dict[str, Any]

MOST_CONTAINERS = 10_000_000
_LARGEST_COUNT = 1 << 40  # keeps sums inside SQLite's integers


class OversizedError(ValueError):
    """Parsing this would take gigabytes."""


def decode(data: bytes) -> str:
    return data.decode("utf-8", "replace").removeprefix("\ufeff")  # as utf-8-sig, whose codec is slower


def parse(data: bytes | str) -> Any:
    """Raises ValueError. ujson is the fastest parser that accepts the lone surrogates of a cut emoji."""
    text = decode(data) if isinstance(data, bytes) else data
    # An empty object takes 3 bytes here, and 72 once it is parsed.
    if len(text) > 2 * MOST_CONTAINERS and text.count("{") + text.count("[") > MOST_CONTAINERS:
        raise OversizedError(f"is over the limit of {MOST_CONTAINERS // 10**6} million objects and lists")
    return ujson.loads(text)


def unwrap(value: object) -> Any:
    """The object or list that a string holds as JSON; anything else as it is."""
    text = decode(value) if isinstance(value, bytes) else value
    if isinstance(text, str) and text.lstrip()[:1] in ("{", "["):
        try:
            return parse(text)
        except ValueError:
            pass
    return text


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_name(value: object) -> str:
    """An id or a name, which some logs write as a number."""
    return str(value) if isinstance(value, (str, int, float)) else ""


def as_row(value: object) -> Row:
    return value if isinstance(value, dict) else {}


def as_rows(value: object) -> list[Row]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_amount(value: Any) -> float:
    """A number that is finite and not negative, else 0."""
    try:
        amount = float(value)
    except (TypeError, ValueError, OverflowError):
        return 0.0
    return amount if math.isfinite(amount) and 0 < amount < _LARGEST_COUNT else 0.0


def as_count(value: object) -> int:
    if type(value) is int and 0 <= value < _LARGEST_COUNT:
        return value
    return 0 if value is None else int(as_amount(value))


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def first(row: Row, *keys: str) -> Any:
    """The value of the first key that has one."""
    for key in keys:
        if (value := row.get(key)) is not None and value != "":
            return value
    return None
