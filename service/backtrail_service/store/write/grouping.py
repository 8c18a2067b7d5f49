"""Committing many small writes together."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from backtrail_service.store.write.transaction import Transaction

Change = Callable[[Transaction], None]
CommitAll = Callable[[list[Change], Callable[[], None]], Awaitable[None]]
"""Commits changes in one transaction. It calls its second argument once they are safe, and may fail even then."""


class _WaitingWrite(NamedTuple):
    change: Change
    done: asyncio.Future[None]


class WriteGroups:
    """Gathers the writes of one turn of the event loop. If their transaction fails, each is tried again alone."""

    def __init__(self, commit_all: CommitAll) -> None:
        self._commit_all = commit_all
        self._waiting: list[_WaitingWrite] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def write(self, change: Change) -> None:
        if not self._waiting:
            task = asyncio.create_task(self._write_waiting())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        done = asyncio.get_running_loop().create_future()
        self._waiting.append(_WaitingWrite(change, done))
        await done

    async def _write_waiting(self) -> None:
        writes = self._waiting
        self._waiting = []
        await self._write_group(writes)

    async def _write_group(self, writes: list[_WaitingWrite]) -> None:
        is_committed = False

        def note_commit() -> None:
            nonlocal is_committed
            is_committed = True

        failure = None
        try:
            await self._commit_all([write.change for write in writes], note_commit)
        except Exception as error:
            failure = error
        if failure and not is_committed and len(writes) > 1:
            for write in writes:
                await self._write_group([write])
            return
        for write in writes:
            if write.done.cancelled():
                continue
            if failure:
                write.done.set_exception(failure)
            else:
                write.done.set_result(None)
