"""OpenClaw's cold storage: an idle session's events, packed with zstd into a file or a cell, whole or in chunks."""

import re
from collections.abc import Iterator

from backtrail_service.readers.database import Database
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.packed_cells import packed_object, packed_rows
from backtrail_service.readers.values import Row, as_text, dig

COLD_ARCHIVES = "session_transcript_cold_archives"

_CHUNKS = "session_transcript_cold_archive_chunks"
_FILE_NAME = re.compile(r"[0-9a-f]{64}\.jsonl\.zst")


async def cold_archives(db: Database, log: Log, session_id: str) -> list[bytes]:
    """Return a cold session's archives in order. One that is missing is empty."""
    rows = []
    if _CHUNKS in await db.tables():
        rows = await db.rows(f"SELECT * FROM {_CHUNKS} WHERE session_id = ? ORDER BY chunk_index", session_id)
    rows = rows or await db.rows(f"SELECT * FROM {COLD_ARCHIVES} WHERE session_id = ?", session_id)
    return [_content(row, log) for row in rows]


def cold_records(archive: bytes) -> Iterator[Row | None]:
    """Yield an archive's records, and None for each that cannot be read. Its other rows only index them."""
    for row in packed_rows(archive):
        if row is None:
            yield None
        elif row.get("kind") == "event":
            yield packed_object(dig(row, "row", "event_json"))


def _content(archive: Row, log: Log) -> bytes:
    if isinstance(blob := archive.get("archive_blob"), bytes):
        return blob
    name = as_text(archive.get("archive_name"))
    return log.beside("..", "sessions", "cold", name) if _FILE_NAME.fullmatch(name) else b""
