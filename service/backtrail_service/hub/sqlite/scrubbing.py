"""Removing erased text from the hub's files.

An erased session is out of every answer at once. Leaving no trace of it takes rewriting the database and building
the ranked index again, so a large hub does that for many erasures together.
"""

import asyncio
import os
import time

from backtrail_service.store.schema import Connection
from backtrail_service.store.store import Store
from backtrail_service.store.write.transaction import Transaction

SMALL_STORE_BYTES = 32 << 20
"""Up to this size, a scrub takes a fraction of a second."""
BETWEEN_SCRUBS_S = 3600


def note_erasure(tx: Transaction) -> None:
    """Record that a scrub is owed, so that a restart does not forget it."""
    tx.db.execute("UPDATE hub_state SET erasures = erasures + 1")


class Scrubber:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._scrubbing = asyncio.Lock()
        self._next_scrub = 0.0

    async def scrub_if_small(self) -> None:
        if os.path.getsize(self._store.path) <= SMALL_STORE_BYTES:
            await self._scrub()

    async def scrub_if_due(self) -> None:
        if time.monotonic() >= self._next_scrub:
            await self._scrub()
        else:
            await self.scrub_if_small()

    async def _scrub(self) -> None:
        """Scrub if that is owed. Callers who wait for one scrub share the next."""
        async with self._scrubbing:
            erasures = await self._store.read(_unscrubbed_through)
            if erasures:
                await self._store.erase(lambda tx: None)
                await self._store.write(_note_scrub, erasures)
                self._next_scrub = time.monotonic() + BETWEEN_SCRUBS_S


def _unscrubbed_through(db: Connection) -> int:
    """Return the number of the last erasure, or 0 if it has been scrubbed."""
    return int(db.execute("SELECT iif(erasures > scrubbed, erasures, 0) FROM hub_state").fetchone()[0])


def _note_scrub(tx: Transaction, erasures: int) -> None:
    tx.db.execute("UPDATE hub_state SET scrubbed = ?", (erasures,))
