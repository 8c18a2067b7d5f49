"""The one path of a file that has many: without links, and spelled as the disk spells it."""

import os
from pathlib import PurePath

from backtrail_service.sources.spellings import folded


def real_path(path: str) -> str:
    """Return a path without links, in the letter case and the form of accents that its folders list.

    macOS opens a file by any spelling, and `os.path.realpath` keeps the one that it was given. Git knows only one.
    This lists each folder on the way, so it is for the path that a caller asks about, not for those of a log.
    """
    found, *names = PurePath(os.path.realpath(path)).parts
    for name in names:
        found = os.path.join(found, _listed_name(found, name))
    return found


def _listed_name(folder: str, name: str) -> str:
    if not os.path.lexists(os.path.join(folder, name)):
        return name
    try:
        entries = os.listdir(folder)
    except OSError:
        return name
    if name in entries:
        return name
    wanted = folded(name)
    return next((entry for entry in entries if folded(entry) == wanted), name)
