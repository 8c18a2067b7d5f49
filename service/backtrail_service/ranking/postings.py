"""What an engine hands over for scoring: its documents, and which of them hold each term."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail_service.ranking.layout import LastLayout

DOCUMENT = np.dtype([("record", "<i8"), ("session", "<i4"), ("length", "<f4"), ("is_tool", "?")])

Integers = NDArray[np.int64]


class Counts(NamedTuple):
    """How much some documents are."""

    sessions: int = 0
    """Those with a message among them."""
    messages: int = 0
    message_bytes: float = 0
    tool_records: int = 0

    def without(self, documents: NDArray[Any]) -> "Counts":
        """Return what is left if these documents are taken away. Counts may be estimates, so it stops at 0."""
        messages = documents[~documents["is_tool"]]
        return Counts(
            sessions=max(self.sessions - len(np.unique(messages["session"])), 0),
            messages=max(self.messages - len(messages), 0),
            message_bytes=max(self.message_bytes - float(messages["length"].sum()), 0),
            tool_records=max(self.tool_records - (len(documents) - len(messages)), 0),
        )


class Unlisted(NamedTuple):
    """The selected documents that an engine has only counted. They are not ranked, but tell how rare a term is."""

    whole: Counts = Counts()
    by_term: Sequence[Counts] = ()

    @classmethod
    def beside(cls, listed: "Postings", whole: Counts, by_term: Sequence[Counts]) -> "Unlisted":
        """Take the counts of all selected documents, and return those of the ones that are not listed."""
        holders = (listed.documents[numbers] for numbers in listed.by_term)
        return cls(whole.without(listed.documents), list(map(Counts.without, by_term, holders)))

    def holding(self, term: int) -> Counts:
        return self.by_term[term] if self.by_term else Counts()


class Postings(NamedTuple):
    documents: NDArray[Any]
    """Each one's record, session, length and `is_tool`. Session 0 marks a record that is gone."""
    by_term: list[Integers]
    unlisted: Unlisted = Unlisted()
    last_layout: LastLayout | None = None
    """From an engine that hands over the same documents again, with any new ones at the end."""
