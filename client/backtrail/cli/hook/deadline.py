"""Ending a hook's process in time, whatever it is waiting for."""

import os
import sys
import threading
import time

from backtrail.cli.arguments import seconds

_TIME_TO_EXIT_S = 0.03
_TIME_TO_PRINT_S = 0.03


class Deadline:
    """Exits with status 0 when the process is a second old, or as old as BACKTRAIL_HOOK_SECONDS says."""

    def __init__(self) -> None:
        life = seconds(os.environ.get("BACKTRAIL_HOOK_SECONDS") or "1")
        left = life - _TIME_TO_EXIT_S - _age_of_process()
        self._end = time.monotonic() + left
        self._timer = threading.Timer(left, os._exit, [0])
        self._timer.daemon = True

    def __enter__(self) -> "Deadline":
        self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()

    @property
    def seconds_to_wait(self) -> float:
        """How long the daemon may still take."""
        return self._end - _TIME_TO_PRINT_S - time.monotonic()


def _age_of_process() -> float:
    """Return the seconds since Python was started, which on a busy machine are many more than it has used."""
    if sys.platform == "linux":
        try:
            with open("/proc/self/stat", "rb") as file:
                after_name = file.read().rpartition(b")")[2].split()
        except OSError:  # a sandbox may hide it
            return time.process_time()
        started = int(after_name[19]) / os.sysconf("SC_CLK_TCK")
        return time.clock_gettime(time.CLOCK_BOOTTIME) - started
    return time.process_time()
