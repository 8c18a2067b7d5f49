"""Scoring sessions by BM25, once as wholes and once by their best few messages in a row.

FTS5 can score only the rows that it holds, and by the statistics of all of them. Scoring here from its
postings gives both levels from one small index, and by the statistics of the caller's scope alone.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail_service.store.ranked.postings import Postings

_WINDOW = 4
_K1, _B = 1.2, 0.75

Scores = NDArray[np.float32]


class Ranked(NamedTuple):
    record: int
    score: float
    terms: list[int]
    """Which terms the record holds, the rarest first."""


class Ranking:
    def __init__(self, postings: Postings, selected: NDArray[np.bool_]) -> None:
        # From here on, a message is its position among the selected ones, session by session.
        chosen = np.flatnonzero(selected)
        sessions = postings.documents["session"][chosen]
        order = np.argsort(sessions, kind="stable")
        chosen = chosen[order]
        sessions = sessions[order]
        positions = np.full(len(selected), -1)
        positions[chosen] = np.arange(len(chosen))
        self._records = postings.documents["record"][chosen]
        self._hits = [found[found >= 0] for found in (positions[numbers] for numbers in postings.by_term)]
        self._bounds = np.append(np.flatnonzero(np.diff(sessions, prepend=0)), len(chosen))
        self._goes_on = [sessions[step:] == sessions[:-step] for step in range(1, _WINDOW)]
        self._messages = np.zeros(len(chosen), np.float32)
        self._windows = np.zeros(len(chosen), np.float32)
        self._scores = np.zeros(len(self._bounds) - 1, np.float32)
        if len(chosen):
            self._score(postings.documents["length"][chosen])
        self._order = np.lexsort((-self._records[self._bounds[1:] - 1], -self._scores))

    def __len__(self) -> int:
        return int(np.count_nonzero(self._scores))

    def __getitem__(self, rank: int) -> Ranked:
        """Return the best message in the best window of the session at this rank."""
        session = self._order[rank]
        start, end = self._bounds[session : session + 2]
        window = start + self._windows[start:end].argmax()
        best = window + self._messages[window : min(window + _WINDOW, end)].argmax()
        terms = sorted((len(hits), term) for term, hits in enumerate(self._hits) if best in hits)
        return Ranked(int(self._records[best]), float(self._scores[session]), [term for _, term in terms])

    def _score(self, lengths: Scores) -> None:
        starts = self._bounds[:-1]
        of_sessions = _damping(np.add.reduceat(lengths, starts))
        of_windows = _damping(self._by_window(lengths))
        for hits in filter(len, self._hits):
            held = np.zeros(len(lengths), np.float32)
            held[hits] = 1
            self._messages[hits] += _rarity(len(hits), len(held))
            self._scores += _bm25(np.add.reduceat(held, starts), of_sessions)
            self._windows += _bm25(self._by_window(held), of_windows)
        self._scores += np.maximum.reduceat(self._windows, starts)

    def _by_window(self, values: Scores) -> Scores:
        """Return the sum over the window that starts at each message."""
        sums = values.copy()
        for step, goes_on in enumerate(self._goes_on, 1):
            sums[:-step] += values[step:] * goes_on
        return sums


def _damping(lengths: Scores) -> Scores:
    damping: Scores = _K1 * (1 - _B + _B * lengths / lengths.mean())
    return damping


def _rarity(holders: int, total: int) -> np.float32:
    return np.float32(np.log1p((total - holders + 0.5) / (holders + 0.5)))


def _bm25(counts: Scores, damping: Scores) -> Scores:
    scores: Scores = _rarity(int(np.count_nonzero(counts > 0)), len(counts)) * (_K1 + 1) * counts / (counts + damping)
    return scores
