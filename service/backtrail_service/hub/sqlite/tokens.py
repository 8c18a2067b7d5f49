"""Tokens' hashes. Every call looks one up, so all are held in memory too."""

import asyncio

from backtrail_service.hub.engine import Grant
from backtrail_service.store.schema import Connection
from backtrail_service.store.store import Store
from backtrail_service.store.write.transaction import Transaction


class SqliteTokens:
    """`Tokens` says what each method does. Call `load` first."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._by_hash: dict[str, Grant] = {}
        self._changing = asyncio.Lock()

    async def load(self) -> None:
        self._by_hash = await self._store.read(_stored_grants)

    async def add(self, token_hash: str, grant: Grant) -> bool:
        return await asyncio.shield(
            self._change("INSERT OR IGNORE INTO hub_tokens VALUES (?, ?, ?, ?)", token_hash, *grant)
        )

    async def find(self, token_hash: str) -> Grant | None:
        return self._by_hash.get(token_hash)

    async def grants(self) -> list[Grant]:
        return sorted(self._by_hash.values())

    async def revoke(self, machine: str) -> bool:
        return await asyncio.shield(self._change("DELETE FROM hub_tokens WHERE machine = ?", machine))

    async def _change(self, statement: str, *values: object) -> bool:
        """Run a statement, and return whether it changed a token. Cancelling it would leave the memory behind."""

        def write(tx: Transaction) -> None:
            tx.db.execute(statement, values)

        async with self._changing:
            before = self._by_hash
            try:
                await self._store.write(write)
            finally:
                await self.load()
            return self._by_hash != before


def _stored_grants(db: Connection) -> dict[str, Grant]:
    rows = db.execute("SELECT hash, machine, reads_all, created FROM hub_tokens")
    return {token_hash: Grant(machine, bool(reads_all), created) for token_hash, machine, reads_all, created in rows}
