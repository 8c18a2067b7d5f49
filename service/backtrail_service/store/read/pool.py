"""The connections and threads on which the store is read."""

import asyncio
import queue
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import TypeVar, cast

from backtrail_service.runtime.threads import JobThreads
from backtrail_service.store.schema import Connection, open_for_reading, snapshot

Request = TypeVar("Request", bound=Hashable)
Result = TypeVar("Result")

_THREADS = 8
_PATIENCE_S = 0.04


class ReadPool:
    """Each read sees one snapshot, and none waits for a write."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._threads = JobThreads(_THREADS, _PATIENCE_S, "store-reader")
        self._idle: queue.LifoQueue[Connection] = queue.LifoQueue()
        self._shared: dict[object, asyncio.Future[object]] = {}

    async def read(self, query: Callable[[Connection], Result]) -> Result:
        return await self._threads.run(lambda: self._run(query))

    async def read_shared(self, query: Callable[[Connection, Request], Result], request: Request) -> Result:
        """Read what a later write cannot outdate. Callers who ask the same at once get the same object."""
        key = (query, request)
        if key not in self._shared:
            self._shared[key] = asyncio.ensure_future(self.read(lambda db: query(db, request)))
            self._shared[key].add_done_callback(lambda _: self._shared.pop(key))
        return cast(Result, await asyncio.shield(self._shared[key]))

    def disconnect(self) -> None:
        """Close the idle connections. Those in use are not used again, since the file may be replaced."""
        idle = self._idle
        self._idle = queue.LifoQueue()
        with suppress(queue.Empty):
            while True:
                idle.get_nowait().close()

    def close(self) -> None:
        self._threads.close(wait=True)
        self.disconnect()

    def _run(self, query: Callable[[Connection], Result]) -> Result:
        idle = self._idle
        try:
            db = idle.get_nowait()
        except queue.Empty:
            db = open_for_reading(self._path)
        try:
            with snapshot(db):
                return query(db)
        finally:
            if idle is self._idle:
                idle.put(db)
            else:
                db.close()
