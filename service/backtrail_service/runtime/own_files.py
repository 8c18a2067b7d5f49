"""Noticing that the files which the daemon holds open were deleted or replaced.

An open file outlives its name, so such a daemon would answer from data that nobody else can see. It stops
instead, and the next one starts from what is on disk.
"""

import asyncio
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

_CHECK_EVERY_S = 1


class FileIdentity(NamedTuple):
    device: int
    inode: int


def identity_of(path: Path) -> FileIdentity | None:
    """Return which file is at this path, or None if there is none."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return FileIdentity(status.st_dev, status.st_ino)


def side_files(database: Path) -> list[Path]:
    """Return the paths of a SQLite database's WAL and of the WAL's index."""
    return [Path(f"{database}-wal"), Path(f"{database}-shm")]


def database_files(database: Path) -> list[Path]:
    return [database, *side_files(database)]


class OwnFiles:
    """The files that this daemon depends on. `on_loss` is called once, when the first is found to be lost."""

    def __init__(self, on_loss: Callable[[], None]) -> None:
        self.loss = ""
        """What happened, in words for the user; empty while all is well."""
        self._on_loss = on_loss
        self._identities: dict[Path, FileIdentity] = {}
        self._tests: dict[Path, Callable[[], bool]] = {}
        self._replacements_under_way = 0

    def add(self, *paths: Path) -> None:
        """Remember which files are at these paths now. A path without a file is left out."""
        for path in paths:
            if identity := identity_of(path):
                self._identities[path] = identity

    def add_test(self, path: Path, is_unchanged: Callable[[], bool]) -> None:
        """Judge a file by a test of its own, where its identity does not tell enough."""
        self._tests[path] = is_unchanged

    def is_own(self, path: Path) -> bool:
        return path in self._identities and identity_of(path) == self._identities[path]

    def is_lost(self, path: Path) -> bool:
        return path in self._identities and not self.is_own(path)

    def remove(self, path: Path) -> None:
        """Delete a file, unless another has taken its place."""
        if self.is_own(path):
            path.unlink(missing_ok=True)

    def check(self) -> str:
        """Look at the files, and return `loss`."""
        if self.loss or self._replacements_under_way:
            return self.loss
        lost = [path for path, identity in self._identities.items() if identity_of(path) != identity]
        lost += [path for path, is_unchanged in self._tests.items() if not is_unchanged()]
        if lost:
            fate = "replaced" if os.path.exists(lost[0]) else "deleted or moved"
            self.loss = f"{lost[0]} was {fate} while the daemon ran"
            self._on_loss()
        return self.loss

    async def keep_checking(self) -> None:
        while not self.check():
            await asyncio.sleep(_CHECK_EVERY_S)

    @contextmanager
    def replacing(self, *paths: Path) -> Iterator[None]:
        """Let the daemon itself replace these files."""
        self._replacements_under_way += 1
        try:
            yield
        finally:
            self._replacements_under_way -= 1
            for path in paths:
                self._identities.pop(path, None)
            self.add(*paths)
