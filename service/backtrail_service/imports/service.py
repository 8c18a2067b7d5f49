"""Importing an export."""

import asyncio
import os
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from backtrail_service.backups.progress import Progress
from backtrail_service.errors import InvalidArgumentError, PreconditionError
from backtrail_service.imports.export import Export
from backtrail_service.imports.merging import Merger, SessionCounts
from backtrail_service.index import OnProgress
from backtrail_service.ingest.indexer import Indexer
from backtrail_service.readers.base import Agent
from backtrail_service.readers.exports.base import ExportReader
from backtrail_service.readers.exports.chatgpt import ChatGptReader
from backtrail_service.readers.exports.claude_ai import ClaudeAiReader
from backtrail_service.readers.values import as_row
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.config import Config
from backtrail_service.sources.spellings import posix_spelling
from backtrail_service.store.write import importing

_READERS = (ChatGptReader(), ClaudeAiReader())
_SNIFFED_ITEMS = 32

AGENT = Agent(roots=tuple(reader.root() for reader in _READERS))


class ChatImport(NamedTuple):
    path: Path
    agent: str
    sessions: SessionCounts
    messages: int = 0
    unreadable: int = 0


class Imports:
    def __init__(self, indexer: Indexer) -> None:
        self._indexer = indexer
        self._store = indexer.store
        self._one_at_a_time = asyncio.Lock()

    async def run(self, caller: Caller, name: str, on_progress: OnProgress) -> ChatImport:
        """Add what is new in an export to the store. Nothing changes until the whole file has proved sound."""
        path = _named_file(caller, name)
        config = (await self._indexer.resolve(caller)).config
        progress = Progress(on_progress)
        with closing(await asyncio.to_thread(Export, path)) as export:
            progress.total = 2 * export.size  # it is read once to check it, and once to store it
            reader = await progress.run(partial(_check, export, progress))
            if reader is None:
                return ChatImport(path, "", SessionCounts())
            await asyncio.to_thread(_refuse_if_excluded, path, reader, config)
            await self._indexer.enforce_exclusions(config)
            source = reader.source(os.path.normpath(caller.home))
            merger = Merger(export, export.items(progress), reader, source)
            async with self._one_at_a_time:
                await self._store.write(importing.give_source, source, str(config.exclusions))
                while not merger.is_finished:
                    await self._store_some(merger, self._store.number_of(source), reader.agent, progress)
        return ChatImport(path, reader.agent, merger.sessions, merger.messages, merger.unreadable)

    async def _store_some(self, merger: Merger, source: int, agent: str, progress: Progress) -> None:
        portion = await progress.run(merger.read_some)
        stored = await self._store.read(importing.imported_sessions, source, portion.keys())
        purged = await self._store.read(importing.purged_among, portion.keys())
        for batch in await asyncio.to_thread(merger.pack, portion, stored, purged):
            await self._store.write(importing.apply_import, batch, source, agent)


def _named_file(caller: Caller, name: str) -> Path:
    if name == "-":
        raise InvalidArgumentError("an export is a file, and cannot go through a pipe; name one", "BAD_PATH")
    if not name.strip() or "\0" in name:
        raise InvalidArgumentError("name the export's file", "BAD_PATH")
    return Path(caller.absolute(name if os.name == "nt" else posix_spelling(name)))


def _check(export: Export, progress: Progress) -> ExportReader | None:
    """Read the export to its end, and return its reader; None if it is empty."""
    reader = None
    is_empty = True
    for count, item in enumerate(export.items(progress), 1):
        is_empty = False
        reader = reader or next((each for each in _READERS if each.claims(as_row(item))), None)
        if reader is None and count >= _SNIFFED_ITEMS:
            break
    if reader is None and not is_empty:
        raise export.refusal("what it lists are no conversations of ChatGPT or Claude.ai")
    return reader


def _refuse_if_excluded(path: Path, reader: ExportReader, config: Config) -> None:
    if reader.agent in config.exclusions.agents:
        raise PreconditionError(f"cannot import {path}: {config.path} excludes the agent {reader.agent}", "EXCLUDED")
    if config.exclusions.hides_file(str(path)):
        raise PreconditionError(f"cannot import {path}: {config.path} excludes that path", "EXCLUDED")
