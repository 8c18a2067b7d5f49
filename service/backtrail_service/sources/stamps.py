"""Stamps, which tell from `stat` alone whether a file has changed."""

import os
import sys
import time
from collections.abc import Mapping
from typing import NamedTuple

_CLOCK_TICK_NS = 16_000_000 if sys.platform == "win32" else 10_000_000


class Stamp(NamedTuple):
    """A file with the same stamp has the same content."""

    inode: int
    size: int
    mtime_ns: int
    ctime_ns: int


class SideStamp(NamedTuple):
    """The stamp of a file that a log depends on. It lacks ctime, which SQLite moves when it opens a `-wal` as root."""

    inode: int
    size: int
    mtime_ns: int


SideFiles = dict[str, SideStamp | None]
"""By path; None for a file that is not there."""


def stamp_of(status: os.stat_result) -> Stamp:
    # A fresh call makes one for every file, and this takes half the time of `Stamp(...)`.
    return tuple.__new__(Stamp, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def side_stamp(path: str) -> SideStamp | None:
    """Return the stamp of a file that a log depends on, or None if there is no such file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return SideStamp(status.st_ino, status.st_size, status.st_mtime_ns)


def side_files_differ(side_files: Mapping[str, SideStamp | None]) -> bool:
    """Whether one of these files has changed, come or gone."""
    for path, stamp in side_files.items():
        if stamp is None:
            if os.access(path, os.F_OK):  # most are absent, and this is quicker than a `stat` that fails
                return True
        elif side_stamp(path) != stamp:
            return True
    return False


def seconds_until_distinct(stamp: Stamp) -> float:
    """Return how long to wait before reading: a write in the same tick of the clock would leave the stamp as it is."""
    changed_ns = stamp.mtime_ns if sys.platform == "win32" else stamp.ctime_ns  # there, ctime is the file's birth
    tick_left_ns = changed_ns + _CLOCK_TICK_NS - time.time_ns()
    return max(0, min(tick_left_ns, _CLOCK_TICK_NS)) / 1e9
