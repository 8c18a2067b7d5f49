"""How pages write numbers, times and paths. Templates have each of these as a filter."""

import shlex
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from backtrail.display import local_time
from backtrail.display.messages import speaker
from backtrail.display.text import counted, preview, short_path
from backtrail.outcomes import own_output
from backtrail.v1.common_pb2 import Session
from backtrail.v1.logs_pb2 import Totals
from backtrail.v1.transcripts_pb2 import TurnCost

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


def logged_minute(written: str) -> str:
    return local_time.minute(written)


def estimate(spent: Totals | TurnCost) -> str:
    """Return the estimated cost. A plus says that models without a price are missing from it."""
    if spent.unpriced_models and not spent.cost_estimated:
        return "no price"
    return dollars(spent.cost_estimated) + ("+" if spent.unpriced_models else "")


def tokens(totals: Totals) -> int:
    return totals.tokens_in + totals.tokens_out + totals.tokens_cache_read + totals.tokens_cache_write


def scope_name(scope: str) -> str:
    """Return a memory's scope without the hash that makes it unique."""
    kind, _, rest = scope.partition(":")
    if kind == "directory":
        return rest.rpartition(":")[0]
    return f"repository {rest[:7]}" if kind == "git" else scope or "every project"


def resume_command(session: Session) -> str:
    """Return what to paste into a shell, in any folder. On the session's machine, that also rebuilds a deleted log."""
    end_of_flags = ["--"] if session.session.startswith("-") else []
    return shlex.join(["backtrail", "resume", *end_of_flags, session.session])


_OWN = (ago, compact, dollars, estimate, logged_minute, minute, number, resume_command, scope_name, tokens)
_SHARED = (counted, own_output, preview, short_path, speaker)
FILTERS: dict[str, Callable[..., Any]] = {function.__name__: function for function in (*_OWN, *_SHARED)}
