"""The three kinds of reader, and how an agent declares itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from backtrail_service.readers.database import Database
from backtrail_service.readers.log import Log
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row
from backtrail_service.sources.model import Root

READER_FAULTS = (Exception, SystemExit)
"""Whatever a reader raises. It costs the row or the file at hand, and nothing else."""


class Reader:
    """The base of all readers. One instance reads one file, and the same content must always give the same keys."""

    agent: ClassVar[str] = ""
    stored_name: ClassVar[str] = ""
    """What the store calls it: `module.Class`, unless the class sets another. Set the old one when moving a reader."""
    version: ClassVar[int] = 1
    """Raise it when the reader improves, and files that are still on disk are read again."""
    files: ClassVar[tuple[str, ...]] = ("*",)
    """The file names that it is asked about."""
    global_ids: ClassVar[bool] = True
    """Native ids name one session wherever its file lies, so a moved or copied log is recognised."""
    marks_turn_ends: ClassVar[bool] = False
    """Its logs mark each turn's end, so a reply that has no such mark means that the agent goes on."""
    is_index: ClassVar[bool] = False
    """It reads a layout's `indexes`, and only labels sessions."""
    is_opaque: ClassVar[bool] = False
    """Its files are known to be unreadable, so that getting no message from them is no fault."""

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if "stored_name" not in vars(cls):
            cls.stored_name = f"{cls.__module__}.{cls.__name__}"

    @classmethod
    def is_in_place(cls, log: Log) -> bool:
        """Whether the file lies where this agent's would. It alone tells apart agents that share a format."""
        return True


class LineReader(Reader, ABC):
    """Reads an append-only JSONL file, plain or zstd, that holds one session.

    Its instance attributes are the state to resume from when the file has grown, so they must survive
    JSON. A row that raises is counted as a bad line.
    """

    files = ("*.{jsonl,ndjson,jsonlines}", "*.jsonl.{zst,zstd}")

    @classmethod
    @abstractmethod
    def claims(cls, row: Row) -> bool:
        """Whether this row, one of the file's first, shows that the file is the agent's."""

    def begin(self, log: Log, out: Transcript) -> None:
        """Called before the file's first row."""

    @abstractmethod
    def read(self, row: Row, line: int, out: Transcript) -> None:
        """Put what one row says into the session."""

    def passes_over(self, line: bytes) -> bool:
        """Whether a long line need not be parsed, since its bytes alone show that it holds nothing to read."""
        return False

    def catch_up(self, log: Log, out: Transcript) -> None:
        """Called each time the end of the file is reached, and when a file read beside it changes."""


class DocumentReader(Reader, ABC):
    """Reads a file whole each time it changes.

    What it no longer yields is removed, unless the file has lost its beginning or its end: that is archived.
    """

    @classmethod
    @abstractmethod
    def claims(cls, log: Log) -> bool:
        """Return whether the file is the agent's."""

    @abstractmethod
    def read(self, log: Log) -> None:
        """Put each of the file's sessions into a `log.transcript()`."""


class DatabaseReader(Reader, ABC):
    """Reads a SQLite database, skipping the sessions for which `log.is_current`.

    A session that it no longer mentions was deleted by the agent, and is archived.
    """

    session_columns: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """For each table that it reads, the columns that name the sessions on which a row bears. With these it need look
    only for `log.touched`. They are not inherited, since a subclass may read more tables."""

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if "session_columns" not in vars(cls):
            cls.session_columns = {}

    @classmethod
    def sessions_named_by(cls, table: str, value: str) -> Iterable[str] | None:
        """Return the slots that a value in one of `session_columns` stands for; None if it may bear on any."""
        return [value]

    @classmethod
    @abstractmethod
    async def claims(cls, db: Database) -> bool:
        """Return whether the database is the agent's."""

    @abstractmethod
    async def read(self, db: Database, log: Log) -> None:
        """Put each session that has changed into a `log.transcript()`."""


@dataclass(frozen=True)
class Agent:
    """What a reader module offers. Files under its roots that no reader claims go to the generic ones."""

    roots: tuple[Root, ...]
    readers: tuple[type[Reader], ...] = ()
