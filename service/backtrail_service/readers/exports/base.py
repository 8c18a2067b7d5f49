"""What the readers of chat exports share."""

from abc import ABC, abstractmethod

from backtrail_service.readers.base import Reader
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import Row
from backtrail_service.records import Time
from backtrail_service.sources.model import Root, Source


class ExportReader(Reader, ABC):
    """Reads the conversations of one service. A message has the same key in every export."""

    @classmethod
    def root(cls) -> Root:
        """Return a root without places, which makes the agent's name known."""
        return Root(f"{cls.agent}-export", (), "json", agent=cls.agent)

    @classmethod
    def source(cls, home: str) -> Source:
        """Return the source of what a home has imported. Only the store has it, so the home stands in for a path."""
        root = cls.root()
        return Source(root.name, root.kind, root.format, home, agent=cls.agent, root=root.name)

    @classmethod
    @abstractmethod
    def claims(cls, conversation: Row) -> bool:
        """Return whether the conversation is this service's."""

    @abstractmethod
    def id_of(self, conversation: Row) -> str:
        """Return the conversation's id; empty if it has none."""

    @abstractmethod
    def changed(self, conversation: Row) -> Time:
        """Return when the conversation last changed."""

    @abstractmethod
    def read(self, conversation: Row, out: Transcript) -> None:
        """Put the conversation into a session. Take named fields only: others tell of the account."""
