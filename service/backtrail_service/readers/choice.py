"""Choosing a file's reader by its name and its shape."""

import asyncio
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from backtrail_service.readers.base import READER_FAULTS, DatabaseReader, DocumentReader, LineReader, Reader
from backtrail_service.readers.database import Database
from backtrail_service.readers.generic.aliases import AliasReader
from backtrail_service.readers.generic.binary import BinaryReader
from backtrail_service.readers.generic.json_file import JsonReader
from backtrail_service.readers.generic.jsonl import JsonlReader
from backtrail_service.readers.generic.markdown import MarkdownReader
from backtrail_service.readers.generic.sqlite import SqliteReader
from backtrail_service.readers.lines import UnreadableError
from backtrail_service.readers.log import Log
from backtrail_service.readers.registry import readers_for
from backtrail_service.sources.formats import format_by_suffix
from backtrail_service.sources.listing import log_files
from backtrail_service.sources.model import Source
from backtrail_service.sources.patterns import name_test

GENERIC: dict[str, type[Reader]] = {
    "jsonl": JsonlReader,
    "json": JsonReader,
    "sqlite": SqliteReader,
    "markdown": MarkdownReader,
    "binary": BinaryReader,
}
_SNIFFED_ROWS = 32
_SNIFFED_FILES = 8


def candidates(source: Source) -> tuple[type[Reader], ...]:
    """Return the readers that may claim the source's files, in order of precedence."""
    if source.options and not source.root:  # configured columns say how the user wants a table read
        return ()
    return (*readers_for(source.root), AliasReader)


def format_of(log: Log) -> str:
    """Return the file's format: by its suffix if it lies in a source's folder, else the source's."""
    if log.path == log.source.path:
        return log.source.format
    return format_by_suffix(log.path) or log.source.format


def choose_reader(log: Log, is_index: bool = False) -> type[Reader] | None:
    """Return the first reader that claims the file, else the generic one; None for an index that none claims."""
    file_format = format_of(log)
    asked = _readers_by_path(log, file_format, is_index)
    if file_format == "sqlite":
        chosen = asyncio.run(_claim_database(log, [reader for reader in asked if issubclass(reader, DatabaseReader)]))
    else:
        chosen = _claim_document(log, asked) or _claim_lines(log, asked)
    if chosen or is_index:
        return chosen
    return GENERIC[file_format]


def recognises(source: Source) -> bool:
    """Whether one of the source's first files has the shape that its agent writes."""
    for path, _ in islice(log_files(source, []), _SNIFFED_FILES):
        try:
            if choose_reader(Log(path, source)) not in GENERIC.values():
                return True
        except (OSError, sqlite3.Error, UnreadableError):
            continue
    return False


def is_opaque(path: str, source: Source) -> bool:
    """Whether the file is of a kind that is known to be unreadable."""
    try:
        reader = choose_reader(Log(path, source))
    except (OSError, sqlite3.Error, UnreadableError):
        return False
    return reader is not None and reader.is_opaque


def _readers_by_path(log: Log, file_format: str, is_index: bool) -> list[type[Reader]]:
    """Return the readers that the file's name and place allow."""
    name = os.path.basename(log.path)
    names = [name]
    if format_by_suffix(name) is None and file_format in ("jsonl", "json"):
        names.append(f"{name}.{file_format}")
    of_this_kind = [reader for reader in candidates(log.source) if reader.is_index == is_index]
    by_name = [reader for reader in of_this_kind if any(map(name_test(*reader.files), names))]
    return [reader for reader in by_name if _is_in_place(reader, log)]


@contextmanager
def _forfeiting_on_error(reader: type[Reader], log: Log) -> Iterator[None]:
    """Let a reader that fails on a file lose its claim to it, so that the next reader is asked."""
    try:
        yield
    except (OSError, sqlite3.OperationalError, UnreadableError, MemoryError) as error:
        if not _is_own_mistake(error):
            raise  # the fault is the file's, and every reader would meet it
        _report_failure(reader, log, error)
    except READER_FAULTS as error:
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            raise
        _report_failure(reader, log, error)


def _is_own_mistake(error: BaseException) -> bool:
    """Whether a reader asked for a table or a file that is not there."""
    return isinstance(error, FileNotFoundError) or getattr(error, "sqlite_errorname", "") == "SQLITE_ERROR"


def _report_failure(reader: type[Reader], log: Log, error: BaseException) -> None:
    log.report(f"was passed over by {reader.__name__}, which failed on it ({type(error).__name__})")


def _is_in_place(reader: type[Reader], log: Log) -> bool:
    with _forfeiting_on_error(reader, log):
        return reader.is_in_place(log)
    return False


def _claim_document(log: Log, asked: list[type[Reader]]) -> type[Reader] | None:
    for reader in asked:
        if issubclass(reader, DocumentReader):
            with _forfeiting_on_error(reader, log):
                if reader.claims(log):
                    return reader
    return None


def _claim_lines(log: Log, asked: list[type[Reader]]) -> type[Reader] | None:
    readers = [reader for reader in asked if issubclass(reader, LineReader)]
    if not readers:
        return None
    # The reading will come to any damage too, and keep what is before it.
    with suppress(UnreadableError):
        for _, row in islice(log.rows(), _SNIFFED_ROWS):
            for reader in readers:
                try:
                    if reader.claims(row):
                        return reader
                except READER_FAULTS as error:
                    _report_failure(reader, log, error)
    return None


async def _claim_database(log: Log, asked: list[type[DatabaseReader]]) -> type[Reader] | None:
    if asked:
        async with Database(log.path) as db:
            for reader in asked:
                with _forfeiting_on_error(reader, log):
                    if await reader.claims(db):
                        return reader
    return None
