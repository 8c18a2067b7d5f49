"""Scoring sessions by BM25, once as wholes and once by their best few messages in a row.

FTS5 can score only the rows that it holds, and by the statistics of all of them. Scoring here from its
postings gives both levels from one small index, and by the statistics of the caller's scope alone.

Tool text only fills in: it gives a session the terms that its conversation lacks, and one tool record may stand in
for its best messages. It changes nothing in how the conversation scores.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail_service.matching.identifiers import Identifier
from backtrail_service.ranking.postings import Postings
from backtrail_service.ranking.tool_scores import ToolScores

_WINDOW = 4
_K1, _B = 1.2, 0.75
_TOOL_WEIGHT = 0.6
"""Of a term in tool text, beside the same term said once."""
_PARTS_WEIGHT = 0.5
"""Of all the parts of an identifier together, beside the whole."""

Scores = NDArray[np.float32]


class Ranked(NamedTuple):
    record: int
    score: float
    terms: list[int]
    """Which terms the record holds, the rarest first."""
    is_tool: bool = False
    """The record is tool text, which fits better than any of the session's conversation, if it has some."""
    window: tuple[int, ...] = ()
    """The messages in a row that the record is the best of. Empty for tool text."""


class Ranking:
    def __init__(self, postings: Postings, selected: NDArray[np.bool_], identifiers: Sequence[Identifier] = ()) -> None:
        self._unlisted = postings.unlisted
        is_tool = postings.documents["is_tool"]
        # From here on, a message is its position among the selected ones, session by session.
        chosen = np.flatnonzero(selected & ~is_tool)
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
        # A session is its position too. Those that have only tool text come last, and have no bounds.
        self._talking = len(self._bounds) - 1
        self._tools = ToolScores(postings, selected & is_tool, sessions[self._bounds[:-1]])
        self._scores = np.zeros(len(self._tools.sessions), np.float32)
        self._best_windows = np.zeros_like(self._scores)
        self._score(postings.documents["length"][chosen], identifiers)
        self._best_tools = self._tools.best_by_session()
        self._scores += np.maximum(self._best_windows, self._best_tools)
        last_records = np.zeros(len(self._scores), np.int64)
        last_records[: self._talking] = self._records[self._bounds[1:] - 1]
        self._order = np.lexsort((-last_records, -self._scores))

    def __len__(self) -> int:
        return int(np.count_nonzero(self._scores))

    def __getitem__(self, rank: int) -> Ranked:
        """Return the best message in the best window of the session at this rank, or else its best tool record."""
        session = self._order[rank]
        if self._best_tools[session] > self._best_windows[session]:
            record, its_terms = self._tools.best_of(session)
            return Ranked(record, float(self._scores[session]), its_terms, is_tool=True)
        start, end = self._bounds[session : session + 2]
        window = start + self._windows[start:end].argmax()
        best = window + self._messages[window : min(window + _WINDOW, end)].argmax()
        terms = sorted((len(hits), term) for term, hits in enumerate(self._hits) if best in hits)
        records = tuple(self._records[window : min(window + _WINDOW, end)].tolist())
        score = float(self._scores[session])
        return Ranked(int(self._records[best]), score, [term for _, term in terms], window=records)

    def covers(self) -> dict[int, float]:
        """Return the matching sessions' ids in order, each with its score over the rarity of the whole question.

        Unlike scores, these tell a good match from the best of poor ones. A term that is nowhere counts as the rarest.
        """
        documents = len(self._records) + self._tools.count
        holders = (len(said) + len(in_tools) for said, in_tools in zip(self._hits, self._tools.hits, strict=True))
        rarity = sum(_rarity(max(count, 1), max(documents, 1)) for count in holders)
        matching = self._order[: len(self)]
        return dict(
            zip(self._tools.sessions[matching].tolist(), (self._scores[matching] / rarity).tolist(), strict=True)
        )

    def _score(self, lengths: Scores, identifiers: Sequence[Identifier]) -> None:
        """Score each term. Where an identifier is found whole, its parts weigh little, and cannot outrank it."""
        found_whole = [each for each in identifiers if len(self._hits[each.whole]) or len(self._tools.hits[each.whole])]
        weights = np.ones(len(self._hits), np.float32)
        for identifier in found_whole:
            weights[identifier.parts] = _PARTS_WEIGHT / len(identifier.parts)
        highest = self._score_tools(weights)
        if self._talking:
            highest += self._score_conversation(lengths, weights)
        for identifier in found_whole:
            self._favour(identifier.whole, bonus=highest[identifier.parts].sum())
        if self._talking:
            self._best_windows[: self._talking] = np.maximum.reduceat(self._windows, self._bounds[:-1])

    def _score_conversation(self, lengths: Scores, weights: Scores) -> Scores:
        """Score messages, windows and sessions. Return the most that each term gave any session."""
        highest = np.zeros_like(weights)
        unlisted = self._unlisted.whole
        starts = self._bounds[:-1]
        of_sessions = _damping(np.add.reduceat(lengths, starts))
        of_windows = _damping(self._by_window(lengths))
        for term, hits in enumerate(self._hits):
            if not len(hits):
                continue
            held = np.zeros(len(lengths), np.float32)
            held[hits] = 1
            others = self._unlisted.holding(term)
            in_sessions = np.add.reduceat(held, starts)
            by_session = weights[term] * _bm25(in_sessions, of_sessions, others.sessions, unlisted.sessions)
            other_windows = min(_WINDOW * others.messages, unlisted.messages)
            by_window = weights[term] * _bm25(self._by_window(held), of_windows, other_windows, unlisted.messages)
            self._messages[hits] += weights[term] * _rarity(len(hits) + others.messages, len(held) + unlisted.messages)
            self._scores[: self._talking] += by_session
            self._windows += by_window
            highest[term] = by_session.max() + by_window.max()
        return highest

    def _score_tools(self, weights: Scores) -> Scores:
        """Score tool records, and sessions for them. Return the most that each term gave any session."""
        highest = np.zeros_like(weights)
        unlisted = self._unlisted.whole
        messages = len(self._messages) + unlisted.messages
        for term, hits in enumerate(self._tools.hits):
            if not len(hits):
                continue
            weight = _TOOL_WEIGHT * weights[term]
            is_said = np.zeros(len(self._scores), np.bool_)
            is_said[self._bounds.searchsorted(self._hits[term], side="right") - 1] = True
            holders = self._tools.holders(term)
            others = self._unlisted.holding(term)
            sessions_with_it = int(np.count_nonzero(holders | is_said)) + others.sessions
            of_session = weight * _rarity(sessions_with_it, len(holders) + unlisted.sessions)
            # A word that is common in either kind of text tells little.
            windows_with_it = min(_WINDOW * (len(self._hits[term]) + others.messages), messages)
            among_tools = _rarity(len(hits) + others.tool_records, self._tools.count + unlisted.tool_records)
            of_record = weight * min(among_tools, _rarity(windows_with_it, messages))
            self._scores[holders & ~is_said] += of_session
            self._tools.scores[hits] += of_record
            highest[term] = of_session + of_record
        return highest

    def _favour(self, term: int, bonus: float) -> None:
        """Add to the score of each message, window and tool record that holds a term."""
        held = np.zeros_like(self._messages)
        held[self._hits[term]] = bonus
        self._messages += held
        self._windows += np.minimum(self._by_window(held), bonus)
        self._tools.scores[self._tools.hits[term]] += bonus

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
    return np.float32(np.log1p((max(total - holders, 0) + 0.5) / (holders + 0.5)))


def _bm25(counts: Scores, damping: Scores, unlisted_holders: int, unlisted: int) -> Scores:
    rarity = _rarity(int(np.count_nonzero(counts > 0)) + unlisted_holders, len(counts) + unlisted)
    scores: Scores = rarity * (_K1 + 1) * counts / (counts + damping)
    return scores
