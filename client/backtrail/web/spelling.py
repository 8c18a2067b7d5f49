"""How pages write numbers, times and paths. Templates have each of these as a filter."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from backtrail.cli.output.terminal import counted, preview, short_path

_MAGNITUDES = ((10**9, "B"), (10**6, "M"), (10**3, "k"))
_AGES = ((86_400, "d"), (3600, "h"), (60, "min"))


def number(value: int) -> str:
    return f"{value:,}"


def compact(value: float) -> str:
    """Return a count to about three digits, such as "1.25M"."""
    for size, suffix in _MAGNITUDES:
        if value >= size * 0.9995:
            return f"{float(f'{value / size:.3g}'):g}{suffix}"
    return f"{value:.0f}"


def dollars(value: float) -> str:
    return "<$0.01" if 0 < value < 0.005 else f"${value:,.2f}"


def minute(instant: Timestamp) -> str:
    """Return an instant in the local zone; empty if it is not known."""
    if not instant.seconds:
        return ""
    try:
        return datetime.fromtimestamp(instant.seconds).isoformat(" ", "minutes")
    except (ValueError, OverflowError, OSError):  # a log may hold any number as its time
        return ""


def ago(instant: Timestamp) -> str:
    """Return how long ago an instant was, such as "5 min ago"; empty if it is not known."""
    if not instant.seconds:
        return ""
    seconds = time.time() - instant.seconds
    for size, unit in _AGES:
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return "just now"


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (ago, compact, counted, dollars, minute, number, preview, short_path)
}
