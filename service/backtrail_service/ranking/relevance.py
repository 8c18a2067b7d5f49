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
from backtrail_service.ranking.layout import K1, WINDOW, LastLayout, Positions, Scores
from backtrail_service.ranking.postings import Postings
from backtrail_service.ranking.tool_scores import ToolScores

_TOOL_WEIGHT = 0.6
"""Of a term in tool text, beside the same term said once."""
_PARTS_WEIGHT = 0.5
"""Of all the parts of an identifier together, beside the whole."""
_DENSE_SHARE = 0.15
"""If more of the windows hold a term, scoring them all is faster than picking those out."""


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
        self._records = postings.documents["record"]
        # From here on, a message is its position among the selected ones, session by session.
        self._layout = layout = (postings.last_layout or LastLayout()).of(postings.documents, selected)
        self._hits = list(map(layout.positions_of, postings.by_term))
        self._hits_by_session = list(map(layout.count_by_session, self._hits))
        self._message_gains: list[tuple[int, np.float32]] = []
        """Terms, with what each adds to the score of a message that holds it."""
        self._windows = np.zeros(len(layout.numbers), np.float32)
        # A session is its position too. Those that have only tool text come last, and have no bounds.
        self._talking = len(layout.session_ids)
        self._tools = ToolScores(postings, selected & layout.is_tool, layout.session_ids)
        self._scores = np.zeros(len(self._tools.sessions), np.float32)
        self._best_windows = np.zeros_like(self._scores)
        self._score(identifiers)
        self._best_tools = self._tools.best_by_session()
        self._scores += np.maximum(self._best_windows, self._best_tools)
        last_records = np.zeros(len(self._scores), np.int64)
        last_records[: self._talking] = self._records[layout.numbers[layout.bounds[1:] - 1]]
        self._order = np.lexsort((-last_records, -self._scores))

    def __len__(self) -> int:
        return int(np.count_nonzero(self._scores))

    def __getitem__(self, rank: int) -> Ranked:
        """Return the best message in the best window of the session at this rank, or else its best tool record."""
        session = self._order[rank]
        if self._best_tools[session] > self._best_windows[session]:
            record, its_terms = self._tools.best_of(session)
            return Ranked(record, float(self._scores[session]), its_terms, is_tool=True)
        start, end = self._layout.bounds[session : session + 2]
        first = start + self._windows[start:end].argmax()
        window = np.arange(first, min(first + WINDOW, end), dtype=np.int32)
        holds = [_are_among(window, hits) for hits in self._hits]
        scores = np.zeros(len(window), np.float32)
        for term, gain in self._message_gains:
            scores[holds[term]] += gain
        best = scores.argmax()
        terms = sorted((len(hits), term) for term, hits in enumerate(self._hits) if holds[term][best])
        records = tuple(self._records[self._layout.numbers[window]].tolist())
        return Ranked(records[best], float(self._scores[session]), [term for _, term in terms], window=records)

    def covers(self) -> dict[int, float]:
        """Return the matching sessions' ids in order, each with its score over the rarity of the whole question.

        Unlike scores, these tell a good match from the best of poor ones. A term that is nowhere counts as the rarest.
        """
        documents = len(self._windows) + self._tools.count
        holders = (len(said) + len(in_tools) for said, in_tools in zip(self._hits, self._tools.hits, strict=True))
        rarity = sum(_rarity(max(count, 1), max(documents, 1)) for count in holders)
        matching = self._order[: len(self)]
        return dict(
            zip(self._tools.sessions[matching].tolist(), (self._scores[matching] / rarity).tolist(), strict=True)
        )

    def _score(self, identifiers: Sequence[Identifier]) -> None:
        """Score each term. Where an identifier is found whole, its parts weigh little, and cannot outrank it."""
        found_whole = [each for each in identifiers if len(self._hits[each.whole]) or len(self._tools.hits[each.whole])]
        weights = np.ones(len(self._hits), np.float32)
        for identifier in found_whole:
            weights[identifier.parts] = _PARTS_WEIGHT / len(identifier.parts)
        highest = self._score_tools(weights)
        if self._talking:
            highest += self._score_conversation(weights)
        for identifier in found_whole:
            self._favour(identifier.whole, bonus=highest[identifier.parts].sum())
        if self._talking:
            self._best_windows[: self._talking] = np.maximum.reduceat(self._windows, self._layout.bounds[:-1])

    def _score_conversation(self, weights: Scores) -> Scores:
        """Score messages, windows and sessions. Return the most that each term gave any session."""
        highest = np.zeros_like(weights)
        layout = self._layout
        unlisted = self._unlisted.whole
        messages = len(self._windows) + unlisted.messages
        for term, hits in enumerate(self._hits):
            if not len(hits):
                continue
            weight = weights[term]
            others = self._unlisted.holding(term)
            self._message_gains.append((term, weight * _rarity(len(hits) + others.messages, messages)))

            counts = self._hits_by_session[term]
            rarity = _rarity(int(np.count_nonzero(counts)) + others.sessions, self._talking + unlisted.sessions)
            by_session = _bm25(counts, layout.session_damping, rarity, weight)
            self._scores[: self._talking] += by_session

            in_windows = layout.count_by_window(hits)
            holders = int(np.count_nonzero(in_windows))
            scored = slice(None) if holders > _DENSE_SHARE * len(in_windows) else np.flatnonzero(in_windows > 0)
            rarity = _rarity(holders + min(WINDOW * others.messages, unlisted.messages), messages)
            by_window = _bm25(in_windows[scored], layout.window_damping[scored], rarity, weight)
            self._windows[scored] += by_window
            highest[term] = by_session.max() + by_window.max()
        return highest

    def _score_tools(self, weights: Scores) -> Scores:
        """Score tool records, and sessions for them. Return the most that each term gave any session."""
        highest = np.zeros_like(weights)
        unlisted = self._unlisted.whole
        messages = len(self._windows) + unlisted.messages
        for term, hits in enumerate(self._tools.hits):
            if not len(hits):
                continue
            weight = _TOOL_WEIGHT * weights[term]
            is_said = np.zeros(len(self._scores), np.bool_)
            is_said[: self._talking] = self._hits_by_session[term] > 0
            holders = self._tools.holders(term)
            others = self._unlisted.holding(term)
            sessions_with_it = int(np.count_nonzero(holders | is_said)) + others.sessions
            of_session = weight * _rarity(sessions_with_it, len(holders) + unlisted.sessions)
            # A word that is common in either kind of text tells little.
            windows_with_it = min(WINDOW * (len(self._hits[term]) + others.messages), messages)
            among_tools = _rarity(len(hits) + others.tool_records, self._tools.count + unlisted.tool_records)
            of_record = weight * min(among_tools, _rarity(windows_with_it, messages))
            self._scores[holders & ~is_said] += of_session
            np.add.at(self._tools.scores, hits, of_record)
            highest[term] = of_session + of_record
        return highest

    def _favour(self, term: int, bonus: np.float32) -> None:
        """Add to the score of each message, window and tool record that holds a term."""
        self._message_gains.append((term, bonus))
        self._windows[self._layout.count_by_window(self._hits[term]) > 0] += bonus
        self._tools.scores[self._tools.hits[term]] += bonus


def _are_among(positions: Positions, hits: Positions) -> NDArray[np.bool_]:
    are_among: NDArray[np.bool_] = hits.searchsorted(positions, side="right") > hits.searchsorted(positions)
    return are_among


def _rarity(holders: int, total: int) -> np.float32:
    return np.float32(np.log1p((max(total - holders, 0) + 0.5) / (holders + 0.5)))


def _bm25(counts: NDArray[np.integer], damping: Scores, rarity: np.float32, weight: np.float32) -> Scores:
    scores = counts.astype(np.float32)
    divisors = scores + damping
    # In place, since a new array for each step would double the time.
    scores *= rarity * (K1 + 1)
    scores /= divisors
    scores *= weight
    return scores
