"""The tables of memory.db, and opening one of any released version."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from backtrail_service.errors import PreconditionError

Connection = sqlite3.Connection

APPLICATION_ID = int.from_bytes(b"btrm")

_STATE = """
    revision INTEGER NOT NULL, scope TEXT NOT NULL, text TEXT NOT NULL,
    tags TEXT NOT NULL,        -- with spaces between
    evidence TEXT NOT NULL,    -- a JSON list of pointers, or empty
    pinned INTEGER NOT NULL, summary INTEGER NOT NULL, void INTEGER NOT NULL, merged_into INTEGER NOT NULL,
    created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL, confirmed_at INTEGER NOT NULL
"""

_VERSION_1 = f"""
CREATE TABLE counters (
    last_id INTEGER NOT NULL,
    terms TEXT NOT NULL        -- how the search index was tokenized
);
CREATE TABLE memories (id INTEGER PRIMARY KEY, {_STATE});
CREATE INDEX memories_by_scope ON memories (scope, void, pinned, updated_at);
CREATE INDEX memories_by_birth ON memories (created_at);
CREATE TABLE revisions (operation TEXT NOT NULL, at INTEGER NOT NULL, id INTEGER NOT NULL, {_STATE});
CREATE UNIQUE INDEX revisions_in_order ON revisions (id, revision);
CREATE TABLE forgotten (
    id INTEGER PRIMARY KEY,
    created_at INTEGER NOT NULL,  -- tells the same memory, restored from an export, from another of its id
    erased INTEGER NOT NULL       -- its text is known to be gone from every file
);
PRAGMA application_id = {APPLICATION_ID};
INSERT INTO counters VALUES (0, '');
"""

_VERSION_2 = """
CREATE TABLE places (scope TEXT PRIMARY KEY, path BLOB NOT NULL, home BLOB NOT NULL, repository TEXT NOT NULL)
"""

# A released script is never edited: add the next.
MIGRATIONS: tuple[str, ...] = (_VERSION_1, _VERSION_2)


def open_for_writing(path: Path) -> Connection:
    """Open the database, creating or upgrading it as needed. An upgrade takes a backup first."""
    version = _usable_version(path)
    db = sqlite3.connect(path, isolation_level=None, timeout=40, check_same_thread=False)
    try:
        db.executescript("""
            PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
            PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 4000000;
        """)
        if 0 < version < len(MIGRATIONS):
            _back_up(db, path.with_name(f"{path.name}.v{version}-backup"))
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            db.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")
    except BaseException:
        db.close()
        raise
    return db


def open_for_reading(path: Path, flags: str = "") -> Connection:
    db = sqlite3.connect(f"{path.as_uri()}?mode=ro{flags}", uri=True, isolation_level=None, check_same_thread=False)
    db.execute("PRAGMA cache_size = -16000")
    return db


def backups(path: Path) -> list[Path]:
    return sorted(path.parent.glob(f"{path.name}.v*-backup"))


def _usable_version(path: Path) -> int:
    """Return the schema's version. Refuse a newer one, and another program's database.

    It only reads: closing a connection that may write would fold the WAL into the file.
    """
    if not path.exists():
        return 0
    flags = "" if os.path.exists(f"{path}-wal") else "&immutable=1"
    with closing(open_for_reading(path, flags)) as db:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        (application,) = db.execute("PRAGMA application_id").fetchone()
        is_empty = not db.execute("SELECT 1 FROM sqlite_master").fetchone()
    if application != APPLICATION_ID and not is_empty:
        raise PreconditionError(f"{path} is another program's database; move it away, and import it from there")
    if version > len(MIGRATIONS):
        raise PreconditionError(f"{path} has format {version}, from a newer backtrail; upgrade to open it")
    return version


def _back_up(db: Connection, backup: Path) -> None:
    backup.unlink(missing_ok=True)  # left by an upgrade that failed, so the database is still as old
    db.execute("VACUUM INTO ?", (str(backup),))
