"""JSON lines that a database keeps in one cell."""

import io
from collections.abc import Iterator

from backtrail_service.readers.lines import Lines, UnreadableError
from backtrail_service.readers.values import Row

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def packed_rows(cell: object) -> Iterator[Row | None]:
    """Each object in a blob, plain or zstd, and None for each one that cannot be read."""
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
