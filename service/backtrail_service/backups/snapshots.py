"""The two databases of a backup: copying them from the live ones, and opening those of any release."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import zstandard

from backtrail_service.backups import file
from backtrail_service.backups.progress import Progress
from backtrail_service.errors import PreconditionError
from backtrail_service.memory.db import schema as memory_schema
from backtrail_service.memory.db.store import MEMORY_FILE
from backtrail_service.runtime.storage_errors import is_damage
from backtrail_service.store import catalogue, health, schema
from backtrail_service.store.migrations import MIGRATIONS
from backtrail_service.store.schema import Connection
from backtrail_service.store.store import STORE_FILE
from backtrail_service.store.write import compaction, erasing
from backtrail_service.store.write.transaction import Transaction

_STORE_APPLICATION_ID = int.from_bytes(b"btrl")
_STEPS_BETWEEN_LOOKS = 100_000
# Where reading stopped, and what watchers were told, mean nothing in another store.
_FORGET_READING = """
    UPDATE files SET stamps = '', checkpoint = '';
    DELETE FROM removals; DELETE FROM recent_edits; DELETE FROM clashes; DELETE FROM excluded;
    DELETE FROM push_marks
"""


class Contents(NamedTuple):
    sessions: int
    archived: int
    """Of those sessions."""
    messages: int
    memories: int


def copy_store(live: Path, folder: Path, progress: Progress) -> None:
    """Copy the store as of one moment. Sources that were named for one call, notes and memory files are left out."""
    _copy(live, folder / STORE_FILE, progress)
    with closing(schema.open_for_writing(str(folder / STORE_FILE))) as db:
        db.execute("PRAGMA journal_mode = OFF")  # it is a scratch file, which a failure discards
        db.execute("BEGIN")
        tx = Transaction(db)
        for source in catalogue.stored_sources(db).values():
            if source.transient or source.as_source("").kind != "session":
                erasing.delete_source(tx, source.id)
        while compaction.holds_deleted_text(db):
            compaction.drop_deleted_text(tx)
            tx.added_blocks.clear()
            progress.advance(0)
        tx.settle()
        db.commit()
        db.executescript(_FORGET_READING)
        if damage := health.find_damage(db, deep=False):
            raise PreconditionError(f"the store is damaged ({damage}); run `backtrail doctor --repair` first")


def copy_memories(live: Path, folder: Path, progress: Progress) -> None:
    """Copy the memories as of one moment, without their search index."""
    _copy(live, folder / MEMORY_FILE, progress)
    with closing(sqlite3.connect(folder / MEMORY_FILE, isolation_level=None)) as db:
        query = "SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%' ORDER BY rowid DESC"
        for (index,) in db.execute(query).fetchall():
            db.execute(f"DROP TABLE {index}")
        db.executescript("UPDATE counters SET terms = ''; VACUUM")


def contents(folder: Path) -> Contents:
    with closing(schema.open_for_reading(str(folder / STORE_FILE))) as db:
        query = "SELECT count(*), total(archived) FROM sessions WHERE places AND former_slot IS NULL AND NOT twin"
        sessions, archived = db.execute(query).fetchone()
        query = """SELECT count(*) FROM records r WHERE flags & ?
                   AND NOT EXISTS (SELECT 1 FROM copies c WHERE c.session = r.session AND c.key = r.key)"""
        (messages,) = db.execute(query, (schema.Flag.COUNTED.value,)).fetchone()
    with closing(memory_schema.open_for_reading(folder / MEMORY_FILE)) as db:
        (memories,) = db.execute("SELECT count(*) FROM memories").fetchone()
    return Contents(sessions=sessions, archived=int(archived), messages=messages, memories=memories)


def upgrade_and_check(path: Path, folder: Path, progress: Progress) -> None:
    """Take the unpacked databases of the backup at `path` through the migrations, and read all of them once."""
    store = folder / STORE_FILE
    memories = folder / MEMORY_FILE
    try:
        _check_header(path, store, _STORE_APPLICATION_ID, newest=len(MIGRATIONS))
        _check_header(path, memories, memory_schema.APPLICATION_ID, newest=len(memory_schema.MIGRATIONS))
        with closing(schema.open_for_writing(str(store))) as db:
            _stop_when_abandoned(db, progress)
            damage = health.find_damage(db, deep=True)
        with closing(memory_schema.open_for_writing(memories)) as db:
            (verdict,) = db.execute("PRAGMA integrity_check(1)").fetchone()
    except (sqlite3.DatabaseError, zstandard.ZstdError) as error:
        if not is_damage(error):
            raise
        raise file.damaged(path, error) from None
    if damage or verdict != "ok":
        raise file.damaged(path, damage or verdict)
    progress.advance(store.stat().st_size + memories.stat().st_size)


def _check_header(path: Path, database: Path, application_id: int, newest: int) -> None:
    with closing(sqlite3.connect(database)) as db:
        (found_id,) = db.execute("PRAGMA application_id").fetchone()
        (version,) = db.execute("PRAGMA user_version").fetchone()
    if found_id != application_id:
        raise file.damaged(path, f"its {database.name} is not backtrail's")
    if version > newest:
        raise file.too_new(path)


def _copy(live: Path, copy: Path, progress: Progress) -> None:
    before = progress.done

    def look() -> None:
        progress.done = before + (copy.stat().st_size if copy.exists() else 0)

    with closing(schema.open_for_reading(str(live))) as db:
        _stop_when_abandoned(db, progress, look)
        db.execute("VACUUM INTO ?", (str(copy),))
    progress.done = before + live.stat().st_size


def _stop_when_abandoned(db: Connection, progress: Progress, look: Callable[[], None] = lambda: None) -> None:
    def should_stop() -> bool:
        look()
        return progress.is_abandoned

    db.set_progress_handler(should_stop, _STEPS_BETWEEN_LOOKS)
