"""The one way to open a file that an agent may be saving.

On Windows, a file that Python holds open can be neither deleted nor renamed, so the agent's save would fail. Sharing
the file allows both, but nothing can be renamed onto a file while it is open at all. So there it is open only for
the instant of each read, and never while its bytes are parsed or stored.
"""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from backtrail_service.sources.stamps import Stamp, stamp_of

if sys.platform == "win32":
    from backtrail_service.runtime.windows import open_shared as _opener
else:
    _opener = None

_SMALLEST_WINDOWS_BUFFER = 1 << 16  # each filling of it costs an open


def open_source(path: str | os.PathLike[str], buffer_size: int = io.DEFAULT_BUFFER_SIZE) -> BinaryIO:
    """Open a log, or another file of an agent's or a project's, for reading bytes."""
    if sys.platform == "win32":
        return io.BufferedReader(BrieflyOpenFile(path), max(buffer_size, _SMALLEST_WINDOWS_BUFFER))
    return open(path, "rb", buffering=buffer_size)


def open_source_unbuffered(path: str) -> io.RawIOBase:
    """Like `open_source`, for a caller that makes a few reads and chooses their sizes."""
    if sys.platform == "win32":
        return BrieflyOpenFile(path)
    return io.FileIO(path)


def read_source(path: str | os.PathLike[str]) -> bytes:
    """Return all of such a file."""
    with open_source(path) as file:
        return file.read()


class BrieflyOpenFile(io.RawIOBase):
    """A file that is opened anew for each read. A read fails with an OSError if another file has taken its place."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fspath(path)
        self._position = 0
        self._last_seen: Stamp | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_CUR:
            offset += self._position
        elif whence == io.SEEK_END:
            offset += os.path.getsize(self.name)
        self._position = offset
        return offset

    def readinto(self, buffer: Any) -> int:
        with self._opened() as file:
            return file.readinto(buffer)

    def readall(self) -> bytes:
        with self._opened() as file:
            return file.readall()

    @contextmanager
    def _opened(self) -> Iterator[io.FileIO]:
        with io.FileIO(self.name, opener=_opener) as file:
            stamp = stamp_of(os.fstat(file.fileno()))
            if self._last_seen and _is_another_file(self._last_seen, stamp):
                raise OSError(errno.EAGAIN, "it was replaced while it was read", self.name)
            self._last_seen = stamp
            file.seek(self._position)
            yield file
            self._position = file.tell()


def _is_another_file(before: Stamp, now: Stamp) -> bool:
    # The number alone does not tell: a network drive may give a file a new one at each open.
    is_unchanged = now.size == before.size and now.mtime_ns == before.mtime_ns
    return now.inode != before.inode and not is_unchanged
