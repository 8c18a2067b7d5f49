"""Reading and replacing a user's file, through its symlinks and with its mode."""

import os
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from backtrail_service.sources.opening import open_source
from backtrail_service.wiring.model import UnusableFileError

LARGEST_FILE = 64 << 20
_LOCK_WAIT_S = 5
_LOCK_STALE_S = 10  # when Claude Code itself takes a lock for abandoned
_POLL_S = 0.05


class ChangedMeanwhileError(Exception):
    """Another program wrote the file after it was read."""


def read(path: str) -> bytes | None:
    """Return a file's bytes, or None if there is no such file."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise UnusableFileError("it is not a regular file")
    if status.st_size > LARGEST_FILE:
        raise UnusableFileError(f"it is larger than {LARGEST_FILE >> 20} MiB")
    with open_source(path) as file:
        return file.read()


def check_replaceable(path: str) -> None:
    """Refuse an existing file that a rename would overrule or cut off."""
    status = os.stat(path)
    if not (status.st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise UnusableFileError("it is read-only")
    if status.st_nlink > 1:
        raise UnusableFileError("it has other hard links, which replacing it would cut off")


def missing_folders(path: str) -> list[str]:
    """Return the folders that must be made before a file can be."""
    missing = []
    folder = os.path.dirname(os.path.realpath(path))
    while not os.path.lexists(folder):
        missing.append(folder)
        folder = os.path.dirname(folder)
    return missing


def replace(path: str, before: bytes | None, after: bytes | None) -> None:
    """Put `after` in a file's place in one step, if it still holds `before`. None stands for no file."""
    real = os.path.realpath(path)
    if after is None:
        _check_unchanged(real, before)
        os.remove(real)
        return
    os.makedirs(os.path.dirname(real), exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=os.path.dirname(real), prefix=".backtrail-")
    try:
        with open(descriptor, "wb") as file:
            file.write(after)
            file.flush()
            os.fsync(descriptor)
        if before is not None:
            _copy_ownership(real, temporary)
        _check_unchanged(real, before)
        os.replace(temporary, real)
    finally:
        with suppress(FileNotFoundError):
            os.remove(temporary)


@contextmanager
def locked(lock: str) -> Iterator[None]:
    """Hold an agent's own lock, which is a folder, if it has one."""
    is_held = bool(lock) and _take(lock)
    try:
        yield
    finally:
        if is_held:
            with suppress(FileNotFoundError):
                os.rmdir(lock)


def _take(lock: str) -> bool:
    """Return False if there is no one to keep out: the agent has no folder yet, or died with the lock."""
    deadline = time.monotonic() + _LOCK_WAIT_S
    while time.monotonic() < deadline:
        try:
            os.mkdir(lock)
            return True
        except FileNotFoundError:
            return False
        except FileExistsError:
            with suppress(FileNotFoundError):
                if time.time() - os.path.getmtime(lock) > _LOCK_STALE_S:
                    return False
        time.sleep(_POLL_S)
    raise UnusableFileError(f"its agent holds {lock}")


def _check_unchanged(path: str, before: bytes | None) -> None:
    if read(path) != before:
        raise ChangedMeanwhileError


def _copy_ownership(original: str, copy: str) -> None:
    wanted = os.stat(original)
    made = os.stat(copy)
    if (made.st_uid, made.st_gid) != (wanted.st_uid, wanted.st_gid):
        os.chown(copy, wanted.st_uid, wanted.st_gid)
    os.chmod(copy, stat.S_IMODE(wanted.st_mode))
