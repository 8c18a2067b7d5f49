"""What must hold of every agent's reader, for the tests of one agent."""

import asyncio
from pathlib import Path

from backtrail_service.readers import registry
from backtrail_service.readers.base import DatabaseReader, DocumentReader
from backtrail_service.readers.database import Database
from backtrail_service.readers.log import Log
from backtrail_service.sources.formats import format_by_suffix
from backtrail_service.sources.model import Source
from backtrail_service.sources.patterns import name_test

TOKEN = "planted-quince-7741"
"""Of no shape that masking knows, so it would be found if it were stored."""


def claimants(path):
    """The agents whose readers take a file that lies under no root, in order of precedence."""
    file_format = format_by_suffix(str(path))
    log = Log(str(path), Source("", "session", file_format, str(path)))
    readers = [reader for reader in registry.readers_for("") if not reader.is_index]
    fitting = [reader for reader in readers if issubclass(reader, DatabaseReader) == (file_format == "sqlite")]
    asked = [reader for reader in fitting if name_test(*reader.files)(path.name) and reader.is_in_place(log)]
    if file_format == "sqlite":
        return asyncio.run(_database_claimants(path, asked))
    return [reader.agent for reader in asked if _claims(reader, log)]


def _claims(reader, log):
    if issubclass(reader, DocumentReader):
        return reader.claims(log)
    return any(reader.claims(row) for _, row in log.rows())


async def _database_claimants(path, readers):
    async with Database(str(path)) as db:
        return [reader.agent for reader in readers if await reader.claims(db)]


def reading(home, **scope):
    """All that was read: each record with its facts, and the tokens."""
    facts = ("role", "part", "text", "time", "ends_turn", "status", "exit_code")
    return [[getattr(record, fact) for fact in facts] for record in home.records(**scope)], home.tokens(**scope)


def assert_same_as_read_once(home, path):
    """A file that is named for one call is read afresh."""
    assert reading(home) == reading(home, paths=[str(path)])


def assert_token_is_not_stored(home):
    """The store packs its text, so both its answers and its plain bytes are looked at."""
    assert TOKEN not in str([home.records(), home.sessions(), home.coverage()])
    for path in Path(home.data).glob("store.db*"):
        assert TOKEN.encode() not in path.read_bytes()


def edits_read(path, reader):
    messages = [message for out in read_directly(path, reader).values() for message in out.messages.values()]
    return [edit for message in messages for piece in message.pieces for edit in piece.changes]


def read_directly(path, reader):
    """A file's transcripts by slot, without a daemon."""
    log = Log(str(path), Source("", "session", format_by_suffix(str(path)), str(path)))
    if issubclass(reader, DatabaseReader):
        asyncio.run(_read_database(reader(), log))
    elif issubclass(reader, DocumentReader):
        reader().read(log)
    else:
        line_reader = reader()
        for line, row in log.rows():
            line_reader.read(row, line, log.transcript())
    return log.transcripts


async def _read_database(reader, log):
    async with Database(log.path) as db:
        await reader.read(db, log)
