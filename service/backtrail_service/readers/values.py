"""Taking values out of JSON that nobody promised a shape for."""

import math
from typing import Any

import ujson

Row = dict[str, Any]

MOST_CONTAINERS = 10_000_000
_SURROGATE_LEAD = 0xED  # also the first byte of some Hangul
_LARGEST_COUNT = 1 << 40  # keeps sums inside SQLite's integers


class OversizedError(ValueError):
    """Parsing this would take gigabytes."""


def decode(data: bytes) -> str:
    """Return UTF-8 as text, without a byte order mark and with bad bytes replaced."""
    return data.decode("utf-8", "replace").removeprefix("\ufeff")  # as utf-8-sig, whose codec is slower


def parse(data: bytes | str) -> Any:
    """Parse JSON, or raise ValueError.

    ujson is the fastest parser that accepts the lone surrogates of a cut emoji.
    """
    if len(data) > 2 * MOST_CONTAINERS:
        _refuse_if_oversized(data)
    if isinstance(data, str):
        return ujson.loads(data)
    # Decoding would add a third to the time, since ujson encodes a string again. It takes no bad UTF-8 but surrogates.
    if _SURROGATE_LEAD not in data:
        try:
            return ujson.loads(data)
        except ValueError:
            pass  # perhaps only for a bad byte or a byte order mark
    return ujson.loads(decode(data))


def _refuse_if_oversized(data: bytes | str) -> None:
    # An empty object takes 3 bytes here, and 72 once it is parsed.
    containers = data.count("{") + data.count("[") if isinstance(data, str) else data.count(b"{") + data.count(b"[")
    if containers > MOST_CONTAINERS:
        raise OversizedError(f"is over the limit of {MOST_CONTAINERS // 10**6} million objects and lists")


def unwrap(value: object) -> Any:
    """Return the object or list that a string holds as JSON; anything else as it is, with bytes decoded."""
    text = decode(value) if isinstance(value, bytes) else value
    if isinstance(text, str) and text.lstrip()[:1] in ("{", "["):
        try:
            return parse(text)
        except ValueError:
            pass
    return text


def as_text(value: object) -> str:
    """Return the value if it is a string, else an empty one."""
    return value if isinstance(value, str) else ""


def as_name(value: object) -> str:
    """Return an id or a name as a string, also where a log writes it as a number."""
    if type(value) is str:
        return value
    return str(value) if isinstance(value, (str, int, float)) else ""


def as_row(value: object) -> Row:
    """Return the value if it is an object, else an empty one."""
    return value if isinstance(value, dict) else {}


def as_rows(value: object) -> list[Row]:
    """Return the objects in a list; none if the value is no list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_amount(value: Any) -> float:
    """Return the value as a number if it is finite and not negative, else 0."""
    try:
        amount = float(value)
    except (TypeError, ValueError, OverflowError):
        return 0.0
    return amount if math.isfinite(amount) and 0 < amount < _LARGEST_COUNT else 0.0


def as_count(value: object) -> int:
    """Like `as_amount`, for a whole number."""
    if type(value) is int and 0 <= value < _LARGEST_COUNT:
        return value
    return 0 if value is None else int(as_amount(value))


def dig(value: Any, *keys: str) -> Any:
    """Return the value at this path of keys through nested objects, or None if the path ends early."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def first(row: Row, *keys: str) -> Any:
    """Return the value of the first key that holds neither null nor an empty string, or None."""
    for key in keys:
        value = row.get(key)
        if value is not None and value != "":
            return value
    return None
