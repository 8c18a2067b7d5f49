"""Start-up and shutdown. One daemon runs for each data folder, and holds its lock."""

import asyncio
import contextlib
import gc
import logging
import os
import resource
import shutil
import signal
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

from backtrail import __version__, home
from backtrail.daemon import find
from backtrail_service.errors import PreconditionError
from backtrail_service.ingest.indexer import running_indexer
from backtrail_service.logfile import start_logging
from backtrail_service.memory.keeper import check_own_settings, running_keeper
from backtrail_service.rpc.server import serving
from backtrail_service.store.store import Store

_LONGEST_SOCKET_PATH = 100
_PREDECESSOR_WAIT_S = 30

logger = logging.getLogger(__name__)


def run(on_demand: bool) -> None:
    os.umask(0o077)
    folder = Path(home.data_dir())
    home.make_private(str(folder))
    os.chdir("/")
    with _only_daemon(folder), _socket_path(folder) as socket:
        start_logging(folder / home.LOG_FILE, to_stderr=not on_demand)
        _use_scratch_folder(folder / "tmp")
        _allow_many_files()
        announcement = home.Announcement(os.getpid(), __version__, f"unix://{quote(socket)}", socket, on_demand)
        try:
            asyncio.run(_serve(folder, announcement))
        finally:
            home.Announcement.withdraw(str(folder))


async def _serve(folder: Path, announcement: home.Announcement) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    check_own_settings()
    with contextlib.closing(Store(folder)) as store:
        async with (
            running_indexer(store) as indexer,
            running_keeper(folder, indexer) as keeper,
            serving(indexer, keeper, announcement.address),
        ):
            gc.freeze()  # what start-up made lives for ever, and need not be walked again
            gc.set_threshold(20_000)
            announcement.write(str(folder))
            logger.info("backtrail %s is listening on %s", __version__, announcement.address)
            await stopping.wait()
    logger.info("stopped")


@contextlib.contextmanager
def _only_daemon(folder: Path) -> Iterator[None]:
    if running := find(str(folder)):
        raise PreconditionError(f"a daemon already runs for {folder} (pid {running.pid})")
    try:
        # One that no longer listens may still be closing its store.
        lock = FileLock(folder / home.LOCK_FILE, mode=0o600).acquire(timeout=_PREDECESSOR_WAIT_S)
    except Timeout:
        raise PreconditionError(f"another daemon holds {folder / home.LOCK_FILE}") from None
    with lock:
        home.Announcement.withdraw(str(folder))
        yield


@contextlib.contextmanager
def _socket_path(folder: Path) -> Iterator[str]:
    if len(os.fsencode(folder / home.SOCKET_FILE)) > _LONGEST_SOCKET_PATH:
        # The same on every start, so that connected clients find a restarted daemon.
        runtime = os.environ.get("XDG_RUNTIME_DIR", "")
        base = Path(runtime if os.path.isdir(runtime) and len(runtime) < 50 else "/tmp")
        status = folder.stat()
        folder = base / f"backtrail-{status.st_dev:x}-{status.st_ino:x}"
        folder.mkdir(mode=0o700, exist_ok=True)
        if (status := folder.lstat()).st_uid != os.getuid() or status.st_mode & 0o077:
            raise PreconditionError(f"{folder} is not private to this user, so the socket cannot go there")
    socket = folder / home.SOCKET_FILE
    socket.unlink(missing_ok=True)
    try:
        yield str(socket)
    finally:
        socket.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            folder.rmdir()  # only the runtime folder is ever empty


def _use_scratch_folder(folder: Path) -> None:
    """Temporary files can hold log text, so they are private, and cleared after a crash."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    tempfile.tempdir = os.environ["TMPDIR"] = str(folder)


def _allow_many_files() -> None:
    """Each signature segment is a mapped file, and macOS allows 256 descriptors by default."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
