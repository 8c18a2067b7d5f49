"""Finding, starting and stopping the local daemon."""

import os
import signal
import socket
import sys
import time

from backtrail import home
from backtrail.errors import BacktrailError
from backtrail.home import Announcement
from backtrail.version import __version__

# -P keeps the working directory off the import path.
COMMAND = (sys.executable, "-P", "-m", "backtrail_service")

_START_TIMEOUT_S = 120
_STOP_TIMEOUT_S = 30
_POLL_S = 0.01


def find(folder: str) -> Announcement | None:
    """The daemon of this data folder, if one is listening."""
    announced = Announcement.read(folder)
    if announced is None:
        return None
    if not announced.socket:  # anyone may have taken a dead daemon's port, but not its lock
        return announced if _is_locked(folder) else None
    with socket.socket(socket.AF_UNIX) as probe:
        return None if probe.connect_ex(announced.socket) else announced


def ensure(folder: str) -> Announcement:
    """The daemon of this data folder, started if need be. Racing callers get the same one."""
    if (running := find(folder)) and _will_do(running):
        return running
    from filelock import FileLock

    try:
        home.make_private(folder)
        with FileLock(os.path.join(folder, "start.lock"), timeout=_START_TIMEOUT_S, mode=0o600):
            if (running := find(folder)) and _will_do(running):
                return running
            stop(folder)
            return _start(folder)
    except OSError as error:
        raise BacktrailError(f"cannot start the daemon in {folder}: {error}") from error


def stop(folder: str) -> Announcement | None:
    """Stop the daemon and wait until it has let go of the store. Returns the one that ran."""
    running = find(folder)
    if running is None:
        return None
    os.kill(running.pid, signal.SIGTERM)
    deadline = time.monotonic() + _STOP_TIMEOUT_S
    while _is_locked(folder) and Announcement.read(folder) in (None, running):  # else a successor has the lock
        if time.monotonic() > deadline:
            raise BacktrailError(f"the daemon (pid {running.pid}) did not stop in {_STOP_TIMEOUT_S} s")
        time.sleep(_POLL_S)
    return running


def _is_locked(folder: str) -> bool:
    from filelock import FileLock, Timeout

    try:
        with FileLock(os.path.join(folder, home.LOCK_FILE), timeout=0, mode=0o600):
            return False
    except Timeout:
        return True


def _will_do(running: Announcement) -> bool:
    return running.version == __version__ or not running.on_demand


def _start(folder: str) -> Announcement:
    import shutil
    import subprocess
    import tempfile
    import threading

    # A file, not a pipe: the daemon outlives this process.
    with tempfile.TemporaryFile(dir=folder) as complaints:
        process = subprocess.Popen(
            [*COMMAND, "--on-demand"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=complaints,
            env=os.environ | {"BACKTRAIL_HOME": folder},
            start_new_session=True,
        )
        threading.Thread(target=process.wait, daemon=True).start()  # leave no zombie
        deadline = time.monotonic() + _START_TIMEOUT_S
        while time.monotonic() < deadline:
            ended = process.returncode is not None
            if running := find(folder):
                return running
            if ended:
                complaints.seek(0)
                last_words = complaints.read().decode(errors="replace").strip().rpartition("\n")[2]
                cause = last_words.removeprefix("backtrail: ") or f"it ended with status {process.returncode}"
                if not shutil.disk_usage(folder).free:  # then it could not even complain
                    cause = f"the disk that holds {folder} is full"
                raise BacktrailError(f"the daemon did not start: {cause}")
            time.sleep(_POLL_S)
    raise BacktrailError(f"the daemon did not start in {_START_TIMEOUT_S} s; see {folder}/{home.LOG_FILE}")
