"""Stores that are found and cannot be read."""

from typing import ClassVar

from backtrail_service.readers.base import DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.sources.formats import SQLITE_HEADER


class OpaqueReader(DocumentReader):
    """Yields no session, which would look like an empty one, and names the file in every answer's coverage."""

    is_opaque = True
    reason: ClassVar[str]

    @classmethod
    def claims(cls, log: Log) -> bool:
        return bool(log.source.root) and log.head(len(SQLITE_HEADER)) != SQLITE_HEADER

    def read(self, log: Log) -> None:
        log.report(f"was found, and is unreadable: {self.reason}")
