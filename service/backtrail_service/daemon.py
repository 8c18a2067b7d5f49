"""Start-up and shutdown. One daemon runs for each data folder, and holds its lock."""

import asyncio
import contextlib
import gc
import logging
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from backtrail import __version__, home
from backtrail_service.errors import PreconditionError
from backtrail_service.imports.service import AGENT as IMPORTED_AGENT
from backtrail_service.ingest.indexer import running_indexer
from backtrail_service.local.doctor.diagnosis import check_daily
from backtrail_service.local.machine import Machine
from backtrail_service.local.views import LocalViews
from backtrail_service.meaning.folder import models_for
from backtrail_service.memory.db.store import MEMORY_FILE
from backtrail_service.memory.reader import AGENT as MEMORY_AGENT
from backtrail_service.memory.service import check_own_settings, running_memory_service
from backtrail_service.pushing.service import PushService
from backtrail_service.readers import registry
from backtrail_service.rpc import hub_link
from backtrail_service.rpc.listeners import Listener, lasting_token, tcp_listener
from backtrail_service.rpc.server import serving
from backtrail_service.runtime.heap import return_free_memory
from backtrail_service.runtime.locking import only_daemon
from backtrail_service.runtime.logfile import start_logging
from backtrail_service.runtime.options import Options
from backtrail_service.runtime.own_files import OwnFiles, database_files, side_files
from backtrail_service.runtime.process import (
    allow_many_files,
    on_stop_signal,
    socket_folder,
    tie_children_to_this_process,
    unix_address,
    use_scratch_folder,
)
from backtrail_service.runtime.sqlite_support import check_sqlite
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.config import load_config
from backtrail_service.store.cold.cooler import keep_small
from backtrail_service.store.index import SqliteIndex
from backtrail_service.store.store import STORE_FILE, Store

_UNANNOUNCED_SOCKET = "new.sock"
_BURST_CHANGES = 500
_PAUSE_S = 0.4
_REFUSING_S = 0.2
"""How long calls are refused after a loss: a caller who is refused tries the next daemon, unlike one cut off."""

logger = logging.getLogger(__name__)


def run(options: Options) -> None:
    """Serve until told to stop. Raises a ServiceError if the daemon cannot start, or cannot go on."""
    check_sqlite()
    os.umask(0o077)
    folder = Path(home.data_dir())
    home.make_private(str(folder))
    remote = [_remote_listener(folder, options)] if options.listen else []
    os.chdir("/")
    with only_daemon(folder, options.replace):
        start_logging(folder / home.LOG_FILE, to_stderr=not (options.on_demand or options.background))
        use_scratch_folder(folder / "tmp")
        allow_many_files()
        tie_children_to_this_process()
        registry.register(MEMORY_AGENT)
        registry.register(IMPORTED_AGENT)
        asyncio.run(_Daemon(folder, options).serve(remote))


class _Daemon:
    def __init__(self, folder: Path, options: Options) -> None:
        self._folder = folder
        self._options = options
        self._stopping = asyncio.Event()
        self._files = OwnFiles(on_loss=self._stop)
        self._files.add(folder, folder / home.LOCK_FILE, folder / "tmp")
        self._socket: Path | None = None

    async def serve(self, remote: list[Listener]) -> None:
        on_stop_signal(self._stop)
        check_own_settings()
        try:
            async with contextlib.AsyncExitStack() as stack:
                await self._start(stack, remote)
                await self._stopping.wait()
                if self._files.check():
                    logger.warning("stopping, because %s", self._files.loss)
                    await asyncio.sleep(_REFUSING_S)
        finally:
            self._clean_up()
        if self._files.loss:
            raise PreconditionError(f"stopped, because {self._files.loss}")
        logger.info("stopped")

    async def _start(self, stack: contextlib.AsyncExitStack, remote: list[Listener]) -> None:
        folder = self._folder
        store = stack.enter_context(contextlib.closing(Store(folder)))
        self._files.add(*store.vital_files)
        stack.push_async_callback(store.vectors.stop)
        with contextlib.suppress(PreconditionError):  # each call hears of a broken config
            caller = Caller.of()
            store.vectors.choose(models_for(caller, load_config(caller)))
        indexer = await stack.enter_async_context(running_indexer(store))
        index = await stack.enter_async_context(contextlib.aclosing(SqliteIndex(store)))
        views = LocalViews(indexer, index)
        machine = Machine(views, self._files)
        stack.callback(asyncio.create_task(check_daily(views)).cancel)
        stack.callback(asyncio.create_task(keep_small(store)).cancel)
        stack.callback(asyncio.create_task(_shrink_after_bursts(store)).cancel)
        memories = await stack.enter_async_context(running_memory_service(folder, views))
        self._files.add(*database_files(memories.store.path))
        self._files.add_test(memories.store.path, memories.store.is_as_left)
        pushing = await stack.enter_async_context(contextlib.aclosing(PushService(views, hub_link.connect)))
        metrics = stack.enter_context(_metrics(machine, self._options.metrics))
        own = self._own_listener()
        stack.callback(self._exit_if_folder_is_lost)  # it may be lost while the last calls end
        await stack.enter_async_context(serving(machine, memories, pushing, [own, *remote], on_shutdown=self._stop))
        stack.callback(self._exit_if_folder_is_lost)
        gc.freeze()  # what start-up made lives for ever, and need not be walked again
        gc.set_threshold(20_000)
        gc.enable()
        if not self._stopping.is_set() and not self._files.check():
            self._announce(own, remote, metrics)
            stack.callback(asyncio.create_task(self._files.keep_checking()).cancel)

    def _own_listener(self) -> Listener:
        if os.environ.get("BACKTRAIL_TRANSPORT", "tcp" if sys.platform == "win32" else "unix") == "tcp":
            token_file = self._folder / home.OWNER_TOKEN_FILE
            # Anyone may have taken the last daemon's port, and been sent its token.
            home.between_reads(lambda: token_file.unlink(missing_ok=True))
            token = lasting_token(token_file)
            self._files.add(token_file)
            return Listener("127.0.0.1:0", token)
        self._socket = socket_folder(self._folder) / home.SOCKET_FILE
        return Listener(unix_address(self._socket.with_name(_UNANNOUNCED_SOCKET)))

    def _announce(self, own: Listener, remote: list[Listener], metrics: str) -> None:
        address = own.address
        if self._socket:
            # gRPC deletes the path that it bound when it stops, even if a successor's socket is there by then.
            self._socket.with_name(_UNANNOUNCED_SOCKET).replace(self._socket)
            self._files.add(self._socket)
            address = unix_address(self._socket)
        remote_addresses = [listener.address for listener in remote]
        announcement = home.Announcement(
            pid=os.getpid(),
            version=__version__,
            address=address,
            socket=str(self._socket or ""),
            on_demand=self._options.on_demand,
            listen="".join(remote_addresses),
            metrics=metrics,
        )
        announcement.write(str(self._folder))
        self._files.add_test(self._folder / home.ANNOUNCEMENT_FILE, self._is_announced)
        logger.info("backtrail %s is listening on %s", __version__, " and ".join((address, *remote_addresses)))

    def _is_announced(self) -> bool:
        if self._stopping.is_set():  # then it is withdrawn on purpose
            return True
        return self._announced_pid() == os.getpid()

    def _announced_pid(self) -> int | None:
        announced = home.Announcement.read(str(self._folder))
        return announced.pid if announced else None

    def _stop(self) -> None:
        self._stopping.set()
        if self._announced_pid() == os.getpid():
            home.Announcement.withdraw(str(self._folder))

    def _exit_if_folder_is_lost(self) -> None:
        if not self._files.is_own(self._folder):
            self._exit_at_once()

    def _exit_at_once(self) -> NoReturn:
        """End as in a crash, which the stores survive. Closing them would write into a successor's folder."""
        self._clean_up()
        with contextlib.suppress(OSError):
            print(f"backtrail: stopped, because {self._folder} was deleted, moved or replaced", file=sys.stderr)
        os._exit(4)

    def _clean_up(self) -> None:
        self._stop()
        for database in (self._folder / STORE_FILE, self._folder / MEMORY_FILE):
            # SQLite would apply the old file's WAL to the one that took its place.
            if self._files.is_lost(database):
                for side_file in side_files(database):
                    self._files.remove(side_file)
        if self._socket:
            self._files.remove(self._socket)
            if self._socket.parent != self._folder:
                with contextlib.suppress(OSError):
                    self._socket.parent.rmdir()


async def _shrink_after_bursts(store: Store) -> None:
    """Give freed memory back to the system whenever many records have been stored and a pause follows."""
    while True:
        await store.announcer.wait_past(store.change + _BURST_CHANGES)
        seen = None
        while seen != store.change:
            seen = store.change
            await asyncio.sleep(_PAUSE_S)
        return_free_memory()


def _remote_listener(folder: Path, options: Options) -> Listener:
    token = lasting_token(folder / home.TOKEN_FILE)
    return tcp_listener(options.listen, token, options.tls_cert, options.tls_key, options.tls_client_ca)


@contextlib.contextmanager
def _metrics(machine: Machine, port: int | None) -> Iterator[str]:
    if port is None:
        yield ""
        return
    from backtrail_service.rpc.metrics import serving_metrics

    with serving_metrics(machine.measures(), port) as bound:
        yield f"http://127.0.0.1:{bound}/metrics"
