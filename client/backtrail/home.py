"""The data folder: where a daemon keeps its store, and where clients find that daemon."""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, Self

LOCK_FILE = "daemon.lock"
LOG_FILE = "daemon.log"
SOCKET_FILE = "daemon.sock"
TOKEN_FILE = "token"
OWNER_TOKEN_FILE = "owner-token"
ANNOUNCEMENT_FILE = "daemon.json"

# What platformdirs answers unless a variable says otherwise. Importing it takes longer than a search.
_USUAL_PLACES = {"linux": "~/.local/share/backtrail", "darwin": "~/Library/Application Support/backtrail"}
_READER_WAIT_S = 2
_POLL_S = 0.003


def data_dir() -> str:
    """Return the data folder: BACKTRAIL_HOME, or the system's usual place."""
    if chosen := os.environ.get("BACKTRAIL_HOME"):
        return os.path.abspath(os.path.expanduser(chosen))
    own_home = os.environ.get("HOME", "")
    if sys.platform in _USUAL_PLACES and os.path.isabs(own_home) and not os.environ.get("XDG_DATA_HOME"):
        return os.path.expanduser(_USUAL_PLACES[sys.platform])
    import platformdirs

    return platformdirs.user_data_dir("backtrail", appauthor=False)


def make_private(folder: str) -> None:
    os.makedirs(folder, mode=0o700, exist_ok=True)
    os.chmod(folder, 0o700)


def between_reads(change: Callable[[], None]) -> None:
    """Delete, rename or replace a file. Windows refuses that while it is being read, so there it is retried."""
    deadline = time.monotonic() + _READER_WAIT_S
    while sys.platform == "win32" and time.monotonic() < deadline:
        with suppress(PermissionError):
            return change()
        time.sleep(_POLL_S)
    return change()


class Announcement(NamedTuple):
    """What a daemon writes once it answers. A killed daemon leaves it behind."""

    pid: int
    version: str
    address: str
    socket: str
    """Empty where loopback TCP stands in for it."""
    on_demand: bool
    """A client started it, so a client of another version may replace it."""
    listen: str = ""
    metrics: str = ""

    @classmethod
    def read(cls, folder: str) -> Self | None:
        """Return the folder's announcement, or None if it has none that can be read."""
        try:
            with open(os.path.join(folder, ANNOUNCEMENT_FILE), "rb") as file:
                written = json.load(file)
            return cls(**{name: written[name] for name in cls._fields if name in written})
        except (OSError, ValueError, TypeError):
            return None

    def write(self, folder: str) -> None:
        path = os.path.join(folder, ANNOUNCEMENT_FILE)
        with open(f"{path}.new", "w") as file:
            json.dump(self._asdict(), file)
        between_reads(lambda: os.replace(file.name, path))

    @staticmethod
    def withdraw(folder: str) -> None:
        with suppress(FileNotFoundError):
            between_reads(lambda: os.remove(os.path.join(folder, ANNOUNCEMENT_FILE)))
