"""A hub's start-up and shutdown. On SQLite one runs for each data folder; gateways to OpenSearch may be many."""

import asyncio
import contextlib
import gc
import json
import logging
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from backtrail import __version__, home, hub_process
from backtrail_service.errors import PreconditionError
from backtrail_service.hub.hub import Hub, running_hub
from backtrail_service.rpc.hub_server import MOST_CALLS, serving_hub
from backtrail_service.rpc.listeners import Listener, tcp_listener
from backtrail_service.runtime import process
from backtrail_service.runtime.heap import return_free_memory
from backtrail_service.runtime.logfile import start_logging
from backtrail_service.runtime.options import HubOptions
from backtrail_service.runtime.sqlite_support import check_sqlite

_LOCK_FILE = "serving.lock"
_LOG_FILE = "hub.log"
_PREDECESSOR_WAIT_S = 30
_SHRINK_EVERY_S = 10

logger = logging.getLogger(__name__)


def run(options: HubOptions) -> None:
    """Serve until a signal comes. Raises a ServiceError if the hub cannot start."""
    if sys.platform == "win32":
        raise PreconditionError("a hub needs a Unix socket, so on Windows run it under WSL")
    public = None
    if options.listen:
        public = tcp_listener(options.listen, "", options.tls_cert, options.tls_key, options.tls_client_ca)
    os.umask(0o077)
    folder = Path(hub_process.folder())
    home.make_private(str(folder.parent))
    home.make_private(str(folder))
    process.allow_many_files(2 * MOST_CALLS)
    with contextlib.ExitStack() as stack:
        if not hub_process.chosen_cluster():
            check_sqlite()
            stack.enter_context(_only_hub(folder))
        start_logging(folder / _LOG_FILE, to_stderr=bool(public))
        own_folder = stack.enter_context(_own_folder(folder))
        asyncio.run(_serve(folder, own_folder, public, options))


async def _serve(folder: Path, own_folder: Path, public: Listener | None, options: HubOptions) -> None:
    stopping = asyncio.Event()
    process.on_stop_signal(stopping.set)
    if not public:
        _set_at_end_of_input(stopping)
    socket = process.socket_folder(own_folder) / "hub.sock"
    owner = Listener(process.unix_address(socket))
    async with contextlib.AsyncExitStack() as stack:
        if socket.parent != own_folder:
            stack.callback(shutil.rmtree, socket.parent, ignore_errors=True)
        hub = await stack.enter_async_context(running_hub(folder, options.push_rate * 2**20))
        metrics = stack.enter_context(_metrics(hub, options.metrics))
        await stack.enter_async_context(serving_hub(hub, owner, public))
        stack.callback(asyncio.create_task(_keep_shrinking()).cancel)
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()
        cluster = hub_process.chosen_cluster()
        listen = public.address if public else ""
        running = hub_process.RunningHub(os.getpid(), owner.address, str(socket), listen, cluster)
        stack.enter_context(running.announced(str(own_folder)))
        if public:
            storage = "OpenSearch" if cluster else f"SQLite in {folder}"
            logger.info("the hub (backtrail %s, %s) is listening on %s", __version__, storage, listen)
            if not hub.keyring.grants:
                logger.info("no machine has a token yet; make one with `backtrail hub token add NAME`")
        if options.json:
            print(
                json.dumps({"address": listen, "pid": os.getpid(), "socket": str(socket), "metrics": metrics}),
                flush=True,
            )
        await stopping.wait()


@contextlib.contextmanager
def _only_hub(folder: Path) -> Iterator[None]:
    """Hold the lock of the hub's SQLite. A hub that is starting, stopping or short-lived is waited for."""
    lock = FileLock(folder / _LOCK_FILE, mode=0o600)
    deadline = time.monotonic() + _PREDECESSOR_WAIT_S
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except Timeout:
            for running in hub_process.running():
                if running.listen and not running.cluster:
                    raise PreconditionError(
                        f"a hub already runs for {folder} (pid {running.pid}, on {running.listen})"
                    ) from None
            if time.monotonic() > deadline:
                raise PreconditionError(f"another hub holds {lock.lock_file}") from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def _own_folder(folder: Path) -> Iterator[Path]:
    """Make the folder of this process's socket and temporary files, and clear those that killed hubs have left."""
    processes = folder / hub_process.PROCESSES_FOLDER
    processes.mkdir(exist_ok=True)
    with FileLock(folder / "processes.lock", mode=0o600):
        for other in processes.iterdir():
            with contextlib.suppress(OSError), FileLock(other / _LOCK_FILE, timeout=0):
                shutil.rmtree(other)
        own = Path(tempfile.mkdtemp(prefix="", dir=processes))
        lock = FileLock(own / _LOCK_FILE, mode=0o600)
        lock.acquire()
    try:
        process.use_scratch_folder(own / "tmp")
        yield own
    finally:
        lock.release()
        shutil.rmtree(own, ignore_errors=True)


def _set_at_end_of_input(event: asyncio.Event) -> None:
    loop = asyncio.get_running_loop()

    def wait() -> None:
        while os.read(0, 4096):
            pass
        with contextlib.suppress(RuntimeError):  # a signal came first, and the loop is closed
            loop.call_soon_threadsafe(event.set)

    threading.Thread(target=wait, daemon=True).start()


async def _keep_shrinking() -> None:
    while True:
        await asyncio.sleep(_SHRINK_EVERY_S)
        return_free_memory()


@contextlib.contextmanager
def _metrics(hub: Hub, port: int | None) -> Iterator[str]:
    if port is None:
        yield ""
        return
    from backtrail_service.local.machine import Measure
    from backtrail_service.rpc.metrics import serving_metrics

    measures = [
        Measure("hub_tokens", "Machines that have a token.", lambda: len(hub.keyring.grants)),
        Measure("hub_waiting_bytes", "Pushed bytes that are not stored yet.", lambda: hub.intake.room.taken),
    ]
    with serving_metrics(measures, port) as bound:
        yield f"http://127.0.0.1:{bound}/metrics"
