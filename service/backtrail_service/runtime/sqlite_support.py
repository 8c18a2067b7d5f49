"""What the daemon needs of the SQLite library that Python has loaded."""

import sqlite3
from contextlib import closing

from backtrail_service.errors import PreconditionError

_OLDEST_VERSION = (3, 34)
_TRIAL_OF_EXTENSION = {
    "FTS5": "CREATE VIRTUAL TABLE trial USING fts5(text)",
    "JSON1": "SELECT value FROM json_each('[]')",
}


def check_sqlite() -> None:
    """Raise a PreconditionError if the library is too old, or was built without an extension that is used."""
    oldest = ".".join(map(str, _OLDEST_VERSION))
    needed = f"SQLite {oldest} or later is needed, with {' and '.join(_TRIAL_OF_EXTENSION)}"
    found = f"this Python has SQLite {sqlite3.sqlite_version}"
    if sqlite3.sqlite_version_info < _OLDEST_VERSION:
        raise PreconditionError(f"{needed}; {found}")
    with closing(sqlite3.connect(":memory:")) as db:
        for extension, trial in _TRIAL_OF_EXTENSION.items():
            try:
                db.execute(trial)
            except sqlite3.DatabaseError:
                raise PreconditionError(f"{needed}; {found} without {extension}") from None
