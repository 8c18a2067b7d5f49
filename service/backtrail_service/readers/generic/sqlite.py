"""A SQLite table with one message a row, found by its column names or named in the config."""

import re
import sqlite3

from backtrail_service.readers.base import DatabaseReader
from backtrail_service.readers.database import Database, quoted
from backtrail_service.readers.generic import objects
from backtrail_service.readers.lines import UnreadableError
from backtrail_service.readers.log import Log
from backtrail_service.readers.registry import readers_for
from backtrail_service.readers.values import as_name

_COLUMN_NAMES = {
    "time": objects.TIME_FIELDS,
    "role": objects.ROLE_FIELDS,
    "text": objects.TEXT_FIELDS,
    "session": objects.SESSION_FIELDS,
    "title": objects.TITLE_FIELDS,
}
_CONVERSATION_TABLE = re.compile("message|chat|conversation|history|transcript|turn", re.IGNORECASE)


class SqliteReader(DatabaseReader):
    version = 2
    global_ids = False

    @classmethod
    async def claims(cls, db: Database) -> bool:
        return True

    async def read(self, db: Database, log: Log) -> None:
        options = dict(log.source.options)
        table = options.get("table") or await _choose_table(db, log, options.get("col_text"))
        columns = _map_columns(table, await db.columns(table), options)
        selected = ", ".join(f"{quoted(column)} AS {field}" for field, column in columns.items())
        if key := await _paging_key(db, table):
            async for row in db.paged(selected, quoted(table), key=key):
                message_key = str(row.pop("page_key"))
                _add(row, message_key, log)
        else:
            for position, row in enumerate(await db.rows(f"SELECT {selected} FROM {quoted(table)}")):
                _add(row, str(position), log)


def _add(row: dict[str, object], key: str, log: Log) -> None:
    out = log.transcript(as_name(row.get("session")))
    out.session.title = out.session.title or as_name(row.get("title"))
    out.add(objects.to_message(row, key, line=0))


async def _open_tables(db: Database, log: Log) -> list[str]:
    """Return the tables that may be read. An agent's own database may hold sign-in data too, so there names decide."""
    tables = await db.tables()
    is_agents_own = log.source.kind == "session" and log.source.root and readers_for(log.source.root)
    return list(filter(_CONVERSATION_TABLE.search, tables)) if is_agents_own else tables


async def _choose_table(db: Database, log: Log, text_column: str | None) -> str:
    """Return the first table with a text column, preferring one that also has `id`, `session` or `role`."""
    wanted = {text_column.lower()} if text_column else set(objects.TEXT_FIELDS)
    with_text = []
    preferred = []
    for table in await _open_tables(db, log):
        try:
            columns = {column.lower() for column in await db.columns(table)}
        except sqlite3.OperationalError as error:
            if "no such module" in str(error):  # a virtual table of an extension
                continue
            raise
        if columns & wanted:
            with_text.append(table)
            if columns & {"id", "session", "role"}:
                preferred.append(table)
    if not with_text:
        raise UnreadableError('has no table with a text column; name "table" and "col_text" in the config')
    return min(preferred or with_text)


def _map_columns(table: str, columns: list[str], options: dict[str, str]) -> dict[str, str]:
    """Return the column that holds each field of a message: the configured one, else the first usual one."""
    if not columns:
        raise UnreadableError(f"has no table {table!r}")
    by_lower_name = {column.lower(): column for column in columns}
    mapped = {}
    for field, usual in _COLUMN_NAMES.items():
        configured = options.get(f"col_{field}")
        if configured and configured.lower() not in by_lower_name:
            raise UnreadableError(f"has no column {configured!r} in table {table!r}")
        wanted = [configured.lower()] if configured else usual
        if present := [name for name in wanted if name in by_lower_name]:
            mapped[field] = by_lower_name[present[0]]
    if "text" not in mapped:
        raise UnreadableError(f'has no text column in table {table!r}; name "col_text" in the config')
    return mapped


async def _paging_key(db: Database, table: str) -> str | None:
    """Return `rowid`, or else a primary key of one column. A view has neither."""
    found = await db.rows("SELECT type, sql FROM sqlite_master WHERE name = ? COLLATE NOCASE", table)
    if found and found[0]["type"] == "table":
        definition = " ".join(found[0]["sql"].lower().split())
        if "without rowid" not in definition:
            return "rowid"
    key = await db.rows("SELECT name FROM pragma_table_info(?) WHERE pk", table)
    return quoted(key[0]["name"]) if len(key) == 1 else None
