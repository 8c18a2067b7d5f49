"""The rows that commits added, removed or changed."""

import struct
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import BinaryIO

from backtrail_service.ingest.commits.btrees import HEADER_BYTES, Cell, Snapshot
from backtrail_service.ingest.commits.wal_file import CannotTellError, Commit

# Of the database's header.
_PAGE_SIZE = slice(16, 18)
_SCHEMA_VERSION = slice(40, 44)
_AUTO_VACUUM = slice(52, 56)
_ENCODING = slice(56, 60)
_UTF8 = 1

_MOST_BYTES = 32 << 20
_MOST_VISITS = 200_000
"""Of pages. This also ends a walk in circles through a damaged file."""

ChangedRows = dict[str, set[Cell]]
"""For each table that has row ids, the rows in each form that they came from or went to."""


def changed_rows(database: BinaryIO, wal: BinaryIO, commits: Sequence[Commit], first: int) -> ChangedRows:
    """Return what the commits from number `first` on did. None of them may have been copied into the database yet.

    They are compared one by one, since a reading may have seen a change that a later commit took back.
    """
    try:
        pages = _Pages(database, wal)
        written = {page: offset for commit in commits[:first] for page, offset in commit.pages.items()}
        before = pages.snapshot(written)
        if any(before.header[_AUTO_VACUUM]) or int.from_bytes(before.header[_ENCODING]) != _UTF8:
            raise CannotTellError
        roots = before.table_roots()
        changed: ChangedRows = {table: set() for table in roots}
        for commit in commits[first:]:
            written = written | commit.pages
            after = pages.snapshot(written)
            if after.header[_SCHEMA_VERSION] != before.header[_SCHEMA_VERSION]:
                raise CannotTellError
            for table, root in roots.items():
                changed[table] |= _compare(before, after, root, commit.pages)
            _check_overflow_pages(after, commit.pages)
            before = after
    except (IndexError, ValueError, struct.error) as error:  # damage, or a checkpoint under way
        raise CannotTellError from error
    return changed


def _compare(before: Snapshot, after: Snapshot, root: int, written: Collection[int]) -> set[Cell]:
    """Return the rows of a table that only one snapshot has.

    They are in a leaf that was written, or under a page that left the table, which SQLite need not write.
    """
    old_leaves, old_children = _written_part(before, root, written)
    new_leaves, new_children = _written_part(after, root, written)
    old_pages = old_leaves | (old_children - new_children).difference(written)
    new_pages = new_leaves | (new_children - old_children).difference(written)
    old = {cell for page in old_pages for cell in before.cells_under(page)}
    new = {cell for page in new_pages for cell in after.cells_under(page)}
    return old ^ new


def _written_part(snapshot: Snapshot, root: int, written: Collection[int]) -> tuple[set[int], set[int]]:
    """Return a table's leaves among the written pages, and the children of its other pages among them."""
    leaves = set()
    children = set()
    for number in written:
        if snapshot.holds(root, number):
            page = snapshot.page(number)
            children |= page.children()
            if page.is_leaf:
                leaves.add(number)
    return leaves, children


def _check_overflow_pages(after: Snapshot, written: Collection[int]) -> None:
    """Refuse a commit that wrote the rest of a long row and not its leaf. Such a page does not say whose it is."""
    unexplained = set(written) - after.overflow_pages
    pages = {number: after.page(number) for number in unexplained}
    others = {number for number, page in pages.items() if not (page.is_leaf or page.is_interior or page.is_of_index)}
    if others and others - after.free_pages():
        raise CannotTellError


class _Pages:
    """Reads each version of a page once, within a limit on the work."""

    def __init__(self, database: BinaryIO, wal: BinaryIO) -> None:
        self._database = database
        self._wal = wal
        database.seek(0)
        size = int.from_bytes(database.read(HEADER_BYTES)[_PAGE_SIZE])
        self._size = 1 << 16 if size == 1 else size
        self._cache: dict[tuple[BinaryIO, int], bytes] = {}
        self._visits = 0

    def snapshot(self, written: Mapping[int, int]) -> Snapshot:
        """Return the database in which the pages at these offsets of the `-wal` replace those of its own file."""
        return Snapshot(partial(self._read, written))

    def _read(self, written: Mapping[int, int], number: int) -> bytes:
        self._visits += 1
        if number < 1 or self._visits > _MOST_VISITS or len(self._cache) * self._size > _MOST_BYTES:
            raise CannotTellError
        place = (self._wal, written[number]) if number in written else (self._database, (number - 1) * self._size)
        if place not in self._cache:
            file, offset = place
            file.seek(offset)
            self._cache[place] = file.read(self._size).ljust(self._size, b"\0")  # a new page was empty before
        return self._cache[place]
