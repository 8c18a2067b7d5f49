"""Rebuilding a store, and saving what can be read from a damaged one."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import zstandard

from backtrail.home import between_reads
from backtrail_service.runtime.storage_errors import STORE_ERRORS
from backtrail_service.store.blocks import StoredBlock, compress, decompress
from backtrail_service.store.cold.dictionaries import dictionary_of
from backtrail_service.store.cold.parts import is_part_of
from backtrail_service.store.schema import Connection, open_for_reading, open_for_writing
from backtrail_service.store.tallies import ACTIVITY, SPENDING, TOOL_USES
from backtrail_service.store.write.transaction import Transaction

SET_ASIDE = "store.db.damaged-*"

_ROW_TABLES = ("sources", "files", "sessions", "labels", "tombstones", "blocks", "block_data", "records")
_SMALL_TABLES = ("excluded", "residence", "former_homes", "inherited_sources")
_SESSION_TABLES = ("usage", "links", "states")
_LARGEST_ROWID = 2**63 - 1
_MEND = """
DELETE FROM block_data WHERE id NOT IN (SELECT id FROM blocks) OR NOT is_sound(data);
DELETE FROM blocks WHERE id NOT IN (SELECT id FROM block_data);
DELETE FROM files WHERE source NOT IN (SELECT id FROM sources);
DELETE FROM sessions WHERE file NOT IN (SELECT id FROM files);
DELETE FROM records WHERE session NOT IN (SELECT id FROM sessions) OR (block AND block NOT IN (SELECT id FROM blocks));
UPDATE states SET change = 0;
UPDATE blocks SET stale = 1 WHERE id NOT IN (SELECT block FROM records);
UPDATE counters SET change = (SELECT coalesce(max(id), 0) FROM records),
                    block = (SELECT coalesce(max(id), 0) FROM blocks)
"""


def replace_damaged(path: str) -> str:
    """Put a new store with all that is readable in the place of this one. Returns where the old one went."""
    new = f"{path}.new"
    aside = os.path.join(os.path.dirname(path), SET_ASIDE.replace("*", f"{time.time_ns():x}"))
    for suffix in ("", "-wal", "-shm"):
        Path(new + suffix).unlink(missing_ok=True)
    with closing(open_for_writing(new)) as db, closing(open_for_reading(path)) as old, db:
        db.execute("BEGIN")
        _copy(old, db)
        tx = Transaction(db)
        rebuild_derived(tx)
        tx.settle()
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            between_reads(partial(os.rename, path + suffix, aside + suffix))
    os.rename(new, path)
    return aside


def rebuild_derived(tx: Transaction) -> None:
    """Count everything anew, and have every file that is still on disk read again."""
    for tally in (ACTIVITY, TOOL_USES, SPENDING):
        tx.db.execute(f"DELETE FROM {tally.table}")
        tally.add(tx.db, "r.session IN (SELECT id FROM sessions)")
    tx.db.execute("UPDATE files SET stamps = '', checkpoint = ''")
    tx.touched_sessions.update(session for (session,) in tx.db.execute("SELECT id FROM sessions").fetchall())
    tx.db.execute("UPDATE sessions SET fingerprint = ''")


def _copy(old: Connection, db: Connection) -> None:
    columns = {table: _column_names(db, table) for table in (*_ROW_TABLES, *_SESSION_TABLES, *_SMALL_TABLES)}

    def insert(table: str, row: tuple[Any, ...]) -> None:
        # A store of an older format lacks the last columns, which then take their defaults.
        names = ", ".join(columns[table][: len(row)])
        with suppress(sqlite3.IntegrityError):
            db.execute(f"INSERT INTO {table} ({names}) VALUES ({', '.join('?' * len(row))})", row)

    for table in _ROW_TABLES:
        for row in _readable_rows(old, table):
            insert(table, row)
    _copy_cold_blocks(old, db)
    for (session,) in db.execute("SELECT id FROM sessions").fetchall():
        for table in _SESSION_TABLES:
            for row in _until_damage(old, f"SELECT * FROM {table} WHERE session = ?", session):
                insert(table, row)
    for table in _SMALL_TABLES:
        for row in _until_damage(old, f"SELECT * FROM {table}"):
            insert(table, row)
    db.create_function("is_sound", 1, _is_sound)
    for statement in _MEND.split(";"):
        db.execute(statement)


def _copy_cold_blocks(old: Connection, db: Connection) -> None:
    """Copy the cold blocks that can be read, as warm ones. The new store then depends on no dictionary."""
    for (block,) in db.execute("SELECT id FROM blocks WHERE id NOT IN (SELECT id FROM block_data)").fetchall():
        try:
            text = _cold_text(old, block)
        except (*STORE_ERRORS, TypeError):
            continue
        db.execute("INSERT INTO block_data (id, data) VALUES (?, ?)", (block, compress(text)))


def _column_names(db: Connection, table: str) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))]


def _cold_text(old: Connection, block: int) -> bytes:
    """Read a block without a look at the table of warm ones, which may be what is damaged."""
    rows = old.execute(f"SELECT data FROM cold_parts WHERE {is_part_of('?1')} ORDER BY id", (block,))
    data = b"".join(part for (part,) in rows)
    return StoredBlock(data, dictionary_of(old, data)).text()


def _readable_rows(old: Connection, table: str) -> Iterator[tuple[Any, ...]]:
    """Yield what can be read of a table. After a damaged page, go on by ever longer leaps."""
    after = 0
    leap = 1
    while after < _LARGEST_ROWID:
        # One row at a time, since a cursor reads ahead and would lose the last good row.
        query = f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1"
        try:
            found = old.execute(query, (after,)).fetchone()
        except sqlite3.DatabaseError:
            after += leap
            leap += leap // 8 + 1
            continue
        if found is None:
            return
        row_id, *columns = found
        after = max(row_id, after + 1)
        leap = 1
        yield tuple(columns)


def _until_damage(old: Connection, query: str, *values: object) -> Iterator[tuple[Any, ...]]:
    with suppress(sqlite3.DatabaseError):
        yield from old.execute(query, values)


def _is_sound(data: bytes) -> bool:
    try:
        decompress(data)
    except (zstandard.ZstdError, TypeError):
        return False
    return True
