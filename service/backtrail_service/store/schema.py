"""The codes that rows hold, and opening a store of any released version."""

import sqlite3
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntFlag
from pathlib import Path

from backtrail_service.errors import PreconditionError
from backtrail_service.facts import Status
from backtrail_service.records import Part
from backtrail_service.store.migrations import MIGRATIONS

Connection = sqlite3.Connection

PAGE_SIZE = 8192

_PATIENCE_S = 40
_STEPS_BETWEEN_LOOKS = 20_000

# Stored as numbers, so only ever append. 0 is a message that has no text.
PARTS = (None, Part.MESSAGE, Part.TOOL_CALL, Part.TOOL_RESULT, Part.SUMMARY, Part.REASONING, Part.INJECTED)
PART_CODES = {part: code for code, part in enumerate(PARTS)}

RESTORED_SLOT = "\nrestored "
"""In the slot of a session that came from a backup, so that a log at its place is stored beside it."""


class Flag(IntFlag):
    COUNTED = 1
    ECHO = 2
    ENDS_TURN = 4
    CUT = 8
    TIME_GUESSED = 16
    EDITS = 32
    COMMAND = 64
    SUCCEEDED = 128
    FAILED = 256
    DECLINED = 512
    INTERRUPTED = 1024
    MAY_MOVE = 2048
    """A command with `mv` in it."""


STATUS_FLAGS = {status: Flag[status.name].value for status in Status}
ANY_STATUS = sum(STATUS_FLAGS.values())


def open_for_writing(path: str) -> Connection:
    db = sqlite3.connect(path, isolation_level=None, timeout=_PATIENCE_S, check_same_thread=False)
    try:
        _migrate(db, path)
    except BaseException:
        db.close()
        raise
    return db


def open_for_reading(path: str) -> Connection:
    return sqlite3.connect(f"{Path(path).as_uri()}?mode=ro", uri=True, isolation_level=None, check_same_thread=False)


def release_space(db: Connection) -> None:
    """Give back the page cache and the WAL's disk space, unless a reader would have to be waited for."""
    db.executescript(f"""
        PRAGMA shrink_memory; PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE);
        PRAGMA busy_timeout = {_PATIENCE_S * 1000};
    """)


def vacuum(db: Connection) -> None:
    """Write the database anew, without its free pages. The copy is made in a file, since it may not fit in memory."""
    db.execute("PRAGMA temp_store = FILE")
    try:
        db.execute("VACUUM")
    finally:
        db.execute("PRAGMA temp_store = MEMORY")


def vacuum_unless(db: Connection, should_stop: Callable[[], bool]) -> bool:
    """Vacuum, but leave the database as it was once `should_stop`. Return whether it was done."""
    db.set_progress_handler(should_stop, _STEPS_BETWEEN_LOOKS)
    try:
        vacuum(db)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_INTERRUPT:
            raise
        return False
    finally:
        db.set_progress_handler(None, 0)
    return True


@contextmanager
def snapshot(db: Connection) -> Iterator[Connection]:
    db.execute("BEGIN")
    try:
        yield db
    finally:
        db.rollback()


def _migrate(db: Connection, path: str) -> None:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise PreconditionError(f"{path} has format {version}, from a newer backtrail; upgrade to open it")
    db.executescript(f"""
        PRAGMA page_size = {PAGE_SIZE}; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
        PRAGMA secure_delete = ON; PRAGMA cache_size = -16000; PRAGMA temp_store = MEMORY;
        PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 4000000;
    """)
    db.create_function("new_store_id", 0, lambda: uuid.uuid4().hex[:12])
    if version == len(MIGRATIONS):
        return
    # One transaction for all steps, so that a kill or a full disk leaves the old format whole.
    steps = ";".join(MIGRATIONS[version:])
    try:
        db.executescript(f"BEGIN IMMEDIATE; {steps}; PRAGMA user_version = {len(MIGRATIONS)}; COMMIT")
    except sqlite3.OperationalError as error:
        raise PreconditionError(
            f"{path} could not be upgraded ({error}), and is unchanged; is the disk full?"
        ) from None
