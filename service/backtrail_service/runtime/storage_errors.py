"""Telling a damaged store and a full disk from other failures."""

import errno
import sqlite3

import zstandard

from backtrail_service.errors import DataLossError, ExhaustedError, ServiceError

STORE_ERRORS = (sqlite3.DatabaseError, zstandard.ZstdError)


def is_damage(error: BaseException) -> bool:
    if isinstance(error, zstandard.ZstdError):
        return True
    return _sqlite_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def explained(error: BaseException) -> ServiceError | None:
    """Return what to tell a user of an error that came from the store, or None for any other."""
    if is_damage(error):
        return DataLossError(f"the store is damaged ({error}); run `backtrail doctor --repair`", "STORE_DAMAGED")
    is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    if is_full or _sqlite_code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return ExhaustedError(f"the store cannot be written ({error}); is the disk full?", "DISK_FULL")
    return None


def _sqlite_code(error: BaseException) -> int:
    """Return SQLite's primary result code, which is the low byte of the extended one."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
