"""How a cold block lies in the database: cut into parts that fill its pages.

A whole block is about as large as a page, so a row for each would leave a fifth of every page empty.
"""

from collections.abc import Iterator, Mapping

from backtrail_service.store.schema import PAGE_SIZE

PART_BITS = 16
"""A part's id is its block's id, followed by so many bits for its number. Stores hold these ids."""

# What SQLite needs beside the data, at most. A wrong guess costs only space.
_PAGE_HEADER = 32
_ROW_HEADER = 14


def cut_into_parts(blocks: Mapping[int, bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield the rows of `cold_parts` for these blocks, in the order of their ids."""
    room = 0
    for block, data in sorted(blocks.items()):
        part = block << PART_BITS
        start = 0
        while start < len(data):
            if room <= _ROW_HEADER:
                room = PAGE_SIZE - _PAGE_HEADER
            size = min(len(data) - start, room - _ROW_HEADER)
            yield part, data[start : start + size]
            part += 1
            start += size
            room -= size + _ROW_HEADER


def is_part_of(block: str) -> str:
    """Return the SQL test for the rows of `cold_parts` that belong to a block, which is given in SQL too."""
    return f"cold_parts.id >= {block} << {PART_BITS} AND cold_parts.id < ({block} + 1) << {PART_BITS}"
