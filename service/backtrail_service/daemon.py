"""Start-up and shutdown. One daemon runs for each data folder, and holds its lock."""

import asyncio
import contextlib
import gc
import logging
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from filelock import FileLock, Timeout

from backtrail import __version__, home
from backtrail.daemon import find
from backtrail_service.errors import PreconditionError
from backtrail_service.ingest.indexer import Indexer, running_indexer
from backtrail_service.logfile import start_logging
from backtrail_service.memory.keeper import check_own_settings, running_keeper
from backtrail_service.options import Options
from backtrail_service.query.doctor.diagnosis import check_daily
from backtrail_service.rpc.listeners import Listener, lasting_token, tcp_listener
from backtrail_service.rpc.server import serving
from backtrail_service.store.store import Store

_LONGEST_SOCKET_PATH = 100
_PREDECESSOR_WAIT_S = 30

logger = logging.getLogger(__name__)


def run(options: Options) -> None:
    os.umask(0o077)
    folder = Path(home.data_dir())
    home.make_private(str(folder))
    remote = [_remote_listener(folder, options)] if options.listen else []
    os.chdir("/")
    with _only_daemon(folder, options), _own_listener(folder) as own:
        start_logging(folder / home.LOG_FILE, to_stderr=not options.on_demand)
        _use_scratch_folder(folder / "tmp")
        _allow_many_files()
        try:
            asyncio.run(_serve(folder, [own, *remote], options))
        finally:
            home.Announcement.withdraw(str(folder))


async def _serve(folder: Path, listeners: list[Listener], options: Options) -> None:
    stopping = _stop_signal()
    check_own_settings()
    async with contextlib.AsyncExitStack() as stack:
        store = stack.enter_context(contextlib.closing(Store(folder)))
        indexer = await stack.enter_async_context(running_indexer(store))
        stack.callback(asyncio.create_task(check_daily(indexer)).cancel)
        keeper = await stack.enter_async_context(running_keeper(folder, indexer))
        await stack.enter_async_context(serving(indexer, keeper, listeners))
        metrics = stack.enter_context(_metrics(indexer, options.metrics))
        gc.freeze()  # what start-up made lives for ever, and need not be walked again
        gc.set_threshold(20_000)
        gc.enable()
        own, *remote = (listener.address for listener in listeners)
        socket = unquote(own.removeprefix("unix://")) if own.startswith("unix:") else ""
        announcement = home.Announcement(
            os.getpid(), __version__, own, socket, options.on_demand, "".join(remote), metrics
        )
        announcement.write(str(folder))
        logger.info("backtrail %s is listening on %s", __version__, " and ".join((own, *remote)))
        await stopping.wait()
    logger.info("stopped")


def _stop_signal() -> asyncio.Event:
    stopping, loop = asyncio.Event(), asyncio.get_running_loop()
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(stopping.set))
    else:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            loop.add_signal_handler(number, stopping.set)
    return stopping


def _remote_listener(folder: Path, options: Options) -> Listener:
    token = lasting_token(folder / home.TOKEN_FILE)
    return tcp_listener(options.listen, token, options.tls_cert, options.tls_key, options.tls_client_ca)


@contextlib.contextmanager
def _metrics(indexer: Indexer, port: int | None) -> Iterator[str]:
    if port is None:
        yield ""
        return
    from backtrail_service.rpc.metrics import serving_metrics

    with serving_metrics(indexer, port) as bound:
        yield f"http://127.0.0.1:{bound}/metrics"


@contextlib.contextmanager
def _only_daemon(folder: Path, options: Options) -> Iterator[None]:
    if running := find(str(folder)):
        if not options.replace:
            raise PreconditionError(f"a daemon already runs for {folder} (pid {running.pid}); --replace takes over")
        os.kill(running.pid, signal.SIGTERM)
    try:
        # One that no longer listens may still be closing its store.
        lock = FileLock(folder / home.LOCK_FILE, mode=0o600).acquire(timeout=_PREDECESSOR_WAIT_S)
    except Timeout:
        raise PreconditionError(f"another daemon holds {folder / home.LOCK_FILE}") from None
    with lock:
        home.Announcement.withdraw(str(folder))
        yield


@contextlib.contextmanager
def _own_listener(folder: Path) -> Iterator[Listener]:
    if os.environ.get("BACKTRAIL_TRANSPORT", "tcp" if sys.platform == "win32" else "unix") == "tcp":
        (folder / home.OWNER_TOKEN_FILE).unlink(missing_ok=True)  # its port is free for anyone to take meanwhile
        yield Listener("127.0.0.1:0", lasting_token(folder / home.OWNER_TOKEN_FILE))
    else:
        with _socket_path(folder) as socket:
            yield Listener(f"unix://{quote(socket)}")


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
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with contextlib.suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
