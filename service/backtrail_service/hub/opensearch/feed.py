"""Cursors, and waiting for changes.

A cursor holds a `_seq_no` for each shard of the records, up to its global checkpoint: below that no write is still on
its way, and none is lost or renumbered when a replica takes over. So a cursor means the same on every gateway.
"""

import asyncio
import re
import time
from contextlib import suppress
from hashlib import blake2b
from typing import NamedTuple

from backtrail_service.hub.opensearch.checkpoints import Checkpoints, read_checkpoints
from backtrail_service.hub.opensearch.connection import Json
from backtrail_service.hub.opensearch.queries import all_of, any_of, within
from backtrail_service.hub.opensearch.reader import Reader
from backtrail_service.hub.opensearch.sharing import SharedRun
from backtrail_service.results import CursorRange
from backtrail_service.store.cursors import bad_cursor, foreign_cursor

Position = tuple[int, ...]
"""The last change of each shard; -1 before its first."""

_CURSOR = re.compile(r"([0-9a-f]{12})-(\d{1,18}(?:\.\d{1,18})*)")
_BETWEEN_POLLS_S = 0.2
_SETTLING_PAUSES_S = (0.02, 0.05, 0.1, 0.2, 0.5, 1)


class ShardRange(NamedTuple):
    shard: int
    after: int
    through: int

    @property
    def query(self) -> Json:
        bounds = {"gt": self.after, "lte": self.through}
        is_news = all_of(within("_seq_no", **bounds), but=[{"exists": {"field": "born"}}])
        return any_of(is_news, within("born", **bounds))

    @property
    def preference(self) -> str:
        """A replica may lack some of these for a moment, while it is brought into line with a new primary."""
        return f"_shards:{self.shard}|_primary"


class Feed:
    """Polls the cluster once for all of a gateway's watchers, and only while one waits."""

    def __init__(self, reader: Reader, shards: int) -> None:
        self._reader = reader
        self._checkpoints = Checkpoints("", settled=(-1,) * shards, begun=(-1,) * shards)
        self._id = ""
        self._poll = SharedRun(self._read)
        self._paced_poll = SharedRun(self._read_after_a_pause)
        self._polled_at = 0.0

    async def aclose(self) -> None:
        await self._paced_poll.aclose()
        await self._poll.aclose()

    def cursor_at(self, position: Position) -> str:
        return f"{self._id}-{'.'.join(str(number + 1) for number in position)}"

    async def position_at(self, cursor: str) -> Position:
        """Return the position in a cursor. Refuse one that no gateway of this hub gave."""
        found = _CURSOR.fullmatch(cursor.strip())
        if found is None:
            raise bad_cursor()
        position = tuple(int(number) - 1 for number in found[2].split("."))
        if found[1] != self._id or not _is_within(position, self._checkpoints.settled):
            await self._poll()  # another gateway may have come further
        if found[1] != self._id or not _is_within(position, self._checkpoints.begun):
            raise foreign_cursor()
        return position

    async def ranges(self, span: CursorRange) -> list[ShardRange]:
        """Return the share of each shard that has one."""
        ends = zip(await self.position_at(span.after), await self.position_at(span.through), strict=True)
        return [ShardRange(shard, after, through) for shard, (after, through) in enumerate(ends) if after < through]

    async def now(self) -> str:
        """Return the cursor after all that was acknowledged, which a slower write before it can hold up a little."""
        await self._poll()
        begun = self._checkpoints.begun
        for pause in _SETTLING_PAUSES_S:
            if _is_within(begun, self._checkpoints.settled):
                break
            await asyncio.sleep(pause)
            await self._poll()
        return self.cursor_at(self._checkpoints.settled)

    async def wait_past(self, cursor: str, seconds: float) -> str:
        after = await self.position_at(cursor)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while seconds > 0 and _is_within(self._checkpoints.settled, after):
                    await self._paced_poll.join()
        await self.position_at(cursor)  # the index may have been replaced meanwhile
        return self.cursor_at(_latest(after, self._checkpoints.settled))

    async def _read_after_a_pause(self) -> None:
        await asyncio.sleep(self._polled_at + _BETWEEN_POLLS_S - time.monotonic())
        await self._poll()

    async def _read(self) -> None:
        self._polled_at = time.monotonic()
        old = self._checkpoints
        new = await read_checkpoints(self._reader.cluster, self._reader.cluster.records, len(old.settled))
        if new.index_uuid == old.index_uuid:
            new = new._replace(settled=_latest(old.settled, new.settled))  # a new primary may know an older one
        if new.index_uuid != old.index_uuid or new.settled != old.settled:
            # In this order, all up to the checkpoints is searchable, and its sources are known.
            await asyncio.gather(self._reader.refresh(), self._reader.catalogue.sync())
        self._checkpoints = new
        self._id = blake2b(new.index_uuid.encode(), digest_size=6).hexdigest()


def _is_within(position: Position, limit: Position) -> bool:
    return len(position) == len(limit) and all(number <= most for number, most in zip(position, limit, strict=True))


def _latest(one: Position, other: Position) -> Position:
    return tuple(map(max, one, other))
