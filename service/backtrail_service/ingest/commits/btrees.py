"""Reading tables from a database's pages."""

import struct
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple

from backtrail_service.ingest.commits.wal_file import CannotTellError

HEADER_BYTES = 100
_INTERIOR = 5
_LEAF = 13
_INDEX_PAGES = (2, 10)
_MOST_LEVELS = 20
_FIRST_STRING_TYPE = 12
_NUMBER_SIZES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)
"""By a value's serial type."""

Value = bytes | int | None
"""A text, or an integer but for 0 and 1. Any other value is None."""


class Cell(NamedTuple):
    """A row as it is stored."""

    rowid: int
    record: bytes


class Page:
    """A page that is taken for part of a table."""

    def __init__(self, number: int, data: bytes) -> None:
        self.data = data
        self._start = HEADER_BYTES if number == 1 else 0
        self.is_leaf = data[self._start] == _LEAF
        self.is_interior = data[self._start] == _INTERIOR
        self.is_of_index = data[self._start] in _INDEX_PAGES
        self.cell_count = _integer(data, self._start + 3, 2)

    def cell_offset(self, index: int) -> int:
        header_size = 8 if self.is_leaf else 12
        return _integer(self.data, self._start + header_size + 2 * index, 2)

    def key(self, index: int) -> int:
        """Return a cell's row id. In an interior page, no row under that cell has a greater one."""
        offset = self.cell_offset(index)
        offset = _varint(self.data, offset)[1] if self.is_leaf else offset + 4
        key, _ = _varint(self.data, offset)
        return key

    def child(self, index: int) -> int:
        offset = self.cell_offset(index) if index < self.cell_count else self._start + 8
        return _integer(self.data, offset, 4)

    def children(self) -> set[int]:
        return set(map(self.child, range(self.cell_count + 1))) if self.is_interior else set()


class Snapshot:
    """A database as it was between two commits."""

    def __init__(self, read_page: Callable[[int], bytes]) -> None:
        self._read_page = read_page
        self.header = read_page(1)[:HEADER_BYTES]
        self._usable_size = len(read_page(1)) - self.header[20]
        self.overflow_pages: set[int] = set()
        """Those that hold the rest of a row that was read."""

    def page(self, number: int) -> Page:
        return Page(number, self._read_page(number))

    def table_roots(self) -> dict[str, int]:
        """Return the first page of each table that has row ids, by name."""
        roots = {}
        for cell in self.cells_under(1):
            kind, name, _, root, *_ = values_of(cell.record)
            is_stored_table = kind == b"table" and root
            if is_stored_table and isinstance(name, bytes) and isinstance(root, int):
                roots[name.decode(errors="replace")] = root
        return {name: root for name, root in roots.items() if not self.page(root).is_of_index}

    def holds(self, root: int, number: int) -> bool:
        """Whether a page is part of the table at `root`. If so, a search for one of its keys comes through it."""
        if number == root:
            return True
        sought = self.page(number)
        if not (sought.is_leaf or sought.is_interior) or not sought.cell_count:
            return False
        key = sought.key(0)
        page = self.page(root)
        for _ in range(_MOST_LEVELS):
            if not page.is_interior:
                return False
            child = page.child(bisect_left(range(page.cell_count), key, key=page.key))
            if child == number:
                return True
            page = self.page(child)
        raise CannotTellError

    def cells_under(self, number: int) -> Iterator[Cell]:
        """Yield the rows in a page, or in all the pages below it."""
        pending = [number]
        while pending:
            page = self.page(pending.pop())
            if page.is_leaf:
                yield from (self._cell(page, index) for index in range(page.cell_count))
            pending += page.children()

    def free_pages(self) -> set[int]:
        free = set()
        trunk = _integer(self.header, 32, 4)
        while trunk:
            data = self._read_page(trunk)
            free.add(trunk)
            free.update(struct.unpack_from(f">{_integer(data, 4, 4)}I", data, 8))
            trunk = _integer(data, 0, 4)
        return free

    def _cell(self, page: Page, index: int) -> Cell:
        size, offset = _varint(page.data, page.cell_offset(index))
        rowid, offset = _varint(page.data, offset)
        end = offset + self._size_in_leaf(size)
        record = bytearray(page.data[offset:end])
        following = _integer(page.data, end, 4)
        while len(record) < size:
            self.overflow_pages.add(following)
            data = self._read_page(following)
            record += data[4 : self._usable_size]
            following = _integer(data, 0, 4)
        return Cell(rowid, bytes(record[:size]))

    def _size_in_leaf(self, size: int) -> int:
        """Return how much of a record lies in its leaf. The rest is in a chain of overflow pages."""
        most = self._usable_size - 35
        if size <= most:
            return size
        least = (self._usable_size - 12) * 32 // 255 - 23
        filling_the_chain = least + (size - least) % (self._usable_size - 4)
        return filling_the_chain if filling_the_chain <= most else least


def values_of(record: bytes) -> list[Value]:
    """Return a row's values. Columns that were added since it was written are missing."""
    header_size, offset = _varint(record, 0)
    start = header_size
    values: list[Value] = []
    while offset < header_size:
        serial_type, offset = _varint(record, offset)
        if serial_type >= _FIRST_STRING_TYPE:
            size = (serial_type - _FIRST_STRING_TYPE) // 2
            values.append(record[start : start + size] if serial_type % 2 else None)
        else:
            size = _NUMBER_SIZES[serial_type]
            values.append(int.from_bytes(record[start : start + size], signed=True) if 1 <= serial_type <= 6 else None)
        start += size
    return values


def _integer(data: bytes, offset: int, size: int) -> int:
    return int.from_bytes(data[offset : offset + size])


def _varint(data: bytes, offset: int) -> tuple[int, int]:
    """Return a number of one to nine bytes, and the offset after it."""
    value = 0
    for position in range(offset, offset + 8):
        value = value << 7 | data[position] & 0x7F
        if data[position] < 0x80:
            return value, position + 1
    value = value << 8 | data[offset + 8]
    return value - 2**64 if value >= 2**63 else value, offset + 9
