"""Deciding whether what the store has of a file is what today's code would make of it.

The store keeps two things for each file. While the hash of all the readers that could claim it is today's, nothing
needs a look. When that hash differs, the file's reader is chosen again, and compared with the one that read it.
"""

from backtrail_service.ingest.checkpoint import Checkpoint
from backtrail_service.readers.base import Reader
from backtrail_service.readers.choice import GENERIC, candidates
from backtrail_service.sources.model import Source
from backtrail_service.store.catalogue import ResumePoint
from backtrail_service.store.write import packing

# Raise it when code that all readers share improves, and files still on disk are read again.
_SHARED_VERSION = 1

# The first release did not store which reader read a file. These are its readers that have not changed since.
_FIRST_RELEASE_MARKS = frozenset(
    f"backtrail_service.{name} 1 1"
    for name in (
        "memory.reader.MemoryReader",
        "readers.agents.cline.TaskListReader",
        "readers.agents.codebuddy.ConversationListReader",
        "readers.agents.codex.ThreadNameReader",
        "readers.agents.codex_notes.CodexNotesReader",
        "readers.agents.cursor_ide.WorkspaceReader",
        "readers.agents.cursor_transcripts.TitleReader",
        "readers.agents.dsh_memory.DshMemoryReader",
        "readers.agents.echo_hub.LedgerReader",
        "readers.agents.echo_hub.SummariesReader",
        "readers.agents.jetbrains_copilot.StoreReader",
        "readers.agents.trae.EncryptedReader",
        "readers.agents.windsurf.CascadeReader",
        "readers.agents.yotta_memory.EncryptedMemoryReader",
        "readers.agents.yotta_memory.YottaMemoryReader",
        "readers.generic.aliases.AliasReader",
        "readers.generic.binary.BinaryReader",
        "readers.generic.markdown.MarkdownReader",
        "readers.shapes.memory_pages.MemoryPageReader",
    )
)


def candidates_hash(source: Source) -> str:
    """Return a hash of the names and versions of all the readers that could claim one of the source's files."""
    readers = (*candidates(source), *GENERIC.values())
    versions = (f"{reader.stored_name} {reader.version}" for reader in readers)
    return f"{packing.identity_of(str(_SHARED_VERSION), *versions):x}"


def reader_mark(reader: type[Reader] | None) -> str:
    """Return what the store keeps of the reader that read a file."""
    if reader is None:
        return "none"
    return f"{reader.stored_name} {reader.version} {_SHARED_VERSION}"


def was_read_by(reader: type[Reader] | None, stored: ResumePoint) -> bool:
    """Whether this reader, at its present version, made what the store has of a file."""
    mark = reader_mark(reader)
    if stored.reader_mark:
        return mark == stored.reader_mark
    if reader is None or mark not in _FIRST_RELEASE_MARKS:
        return False
    # The reader is as it was, but another may have given the file up since.
    if stored.checkpoint:
        return Checkpoint.load(stored.checkpoint).reader == reader.stored_name
    return stored.is_generic == (reader in GENERIC.values())
