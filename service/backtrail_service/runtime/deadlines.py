"""Stopping a caller's regex, which runs in a worker."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from backtrail_service.errors import DeadlineError

_GRACE_S = 2


def regex_stopped(hint: str = "narrow the scope, or rewrite it so that it backtracks less") -> DeadlineError:
    return DeadlineError(f"the regex was stopped at its deadline; {hint}", "REGEX_DEADLINE")


@contextmanager
def dying_after(seconds: float | None) -> Iterator[None]:
    """End this worker soon after a deadline. Its parent kills it at the deadline, unless the parent has died."""
    _set_alarm(0 if seconds is None else seconds + _GRACE_S)
    try:
        yield
    finally:
        _set_alarm(0)


def _set_alarm(seconds: float) -> None:
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_REAL, seconds)
