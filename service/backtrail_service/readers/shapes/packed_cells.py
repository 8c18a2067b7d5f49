"""JSON that a database keeps in one cell, plain or zstd."""

import io
from collections.abc import Iterator

import zstandard

from backtrail_service.readers.lines import Lines, UnreadableError
from backtrail_service.readers.log import LARGEST_DOCUMENT
from backtrail_service.readers.values import Row, parse

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_CHUNK = 1 << 20


def packed_object(cell: object) -> Row | None:
    """Return the object in a cell; None if it holds none, or one that is damaged or too large."""
    try:
        if isinstance(cell, bytes) and cell.startswith(_ZSTD_MAGIC):
            cell = _decompressed(cell)
        value = parse(cell) if isinstance(cell, bytes | str) else None
    except (ValueError, zstandard.ZstdError):
        return None
    return value if isinstance(value, dict) else None


def _decompressed(cell: bytes) -> bytes:
    """Decompress up to just past the limit. It is streamed, since a frame need not declare its size."""
    stream = zstandard.ZstdDecompressor().stream_reader(cell, read_across_frames=True)
    whole = bytearray()
    while chunk := stream.read(_CHUNK):
        whole += chunk
        if len(whole) > LARGEST_DOCUMENT:
            break
    return bytes(whole)


def packed_rows(cell: object) -> Iterator[Row | None]:
    """Yield each object in a blob of JSON lines, and None for each one that cannot be read."""
    if not isinstance(cell, bytes):
        yield None
        return
    lines = Lines(io.BytesIO(cell), ".zst" if cell.startswith(_ZSTD_MAGIC) else "")
    try:
        yield from lines
    except UnreadableError:
        yield None
    if lines.unfinished:
        yield None
