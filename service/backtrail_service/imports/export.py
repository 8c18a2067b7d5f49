"""An export's file. Only its lists of conversations are opened, and nothing is unpacked to the disk."""

import io
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from backtrail_service.backups.progress import Progress
from backtrail_service.errors import InvalidArgumentError
from backtrail_service.imports.arrays import items_of_array

_CONVERSATIONS = re.compile(r"conversations(?:-\d+)?\.json", re.IGNORECASE)
_ZIP_MAGIC = b"PK"
_ENCRYPTED = 0x1
_LARGEST_UNPACKED = 16 << 30
# Conversations pack to about a tenth, and a bomb to a thousandth.
_HIGHEST_RATIO = 100
_HARMLESS_BYTES = 32 << 20
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError)


class _Shard(NamedTuple):
    """One file of conversations."""

    name: str
    size: int
    open: Callable[[], IO[bytes]]


class Export:
    """Close it after use. Whatever is wrong with the file is raised as an InvalidArgumentError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._refusing("it"), ExitStack() as opened:
            self.status = path.stat()
            self._shards = sorted(self._find_shards(opened), key=lambda shard: shard.name)
            if not self._shards:
                raise self.refusal("it holds no conversations.json, so it is no export of ChatGPT or Claude.ai")
            self._opened = opened.pop_all()
        self.size = sum(shard.size for shard in self._shards)

    def close(self) -> None:
        self._opened.close()

    def items(self, progress: Progress) -> Iterator[object]:
        """Yield what should be its conversations."""
        for shard in self._shards:
            with self._refusing(shard.name), io.TextIOWrapper(shard.open(), "utf-8-sig", "replace") as text:
                yield from items_of_array(partial(_read_counting, text, progress))

    def refusal(self, reason: str, code: str = "BAD_EXPORT") -> InvalidArgumentError:
        return InvalidArgumentError(f"cannot import {self.path}: {reason}", code)

    def _find_shards(self, opened: ExitStack) -> list[_Shard]:
        if stat.S_ISDIR(self.status.st_mode):  # Safari unpacks what it downloads
            named = (self.path / name for name in os.listdir(self.path) if _CONVERSATIONS.fullmatch(name))
            return [_plain_shard(path) for path in named if path.is_file()]
        if not stat.S_ISREG(self.status.st_mode):
            raise self.refusal("it is not a regular file", "BAD_PATH")
        with self.path.open("rb") as file:
            head = file.read(64)
        if head.startswith(_ZIP_MAGIC):
            return self._packed_shards(opened.enter_context(zipfile.ZipFile(self.path)))
        if not head.decode("utf-8-sig", "replace").lstrip().startswith("["):
            raise self.refusal("it is neither the ZIP of a ChatGPT or Claude.ai export, nor its conversations.json")
        return [_plain_shard(self.path)]

    def _packed_shards(self, archive: zipfile.ZipFile) -> list[_Shard]:
        members = [each for each in archive.infolist() if _CONVERSATIONS.fullmatch(os.path.basename(each.filename))]
        if not members and any(name.lower().endswith(".zip") for name in archive.namelist()):
            raise self.refusal("it holds other ZIPs; unpack it, and import those that have the conversations")
        # zipfile gives no more than a member declares, but only deflate is also unpacked in bounded steps.
        if any(each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for each in members):
            raise self.refusal("it is not packed as an export is; import the ZIP as it was downloaded")
        if any(each.flag_bits & _ENCRYPTED for each in members):
            raise self.refusal("it is encrypted; unpack it, and import the folder")
        unpacked = sum(each.file_size for each in members)
        packed = min(sum(each.compress_size for each in members), self.status.st_size)  # members can overlap
        if unpacked > min(max(packed * _HIGHEST_RATIO, _HARMLESS_BYTES), _LARGEST_UNPACKED):
            raise self.refusal(f"{packed:,} bytes of it would unpack to {unpacked:,}, as in a ZIP bomb")
        return [
            _Shard(os.path.basename(each.filename), each.file_size, partial(archive.open, each)) for each in members
        ]

    @contextmanager
    def _refusing(self, subject: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self.refusal(error.strerror or "it cannot be read", "BAD_PATH") from None
        except _ZIP_ERRORS:
            raise self.refusal("the ZIP is damaged or incomplete; download it again") from None
        except ValueError as error:
            raise self.refusal(f"{subject} {error}") from None


def _plain_shard(path: Path) -> _Shard:
    return _Shard(path.name, path.stat().st_size, lambda: path.open("rb"))


def _read_counting(text: IO[str], progress: Progress, size: int) -> str:
    part = text.read(size)
    progress.advance(len(part))
    return part
