"""Where the project of each scope lay, so that its memories can follow it."""

import os
from typing import NamedTuple

from backtrail_service.memory.db.schema import Connection


class Place(NamedTuple):
    scope: str
    path: str
    """The folder that the scope is named after: the common `.git` folder, or a plain one."""
    home: str
    repository: str
    """Its remote, else its first commit; empty if it has neither."""


def all_places(db: Connection) -> dict[str, Place]:
    """Return the places by scope."""
    rows = db.execute("SELECT scope, path, home, repository FROM places")
    return {scope: Place(scope, os.fsdecode(path), os.fsdecode(home), name) for scope, path, home, name in rows}


def save(db: Connection, place: Place) -> None:
    values = (place.scope, os.fsencode(place.path), os.fsencode(place.home), place.repository)
    db.execute("INSERT OR REPLACE INTO places VALUES (?, ?, ?, ?)", values)
