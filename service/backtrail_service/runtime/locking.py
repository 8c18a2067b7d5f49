"""Making sure that one daemon runs for each data folder."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from backtrail import home
from backtrail.daemon import find, tell_to_stop
from backtrail_service.errors import PreconditionError

_PREDECESSOR_WAIT_S = 30
_POLL_S = 0.02


@contextmanager
def only_daemon(folder: Path, replace: bool) -> Iterator[None]:
    """Hold the folder's locks. A daemon that does not listen is starting or stopping, and is waited for."""
    deadline = time.monotonic() + _PREDECESSOR_WAIT_S
    told_to_stop = set()
    while (locks := _try_locks(folder)) is None:
        running = find(str(folder))
        if running and not replace:
            raise PreconditionError(f"a daemon already runs for {folder} (pid {running.pid}); --replace takes over")
        if running and running.pid not in told_to_stop:
            told_to_stop.add(running.pid)
            tell_to_stop(str(folder), running)
        if time.monotonic() > deadline:
            raise PreconditionError(f"another daemon holds {folder / home.LOCK_FILE}")
        time.sleep(_POLL_S)
    with locks:
        home.Announcement.withdraw(str(folder))
        yield


def _try_locks(folder: Path) -> ExitStack | None:
    """Return what releases the locks, or None if another process has one of them."""
    with ExitStack() as locks:
        try:
            locks.enter_context(_folder_lock(folder))
            locks.enter_context(FileLock(folder / home.LOCK_FILE, timeout=0, mode=0o600))
        except (BlockingIOError, Timeout):
            return None
        return locks.pop_all()


@contextmanager
def _folder_lock(folder: Path) -> Iterator[None]:
    """Lock the folder itself, which still holds when the lock file is deleted."""
    if sys.platform == "win32":  # where an open file cannot be deleted
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise
        except OSError:
            pass  # NFS locks no folders; the lock file has to do
        yield
    finally:
        os.close(descriptor)
