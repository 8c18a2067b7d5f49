"""The data folder: where a daemon keeps its store, and where clients find that daemon."""

import json
import os
from contextlib import suppress
from typing import NamedTuple, Self

LOCK_FILE = "daemon.lock"
LOG_FILE = "daemon.log"
SOCKET_FILE = "daemon.sock"
TOKEN_FILE = "token"
OWNER_TOKEN_FILE = "owner-token"
ANNOUNCEMENT_FILE = "daemon.json"


def data_dir() -> str:
    """Return the data folder: BACKTRAIL_HOME, or the system's usual place."""
    if chosen := os.environ.get("BACKTRAIL_HOME"):
        return os.path.abspath(os.path.expanduser(chosen))
    import platformdirs

    return platformdirs.user_data_dir("backtrail", appauthor=False)


def make_private(folder: str) -> None:
    os.makedirs(folder, mode=0o700, exist_ok=True)
    os.chmod(folder, 0o700)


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
        os.replace(file.name, path)

    @staticmethod
    def withdraw(folder: str) -> None:
        with suppress(FileNotFoundError):
            os.remove(os.path.join(folder, ANNOUNCEMENT_FILE))
