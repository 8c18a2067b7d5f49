"""Reading an agent's SQLite database without leaving a trace or keeping its writer waiting."""

import asyncio
import os
import shutil
import sqlite3
import tempfile
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import NamedTuple, Self

import aiosqlite
import xxhash

from backtrail_service.readers.values import Row, decode
from backtrail_service.sources.opening import open_source
from backtrail_service.sources.stamps import side_stamp

_BUSY_TIMEOUT_S = 0.25
_ATTEMPTS = 4
_PAGE_ROWS = 200
_WAL_FLAG_OFFSET = 18


def quoted(identifier: str) -> str:
    """Return a table's or a column's name, quoted for SQL."""
    # Unlike double quotes, backticks never turn a missing column into a string.
    return "`" + identifier.replace("`", "``") + "`"


class Condition(NamedTuple):
    sql: str
    parameters: list[str]


def among(column: str, values: Collection[str] | None) -> Condition:
    """Return a test that a column has one of these values. With None, every row passes."""
    if values is None:
        return Condition("1", [])
    return Condition(f"{column} IN ({', '.join('?' * len(values))})", sorted(values))


def checksum_of(*columns: str) -> str:
    """Return SQL for a 32-bit hash of these columns of a row. It is small enough for `sum` to add up."""
    # As bytes, since a text that is not UTF-8 would fail the whole query.
    cells = ", ".join(f"CAST({column} AS BLOB)" for column in columns)
    return f"checksum({cells})"


def _checksum(*cells: bytes | None) -> int:
    return xxhash.xxh3_64_intdigest(b"\0".join([cell or b"" for cell in cells])) >> 32


class Database:
    """A read-only connection. Each query is a transaction of its own, so keep each one short.

    A plain read-only open of a WAL database creates or changes `-wal` and `-shm` beside it. So with both
    present the `-shm` is mapped read-only; with no `-wal` the file is read as immutable and checked for
    change after every query; and with a `-wal` alone a private copy is read.
    """

    def __init__(self, path: str) -> None:
        self._path = os.path.realpath(path)
        self._resources = AsyncExitStack()
        self._unguarded_stamp: object = None
        """The files' stamp when they were opened without a lock; None while reading them is safe."""

    async def __aenter__(self) -> Self:
        try:
            await self._open()
        except BaseException:
            await self._resources.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._resources.aclose()

    async def rows(self, sql: str, *parameters: object) -> list[Row]:
        """Return a query's rows. It is run again if the file changed while no lock guarded it."""
        for _ in range(_ATTEMPTS):
            try:
                found = await self._connection.execute_fetchall(sql, parameters)
            except sqlite3.DatabaseError:
                if self._is_unchanged():
                    raise
            else:
                if self._is_unchanged():
                    return [dict(row) for row in found]
            await self._resources.aclose()
            await self._open()
        raise sqlite3.OperationalError("database is busy: it kept changing while it was read")

    async def paged(
        self, columns: str, table: str, where: str = "1", parameters: Sequence[object] = (), key: str = "rowid"
    ) -> AsyncIterator[Row]:
        """Yield the rows of a query in order of the unique column `key`, a page to a transaction."""
        select = f"SELECT {key} AS page_key, {columns} FROM {table}"
        order = f"ORDER BY {key} LIMIT {_PAGE_ROWS}"
        page = await self.rows(f"{select} WHERE ({where}) {order}", *parameters)
        while page:
            after = page[-1]["page_key"]
            for row in page:
                yield row
            if len(page) < _PAGE_ROWS:
                return
            # If `where` bounds the key too, `unlikely` has SQLite seek to this bound and not start over.
            page = await self.rows(f"{select} WHERE ({where}) AND unlikely({key} > ?) {order}", *parameters, after)

    async def tables(self) -> list[str]:
        found = await self.rows("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name")
        return [row["name"] for row in found if not row["name"].startswith("sqlite_")]

    async def columns(self, table: str) -> list[str]:
        """Return the names of a table's columns; empty if there is no such table."""
        return [row["name"] for row in await self.rows("SELECT name FROM pragma_table_info(?)", table)]

    async def has(self, table: str, *columns: str) -> bool:
        """Return whether the table exists, with all of these columns."""
        found = await self.columns(table)
        return bool(found) and set(columns) <= set(found)

    async def size(self) -> int:
        """Return the bytes that the database holds, with what is still in its WAL."""
        (row,) = await self.rows("SELECT page_count * page_size AS size FROM pragma_page_count, pragma_page_size")
        return int(row["size"])

    async def _open(self) -> None:
        path = self._path
        flags = "mode=ro"
        self._unguarded_stamp = None
        if os.path.exists(f"{path}-wal"):
            if os.path.exists(f"{path}-shm"):
                flags += "&readonly_shm=1"
            else:
                folder = self._resources.enter_context(tempfile.TemporaryDirectory())
                path = await asyncio.to_thread(self._copy, folder)
        elif self._is_in_wal_mode():
            flags += "&immutable=1"
            self._unguarded_stamp = self._stamp()
        opening = aiosqlite.connect(f"{Path(path).as_uri()}?{flags}", uri=True, timeout=_BUSY_TIMEOUT_S)
        self._connection = await self._resources.enter_async_context(opening)
        self._connection.row_factory = sqlite3.Row
        self._connection.text_factory = decode
        await self._connection.create_function("checksum", -1, _checksum)

    def _copy(self, folder: str) -> str:
        """Copy the database and its WAL into `folder`, and return the copy's path."""
        copy = os.path.join(folder, "copy.db")
        before = self._stamp()
        for suffix in ("", "-wal"):
            with open_source(self._path + suffix) as original, open(copy + suffix, "wb") as duplicate:
                shutil.copyfileobj(original, duplicate)
        if self._stamp() != before:
            self._unguarded_stamp = before
        return copy

    def _is_in_wal_mode(self) -> bool:
        with open_source(self._path) as file:
            file.seek(_WAL_FLAG_OFFSET)
            return file.read(1) == b"\2"

    def _stamp(self) -> object:
        return side_stamp(self._path), side_stamp(f"{self._path}-wal")

    def _is_unchanged(self) -> bool:
        return self._unguarded_stamp is None or self._unguarded_stamp == self._stamp()
