"""Finding, starting and stopping the local daemon."""

import errno
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from backtrail import home, sandbox
from backtrail.errors import BacktrailError
from backtrail.home import Announcement
from backtrail.version import __version__

if TYPE_CHECKING:
    from subprocess import Popen

# -P keeps the working directory off the import path.
COMMAND = (sys.executable, "-P", "-m", "backtrail_service")

_START_TIMEOUT_S = 120
_STOP_TIMEOUT_S = 30
_ANSWER_TIMEOUT_S = 10 if sys.platform == "win32" else 2  # what follows it there is a kill
_POLL_S = 0.01
_START_LOCK_FILE = "start.lock"


def find(folder: str) -> Announcement | None:
    """Return the daemon of this data folder, if one is listening."""
    announced = Announcement.read(folder)
    if announced is None:
        return None
    if not announced.socket:  # anyone may have taken a dead daemon's port, but not its lock
        return announced if _is_locked(folder) else None
    if not sandbox.is_listening(announced.socket):
        return None
    if os.path.dirname(announced.socket) != folder and not _is_locked(folder):
        return None  # a copy of a folder holds the announcement of the original's daemon
    return announced


def ensure(folder: str) -> Announcement:
    """Return the daemon of this data folder, and start it if need be. Racing callers get the same one."""
    running = find(folder)
    if running and _is_usable(running):
        return running
    if sandbox.is_in_codex() and os.name == "posix":
        sandbox.is_listening(os.path.join(folder, home.SOCKET_FILE))  # if that raises, no daemon could listen either
    with _starting(folder):
        running = find(folder)
        if running and _is_usable(running):
            return running
        if running:
            _stop(folder, running)
        return _start(folder, ["--on-demand"])


def start_with(folder: str, flags: Sequence[str], replace: bool) -> Announcement:
    """Start a daemon in the background with flags of `serve`. No client of another version replaces it."""
    with _starting(folder):
        if running := find(folder):
            if not replace:
                message = f"a daemon already runs for {folder} (pid {running.pid}); --replace takes over"
                raise BacktrailError(message, "FAILED_PRECONDITION")
            _stop(folder, running)
        return _start(folder, ["--background", *flags])


@contextmanager
def _starting(folder: str) -> Iterator[None]:
    """Keep other clients from starting a daemon meanwhile."""
    from filelock import FileLock

    try:
        home.make_private(folder)
        with FileLock(os.path.join(folder, _START_LOCK_FILE), timeout=_START_TIMEOUT_S, mode=0o600):
            yield
    except OSError as error:
        if error.errno in (errno.EROFS, errno.EPERM, errno.EACCES) and sandbox.is_in_codex():
            raise sandbox.refusal(f"may not start the daemon in {folder}") from error
        raise BacktrailError(f"cannot start the daemon in {folder}: {error}") from error


def start_in_background(folder: str) -> "Popen[bytes] | None":
    """Run `ensure` in a process that outlives this one, and return that. Return None if the daemon runs already."""
    running = find(folder)
    if running and _is_usable(running):
        return None
    from backtrail.processes import start_detached

    program = "import sys; from backtrail import daemon; daemon.ensure(sys.argv[1])"
    return start_detached([sys.executable, "-P", "-c", program, folder])


def stop(folder: str) -> Announcement | None:
    """Stop the daemon and wait until it has let go of the store. Returns the one that ran.

    One that is starting, or is already stopping, is waited for.
    """
    deadline = time.monotonic() + _START_TIMEOUT_S
    while not (running := find(folder)):
        if not _is_locked(folder, _START_LOCK_FILE) and not _is_locked(folder):
            return None
        if time.monotonic() > deadline:
            raise BacktrailError(f"a daemon holds {folder}, but does not listen; see {folder}/{home.LOG_FILE}")
        time.sleep(_POLL_S)
    _stop(folder, running)
    return running


def tell_to_stop(folder: str, running: Announcement) -> None:
    """Call Shutdown. A daemon that is too old for it, or hangs, gets SIGTERM, which on Windows kills it."""
    if _call_shutdown(folder, running):
        return
    if Announcement.read(folder) != running:  # it is stopping already
        return
    try:
        os.kill(running.pid, signal.SIGTERM)
    except OSError:  # Windows has no one error for a process that has ended
        if find(folder) == running:
            raise


def _call_shutdown(folder: str, running: Announcement) -> bool:
    """Return whether the daemon agreed. A `Client` will not do here: it would start a daemon to ask."""
    import grpc

    from backtrail.v1.logs_pb2 import ShutdownRequest
    from backtrail.v1.logs_pb2_grpc import LogServiceStub

    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    with suppress(grpc.RpcError, OSError, ValueError), grpc.insecure_channel(running.address, options) as channel:
        metadata: tuple[tuple[str, str], ...] = ()
        if not running.socket:
            with open(os.path.join(folder, home.OWNER_TOKEN_FILE), encoding="ascii") as token:
                metadata = (("authorization", f"Bearer {token.read().strip()}"),)
        LogServiceStub(channel).Shutdown(ShutdownRequest(pid=running.pid), timeout=_ANSWER_TIMEOUT_S, metadata=metadata)
        return True
    return False


def _stop(folder: str, running: Announcement) -> None:
    tell_to_stop(folder, running)
    deadline = time.monotonic() + _STOP_TIMEOUT_S
    while _is_locked(folder) and Announcement.read(folder) in (None, running):  # else a successor has the lock
        if time.monotonic() > deadline:
            raise BacktrailError(f"the daemon (pid {running.pid}) did not stop in {_STOP_TIMEOUT_S} s")
        time.sleep(_POLL_S)


def _is_locked(folder: str, lock_file: str = home.LOCK_FILE) -> bool:
    path = os.path.join(folder, lock_file)
    if not os.path.exists(path):  # trying the lock would create it
        return False
    from filelock import FileLock, Timeout

    try:
        with FileLock(path, timeout=0, mode=0o600):
            return False
    except Timeout:
        return True


def _is_usable(running: Announcement) -> bool:
    """Tell whether to keep this daemon. One of another version is replaced, unless the user started it."""
    return running.version == __version__ or not running.on_demand


def _cause_of_end(folder: str, status: int, stderr: bytes) -> str:
    """Explain why a daemon ended as it started."""
    import shutil

    if not shutil.disk_usage(folder).free:  # then it could not even complain
        return f"the disk that holds {folder} is full"
    last_line = stderr.decode(errors="replace").strip().rpartition("\n")[2]
    if complaint := last_line.removeprefix("backtrail: "):
        return complaint
    if status <= 0:  # a signal gives a negative status
        return "it was stopped as it started"
    return f"it ended with status {status}"


def _start(folder: str, flags: Sequence[str]) -> Announcement:
    """Start a daemon, and wait until it listens."""
    import tempfile
    import threading

    from backtrail.processes import start_detached

    # A file, not a pipe: the daemon outlives this process.
    with tempfile.TemporaryFile(dir=folder) as complaints:
        process = start_detached([*COMMAND, *flags], os.environ | {"BACKTRAIL_HOME": folder}, complaints)
        threading.Thread(target=process.wait, daemon=True).start()  # leave no zombie
        deadline = time.monotonic() + _START_TIMEOUT_S
        while time.monotonic() < deadline:
            ended = process.returncode is not None
            if running := find(folder):
                return running
            if ended:
                complaints.seek(0)
                cause = _cause_of_end(folder, process.returncode, complaints.read())
                raise BacktrailError(f"the daemon did not start: {cause}")
            time.sleep(_POLL_S)
    raise BacktrailError(f"the daemon did not start in {_START_TIMEOUT_S} s; see {folder}/{home.LOG_FILE}")
