"""Reading `PATH:LINE-LINE`."""

import os
import re
from typing import NamedTuple

from backtrail.errors import BacktrailError

_WITH_LINES = re.compile(r"(?P<path>.+):(?P<first>[0-9]{1,9})(?:-(?P<last>[0-9]{1,9}))?", re.DOTALL)


class LineRange(NamedTuple):
    path: str
    first: int = 0
    last: int = 0
    """Both are 0 for the whole file."""


def line_range(text: str) -> LineRange:
    """Return the file and the lines that `PATH[:LINE[-LINE]]` names. A file that has the whole name wins."""
    found = _WITH_LINES.fullmatch(text)
    if found is None or os.path.exists(os.path.expanduser(text)):
        return LineRange(text)
    first = int(found["first"])
    last = int(found["last"] or first)
    if not 0 < first <= last:
        raise BacktrailError("lines count from 1, and upwards: PATH:10 or PATH:10-20", "INVALID_ARGUMENT", "BAD_LINES")
    return LineRange(found["path"], first, last)
