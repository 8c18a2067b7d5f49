"""A machine's membership of a hub: one private file in the data folder, which the daemon writes."""

import json
import os
from contextlib import suppress
from typing import Any, NamedTuple, Self

from backtrail.errors import BacktrailError

MEMBERSHIP_FILE = "hub.json"


class Membership(NamedTuple):
    address: str
    token: str
    machine: str = ""
    """The name that the hub has for the token."""
    ca: str = ""
    """The absolute path of a PEM file, as are `cert` and `key`."""
    cert: str = ""
    key: str = ""
    projects: tuple[str, ...] = ()
    """A limit on what is sent, as are `agents` and `parts`. Empty for none."""
    agents: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    cwd: str = ""
    """Of the user who joined. With `variables`, it decides the config and the sources."""
    variables: tuple[tuple[str, str], ...] = ()

    def __repr__(self) -> str:
        return f"<Membership of {self.address}>"  # without the token

    @classmethod
    def read(cls, folder: str) -> Self | None:
        """Return the data folder's membership, or None if it has joined no hub."""
        path = os.path.join(folder, MEMBERSHIP_FILE)
        try:
            with open(path, "rb") as file:
                written = json.load(file)
            return cls(**{name: _frozen(written[name]) for name in cls._fields if name in written})
        except FileNotFoundError:
            return None
        except (OSError, ValueError, TypeError):
            message = f"{path} cannot be read; run `backtrail hub join` again, or `backtrail hub leave`"
            raise BacktrailError(message, "FAILED_PRECONDITION", "BAD_MEMBERSHIP") from None

    def write(self, folder: str) -> None:
        path = os.path.join(folder, MEMBERSHIP_FILE)
        with open(f"{path}.new", "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            json.dump(self._asdict(), file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, path)

    @staticmethod
    def withdraw(folder: str) -> None:
        with suppress(FileNotFoundError):
            os.remove(os.path.join(folder, MEMBERSHIP_FILE))


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
