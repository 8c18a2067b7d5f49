"""Databases that the generic reader must not have, since it would take any table with a text column."""

from typing import ClassVar

from backtrail_service.readers.base import DatabaseReader
from backtrail_service.readers.database import Database
from backtrail_service.readers.log import Log


class ClosedDatabaseReader(DatabaseReader):
    """Takes what the agent's other readers leave under its roots, and reads nothing of it. List it last."""

    reason: ClassVar[str] = "it has no table of conversations in a form that is known"

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        return bool(log.source.root)

    @classmethod
    async def claims(cls, db: Database) -> bool:
        return True

    async def read(self, db: Database, log: Log) -> None:
        log.report(f"was found, and is unreadable: {self.reason}")
