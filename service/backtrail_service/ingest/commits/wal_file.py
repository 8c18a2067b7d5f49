"""The commits in a `-wal` file."""

import struct
from collections.abc import Iterator
from functools import cache
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

_HEADER = struct.Struct(">8I")
_WORD_ORDERS = {0x377F0682: "<u4", 0x377F0683: ">u4"}
"""How checksums read words, by the file's magic number."""
_PAGE_SIZES = [1 << power for power in range(9, 17)]
_FRAME_HEADER_WORDS = 6
_CHUNK_BYTES = 1 << 18
_MOST_BYTES = 64 << 20

Words = NDArray[np.uint32]


class CannotTellError(Exception):
    """The files do not show what has changed, or finding it out would take too long."""


class Commit(NamedTuple):
    pages: dict[int, int]
    """Where in the `-wal` each page that it wrote lies, by page number."""
    checksum: int
    """Of the whole `-wal` up to its end."""


class Wal(NamedTuple):
    generation: int
    """Rises by one each time that the file is begun again."""
    commits: list[Commit]


class _Frame(NamedTuple):
    page: int
    ends_commit: bool
    checksum: int
    page_offset: int


def read_wal(file: BinaryIO) -> Wal:
    """Return the whole commits. What follows them is being written, was given up, or is of an older generation."""
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size:
        return Wal(generation=0, commits=[])
    magic, _, page_size, _, generation, salt, *checksum = _HEADER.unpack(header)
    if magic not in _WORD_ORDERS or page_size not in _PAGE_SIZES:
        raise CannotTellError
    commits = []
    pages = {}
    for frame in _valid_frames(file, page_size, _WORD_ORDERS[magic], [generation, salt], checksum):
        pages[frame.page] = frame.page_offset
        if frame.ends_commit:
            commits.append(Commit(pages, frame.checksum))
            pages = {}
    return Wal(generation, commits)


def generation_of(file: BinaryIO) -> int:
    return int.from_bytes(file.read(_HEADER.size)[16:20])


def _valid_frames(file: BinaryIO, page_size: int, order: str, salts: list[int], last: list[int]) -> Iterator[_Frame]:
    """Yield frames up to the first that fails its checks. Each checksum goes on from the `last`."""
    frame_size = 4 * _FRAME_HEADER_WORDS + page_size
    offset = _HEADER.size
    while offset < _MOST_BYTES:
        chunk = file.read(_CHUNK_BYTES // frame_size * frame_size)
        count = len(chunk) // frame_size
        if not count:
            return
        words = np.frombuffer(chunk, order, count * frame_size // 4).reshape(count, -1)
        headers = np.frombuffer(chunk, ">u4", words.size).reshape(count, -1)[:, :_FRAME_HEADER_WORDS]
        starts = np.vstack([last, headers[:-1, 4:]]).astype(np.uint32)
        summed = np.hstack([starts, words[:, :2], words[:, _FRAME_HEADER_WORDS:]], dtype=np.uint32)
        expected = summed @ _checksum_weights(summed.shape[1])
        for header, checksum in zip(headers.tolist(), expected.tolist(), strict=True):
            page, pages_after_commit, *checks = header
            if checks != [*salts, *checksum]:
                return
            offset += frame_size
            yield _Frame(page, bool(pages_after_commit), checksum[0] << 32 | checksum[1], offset - page_size)
            last = checksum
        if len(chunk) % frame_size:
            return
    raise CannotTellError


@cache
def _checksum_weights(count: int) -> Words:
    """Return how often each word counts in the checksum's two sums, when the first two words are their start.

    For each pair of words SQLite does `s0 += x0 + s1; s1 += x1 + s0`, so the weights are Fibonacci numbers.
    """
    fibonacci = [0, 1]
    while len(fibonacci) <= count:
        fibonacci.append((fibonacci[-1] + fibonacci[-2]) % 2**32)
    last = count - 2
    start = [fibonacci[last - 1 : last + 1], fibonacci[last : last + 2]]
    data = [fibonacci[later : later + 2] for later in reversed(range(last))]
    return np.array([*start, *data], np.uint32)
