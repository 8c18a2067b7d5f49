"""The backup file: a ZIP archive of a manifest and two databases. references/formats.md states the promise."""

import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from backtrail_service.backups.progress import Progress
from backtrail_service.errors import InvalidArgumentError, NotFoundError, PreconditionError, ServiceError
from backtrail_service.memory.db.store import MEMORY_FILE
from backtrail_service.store.store import STORE_FILE

FORMAT = 1
MANIFEST = "backtrail-backup.json"

_DATABASES = (STORE_FILE, MEMORY_FILE)
_ZIP_MAGIC = b"PK\3\4"
_FIRST_NAME_AT = 30
_CHUNK = 1 << 20
_LARGEST_MANIFEST = 16 << 20
# What zipfile raises for a header or a stream that has been altered.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError, RuntimeError, OSError)


@dataclass(frozen=True)
class Manifest:
    format: int
    release: str
    created_at: int
    """In milliseconds since the epoch."""
    home: str
    former_homes: list[str]
    own_sources: list[int]
    """The sources whose sessions belong to that home. The rest came from others who shared its daemon."""


def check_destination(path: Path, overwrite: bool) -> None:
    """Refuse a path that cannot take a backup, or that holds something else."""
    if os.path.isdir(path):
        raise InvalidArgumentError(f"{path} is a folder; name a file, such as {path / 'history.backup'}", "BAD_PATH")
    if not os.path.isdir(path.parent):
        raise NotFoundError(f"cannot write {path}: there is no folder {path.parent}", "BAD_PATH")
    if not os.path.exists(path):
        return
    if not path.is_file():
        raise InvalidArgumentError(f"{path} is not a regular file", "BAD_PATH")
    if not overwrite and path.stat().st_size and not _begins_like_backup(path):
        raise PreconditionError(f"{path} exists, and is not a backup; --overwrite replaces it", "FILE_EXISTS")


def write(path: Path, manifest: Manifest, folder: Path, progress: Progress) -> None:
    """Pack the databases in `folder`. The path has either what it had before, or the whole backup."""
    try:
        with _replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(MANIFEST, json.dumps(asdict(manifest), indent=1))
            for name in _DATABASES:
                with open(folder / name, "rb") as database, archive.open(name, "w", force_zip64=True) as member:
                    while chunk := database.read(_CHUNK):
                        member.write(chunk)
                        progress.advance(len(chunk))
    except OSError as error:
        raise PreconditionError(f"cannot write {path}: {error.strerror}", "CANNOT_WRITE") from None


def unpack(path: Path, folder: Path, progress: Progress) -> Manifest:
    """Put a backup's databases in `folder`. Raises a ServiceError that names what is wrong with the file."""
    _check_source(path)
    with _reading(path):
        is_whole = zipfile.is_zipfile(path)
    if not is_whole:
        raise damaged(path, "its end is missing, as after a copy that was cut short")
    with _reading(path):
        archive = zipfile.ZipFile(path)
    with archive:
        with _reading(path), archive.open(MANIFEST) as member:
            manifest = _parse_manifest(path, member.read(_LARGEST_MANIFEST))
            # Each byte is unpacked, checked and merged.
            progress.total = 3 * sum(archive.getinfo(name).file_size for name in _DATABASES)
        for name in _DATABASES:
            with open(folder / name, "wb") as database:
                for chunk in _chunks(path, archive, name):
                    database.write(chunk)
                    progress.advance(len(chunk))
    return manifest


def damaged(path: Path, cause: object) -> ServiceError:
    return PreconditionError(f"{path} is damaged: {cause}. Nothing was restored", "BACKUP_DAMAGED")


def too_new(path: Path) -> ServiceError:
    return PreconditionError(f"{path} is from a newer backtrail; upgrade to restore it", "BACKUP_TOO_NEW")


def _check_source(path: Path) -> None:
    if not os.path.exists(path):
        raise NotFoundError(f"there is no file {path}", "BAD_PATH")
    if not path.is_file():
        raise InvalidArgumentError(f"{path} is not a file; name one that `backtrail backup` wrote", "BAD_PATH")
    if not path.stat().st_size:
        raise damaged(path, "it is empty")
    if not _begins_like_backup(path):
        raise InvalidArgumentError(f"{path} is not a file that `backtrail backup` wrote", "NOT_A_BACKUP")


def _begins_like_backup(path: Path) -> bool:
    try:
        with open(path, "rb") as file:
            head = file.read(_FIRST_NAME_AT + len(MANIFEST))
    except OSError as error:
        raise PreconditionError(f"cannot read {path}: {error.strerror}", "BAD_PATH") from None
    return head.startswith(_ZIP_MAGIC) and head[_FIRST_NAME_AT:] == MANIFEST.encode()


def _parse_manifest(path: Path, text: bytes) -> Manifest:
    match json.loads(text):
        case {"format": int(version)} if version > FORMAT:
            raise too_new(path)
        case {
            "format": int(version),
            "release": str(release),
            "created_at": int(created_at),
            "home": str(home),
            "former_homes": list(former_homes),
            "own_sources": list(own_sources),
        }:
            return Manifest(
                format=version,
                release=release,
                created_at=created_at,
                home=home,
                former_homes=list(map(str, former_homes)),
                own_sources=list(map(int, own_sources)),
            )
    raise damaged(path, "its manifest is incomplete")


def _chunks(path: Path, archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """Yield a member's bytes. Its checksum is compared at the end."""
    with _reading(path), archive.open(name) as member:
        while chunk := member.read(_CHUNK):
            yield chunk


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise damaged(path, error) from None


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield a private file that takes the path's place once it is on disk."""
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=".backtrail-", suffix=".partial")
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(partial)
