"""Measuring how much of a text each session holds in a few messages in a row, and how likely that is by chance.

A rank only says which session is best. These figures say whether it is any good, in a history of any size.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail_service.ranking.postings import Counts, Integers, Postings
from backtrail_service.results import Overlap, RecordId

_WINDOWS = (1, 2, 4)
"""In messages."""
# In three sessions every word looks common. So rarity is judged as if there were this much more, on other subjects.
_ASSUMED_SESSIONS = 20
_ASSUMED_BYTES = 50_000
_SHORTEST_WINDOW = 100
"""In bytes. A shorter one is no less likely to hold a word by chance, since such replies repeat."""
_WEIGHT_OF_UNSEEN = 0.5
"""A word that no session holds may be a new subject, but as often it is another word for an old one."""

Floats = NDArray[np.float64]


class _Window(NamedTuple):
    start: int
    end: int
    surprise: float


class _Term(NamedTuple):
    messages: Integers
    """The positions of those that hold it, in order."""
    rarity: float
    rates: Floats
    """For each session, how many messages hold the term for each byte of the other sessions."""

    def held_in(self, window: _Window) -> Integers:
        first, last = np.searchsorted(self.messages, (window.start, window.end))
        return self.messages[first:last]


class History:
    """The selected messages, session by session. A message goes by its position, and a session by its number."""

    def __init__(self, postings: Postings, is_selected: NDArray[np.bool_]) -> None:
        self._unlisted = postings.unlisted.whole
        chosen = np.flatnonzero(is_selected)
        chosen = chosen[np.argsort(postings.documents["session"][chosen], kind="stable")]
        documents = postings.documents[chosen]
        self._records = documents["record"]
        _, self._sessions, counts = np.unique(documents["session"], return_inverse=True, return_counts=True)
        self._session_ends = np.cumsum(counts)
        self._bytes_before = np.append(0, np.cumsum(documents["length"], dtype=np.float64))
        self._session_bytes = np.bincount(self._sessions, weights=documents["length"])

        positions = np.full(len(is_selected), -1)
        positions[chosen] = np.arange(len(chosen))
        held = (np.sort(positions[numbers]) for numbers in postings.by_term)
        self._terms = [
            self._term(messages[messages >= 0], postings.unlisted.holding(term)) for term, messages in enumerate(held)
        ]

    def best_windows(self, limit: int) -> list[_Window]:
        """Return the most surprising window of each session that holds a term, the most surprising first."""
        by_size = np.array([self._surprises(size) for size in _WINDOWS])
        surprises = by_size.max(axis=0)
        starts = np.flatnonzero(surprises)[::-1]  # of equals, the later is first
        starts = starts[np.argsort(-surprises[starts], kind="stable")]
        _, firsts = np.unique(self._sessions[starts], return_index=True)
        windows = []
        for start in starts[np.sort(firsts)[:limit]]:
            size = _WINDOWS[by_size[:, start].argmax()]
            end = min(start + size, self._session_ends[self._sessions[start]])
            windows.append(_Window(int(start), int(end), float(surprises[start])))
        return windows

    def best_record(self, window: _Window) -> int:
        """Return the number of the message in a window whose terms are the rarest together."""
        rarities = np.zeros(window.end - window.start)
        for term in self._terms:
            rarities[term.held_in(window) - window.start] += term.rarity
        return int(self._records[window.start + rarities.argmax()])

    def overlap(self, window: _Window, record: RecordId) -> Overlap:
        held = [term for term in self._terms if len(term.held_in(window))]
        opening = np.searchsorted(self._sessions, self._sessions[window.start])
        return Overlap(
            record=record,
            terms=len(held),
            share=sum(term.rarity for term in held) / sum(term.rarity for term in self._terms),
            surprise=window.surprise - float(np.log(len(self._records) + self._unlisted.messages)),
            is_in_opening=any(opening in term.messages for term in held),
        )

    def _term(self, messages: Integers, unlisted: Counts) -> _Term:
        by_session = np.bincount(self._sessions[messages], minlength=len(self._session_ends))
        holders = int(np.count_nonzero(by_session)) + unlisted.sessions
        rarity = float(np.log((len(by_session) + self._unlisted.sessions + _ASSUMED_SESSIONS) / max(holders, 1)))
        # A session's own words are left out, or its subject would look the more common the more it is discussed.
        other_bytes = self._bytes_before[-1] + self._unlisted.message_bytes - self._session_bytes + _ASSUMED_BYTES
        return _Term(
            messages=messages,
            rarity=rarity if holders else rarity * _WEIGHT_OF_UNSEEN,
            rates=(len(messages) + unlisted.messages - by_session + 1) / other_bytes,
        )

    def _surprises(self, size: int) -> Floats:
        """Return -ln of the chance that so many bytes hold their terms, for the window that starts at each message."""
        starts = np.arange(len(self._records))
        ends = np.minimum(starts + size, self._session_ends[self._sessions])
        lengths = np.maximum(self._bytes_before[ends] - self._bytes_before[starts], _SHORTEST_WINDOW)
        surprises = np.zeros(len(starts))
        for term in self._terms:
            holds = np.zeros(len(starts), np.bool_)
            for step in range(size):
                earlier = term.messages[term.messages >= step] - step
                holds[earlier[ends[earlier] > earlier + step]] = True
            holding = np.flatnonzero(holds)
            expected = term.rates[self._sessions[holding]] * lengths[holding]
            surprises[holding] -= np.log(-np.expm1(-expected))
        return surprises
