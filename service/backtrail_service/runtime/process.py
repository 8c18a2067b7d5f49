"""What a daemon and a hub both set up as they start: signals, a socket's place, and limits."""

import asyncio
import contextlib
import logging
import os
import shutil
import signal
import sqlite3
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

from backtrail import home
from backtrail_service.errors import PreconditionError

_LONGEST_SOCKET_PATH = 100
"""In bytes. macOS has room for 104 and Linux for 108, with a closing zero."""
_MACOS_OPEN_MAX = 10_240

logger = logging.getLogger(__name__)


def on_stop_signal(stop: Callable[[], None]) -> None:
    loop = asyncio.get_running_loop()
    if sys.platform == "win32":
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop))
    else:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, stop)


def tie_children_to_this_process() -> None:
    """Have Windows end the workers when this process ends. Elsewhere a worker notices that by itself."""
    if sys.platform == "win32":
        from backtrail_service.runtime.windows import join_new_job

        try:
            join_new_job()
        except OSError as error:
            logger.warning("a busy worker may outlive a daemon that is killed: %s", error)


def unix_address(socket: Path) -> str:
    return f"unix://{quote(str(socket))}"


def socket_folder(data_folder: Path) -> Path:
    """Return the data folder, or a private one with a shorter path if a socket's would be too long there."""
    if len(os.fsencode(data_folder / home.SOCKET_FILE)) <= _LONGEST_SOCKET_PATH:
        return data_folder
    runtime = os.environ.get("XDG_RUNTIME_DIR", "")
    base = Path(runtime if os.path.isdir(runtime) and len(runtime) < 50 else "/tmp")
    # The same on every start, so that connected clients find a restarted daemon.
    data_status = data_folder.stat()
    folder = base / f"backtrail-{data_status.st_dev:x}-{data_status.st_ino:x}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PreconditionError(f"{folder} is not private to this user, so the socket cannot go there")
    return folder


def use_scratch_folder(folder: Path) -> None:
    """Temporary files can hold log text, so they are private, and cleared after a crash."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    tempfile.tempdir = os.environ["TMPDIR"] = str(folder)
    if sys.platform == "win32":
        os.environ["TMP"] = str(folder)  # which SQLite goes by there
        return
    # SQLite read TMPDIR when it was loaded. The pragma holds for the whole process, but takes only UTF-8.
    quoted = str(folder).replace("'", "''")
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        try:
            db.execute(f"PRAGMA temp_store_directory = '{quoted}'")
        except UnicodeEncodeError:
            logger.warning("SQLite keeps its temporary files in the system's folder, since %r is not UTF-8", folder)


def allow_many_files(wanted: int = 4096) -> None:
    """Each signature segment is a mapped file, and macOS allows 256 descriptors by default."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        most = wanted if hard == resource.RLIM_INFINITY else hard
        # macOS calls its hard limit infinite, and yet may refuse a number above its own.
        for limit in (min(wanted, most), min(wanted, most, _MACOS_OPEN_MAX)):
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, limit), hard))
                return
