"""Remembering that a session's start hook gave up, so that its first prompt hook can make up for it.

The daemon cannot know: it was not running, or its answer came too late. So the start hook leaves an empty file, and
takes it away once it has told all.
"""

import os
import time
import zlib
from contextlib import suppress

from backtrail import home

_KEPT_S = 7 * 24 * 3600


class MissedStart:
    """The note for one session. Without a session's id, or a folder that can be written to, there is never one."""

    def __init__(self, data_folder: str, session: str) -> None:
        self._data_folder = data_folder
        self._folder = os.path.join(data_folder, "missed-starts")
        self._path = os.path.join(self._folder, f"{zlib.crc32(session.encode()):08x}") if session else ""

    @property
    def is_noted(self) -> bool:
        return os.path.exists(self._path)

    def note(self) -> None:
        with suppress(OSError):
            home.make_private(self._data_folder)
            home.make_private(self._folder)
            os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
            for entry in os.scandir(self._folder):
                if time.time() - entry.stat().st_mtime > _KEPT_S:
                    os.remove(entry)

    def clear(self) -> None:
        with suppress(OSError):
            os.remove(self._path)
