"""Making the store smaller while the daemon has nothing else to do."""

import asyncio
import logging
import shutil
import time
from collections.abc import Callable
from contextlib import aclosing
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from backtrail_service.runtime.heap import return_free_memory
from backtrail_service.runtime.workers import WorkerPool
from backtrail_service.store.blocks import BlockInfo
from backtrail_service.store.cold import changes, compressing, dictionaries
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import listed
from backtrail_service.store.store import Store

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

KEPT_WARM = 128
"""The newest blocks. Most searches end in them, and their records are the likeliest to be replaced."""
FEWEST_TO_TRAIN = 1024
"""For fewer blocks, a dictionary would cost about what it saves."""
SAMPLES = 640
BLOCKS_A_STEP = 256
NICENESS = 19
"""The worker's, which is the lowest priority."""

_PAUSE_S = 5
_GLANCE_S = 0.1
_BUSY_SHARE = 0.2  # of a core
_FIRST_RETRY_S = 60
_LONGEST_RETRY_S = 6 * 3600
_FEWEST_FREE_BYTES = 4 << 20
_SMALLEST_FREE_SHARE = 0.1  # less is soon used again

logger = logging.getLogger(__name__)


class _OpenDictionary(NamedTuple):
    id: int
    room: int
    """How many more blocks it takes."""
    content: bytes


async def keep_small(store: Store) -> None:
    """Make old blocks cold and shrink the file, whenever the store has changed and the daemon is idle."""
    seen_commits = 0
    retry_s = _FIRST_RETRY_S
    while True:
        await _wait_until_idle(_PAUSE_S)
        if store.commits == seen_commits:
            continue
        seen_commits = store.commits
        try:
            await cool(store)
            is_done = await shrink(store)
        except Exception:
            logger.exception("the store could not be made smaller, which will be tried again")
            is_done = False
        if is_done:
            retry_s = _FIRST_RETRY_S
        else:
            await asyncio.sleep(retry_s)
            retry_s = min(2 * retry_s, _LONGEST_RETRY_S)
            seen_commits = 0


async def cool(store: Store) -> None:
    """Make the blocks cold that are due, a step at a time. Each step is stored whole or not at all."""
    async with aclosing(_Cooler(store)) as cooler:
        while len(due := await store.read(_due_blocks)) >= BLOCKS_A_STEP:
            if await store.read(_open_dictionary):
                await cooler.freeze(due)
            elif len(due) >= FEWEST_TO_TRAIN:
                await cooler.train([due[number * len(due) // SAMPLES] for number in range(SAMPLES)])
            else:
                return


async def shrink(store: Store) -> bool:
    """Give the file's free pages back to the disk, if they are many. Return False if that has to wait."""
    used_bytes, free_bytes = await store.read(_file_usage)
    if free_bytes < max(_FEWEST_FREE_BYTES, _SMALLEST_FREE_SHARE * used_bytes):
        return True
    # SQLite writes what is used twice over, to a scratch file and to the WAL. That must not fill the disk.
    disk = await asyncio.to_thread(shutil.disk_usage, store.folder)
    return disk.free > 3 * used_bytes and await store.shrink()


class _Cooler:
    """Reads blocks, has a worker compress them, and stores what comes back."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._workers = WorkerPool(1)

    async def aclose(self) -> None:
        await self._workers.close()

    async def train(self, samples: list[BlockInfo]) -> None:
        warm = await self._store.read(_warm_data, samples)
        trained = await self._in_worker(compressing.train, list(warm.values()), NICENESS)
        await self._store.write(changes.add_dictionary, trained, samples)
        await _rest()

    async def freeze(self, due: list[BlockInfo]) -> None:
        """Make blocks cold, for as long as a dictionary takes them."""
        while due and (dictionary := await self._store.read(_open_dictionary)):
            blocks = due[: min(BLOCKS_A_STEP, dictionary.room)]
            due = due[len(blocks) :]
            warm = await self._store.read(_warm_data, blocks)
            cold = await self._in_worker(compressing.recompress, dictionary.content, warm, NICENESS)
            await self._store.write(changes.freeze, dictionary.id, [each for each in blocks if each.id in cold], cold)
            await _rest()

    async def _in_worker(
        self,
        work: Callable[Concatenate[Callable[[Result], None], Arguments], None],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        async with aclosing(self._workers.stream(work, *args, **kwargs)) as results:
            (result,) = [each async for each in results]
        return result


async def _rest() -> None:
    """Give back the memory of a step, and let any other work go first."""
    return_free_memory()
    await _wait_until_idle(_GLANCE_S)


async def _wait_until_idle(seconds: float) -> None:
    """Wait until the daemon has used little processor time for so long. Calls, ingest and indexing all count."""
    while True:
        before = time.process_time()
        await asyncio.sleep(seconds)
        if time.process_time() - before < _BUSY_SHARE * seconds:
            return
        seconds = _PAUSE_S


def _due_blocks(db: Connection) -> list[BlockInfo]:
    """Return the blocks that should be cold and are not, up to what one dictionary takes."""
    rows = db.execute(f"""
        WITH warm AS (SELECT * FROM blocks WHERE NOT small AND NOT stale AND id NOT IN (SELECT id FROM cold_blocks))
        SELECT {", ".join(BlockInfo._fields)} FROM warm
        WHERE id NOT IN (SELECT id FROM warm ORDER BY newest DESC LIMIT {KEPT_WARM})
        ORDER BY id LIMIT {changes.BLOCKS_A_DICTIONARY}
    """)
    return list(map(BlockInfo._make, rows))


def _open_dictionary(db: Connection) -> _OpenDictionary | None:
    for dictionary_id, room in db.execute("SELECT id, room FROM dictionaries WHERE room > 0 AND NOT stale").fetchall():
        return _OpenDictionary(dictionary_id, room, dictionaries.load(db, dictionary_id).as_bytes())
    return None


def _warm_data(db: Connection, blocks: list[BlockInfo]) -> dict[int, bytes]:
    """Return the data of those that still exist. One that has lost its data gets none, and fails as damaged."""
    ids = listed(block.id for block in blocks)
    query = f"SELECT id, coalesce(data, x'') FROM blocks LEFT JOIN block_data USING (id) WHERE id IN {ids}"
    return dict(db.execute(query))


def _file_usage(db: Connection) -> tuple[int, int]:
    """Return how many bytes of the database's file are used, and how many are free."""
    query = "SELECT * FROM pragma_page_size, pragma_page_count, pragma_freelist_count"
    page_size, pages, free_pages = db.execute(query).fetchone()
    return (pages - free_pages) * page_size, free_pages * page_size
