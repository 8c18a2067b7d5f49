"""The scores of tool calls and failed output. A session counts by its best one, however often a command was run."""

import numpy as np
from numpy.typing import NDArray

from backtrail_service.ranking.postings import Postings


class ToolScores:
    """Looks only at the documents that hold a term. A session goes by its position in `sessions`."""

    def __init__(self, postings: Postings, selected: NDArray[np.bool_], with_conversation: NDArray[np.int32]) -> None:
        self.count = int(np.count_nonzero(selected))
        hits = [numbers.compress(selected.take(numbers)) for numbers in postings.by_term]
        is_hit = np.zeros(len(selected), np.bool_)
        for numbers in hits:
            is_hit[numbers] = True
        chosen = np.flatnonzero(is_hit)
        session_ids = postings.documents["session"][chosen]
        positions = np.empty(len(selected), np.int32)
        positions[chosen] = np.arange(len(chosen))

        self.hits = [positions.take(numbers) for numbers in hits]
        """For each term, the positions of its documents among those that hold any."""
        self.scores = np.zeros(len(chosen), np.float32)
        has_conversation = np.isin(session_ids, with_conversation)
        self.sessions = np.concatenate([with_conversation, np.unique(session_ids[~has_conversation])])
        """The ids of the sessions with selected conversation, then of those that have only tool text."""
        position_by_id = np.zeros(self.sessions.max(initial=0) + 1, np.intp)
        position_by_id[self.sessions] = np.arange(len(self.sessions))
        self._session_of = position_by_id.take(session_ids)
        self._numbers = chosen
        self._records = postings.documents["record"]

    def holders(self, term: int) -> NDArray[np.bool_]:
        """Tell for each session whether its tool text holds a term."""
        holds = np.zeros(len(self.sessions), np.bool_)
        holds[self._session_of.take(self.hits[term])] = True
        return holds

    def best_by_session(self) -> NDArray[np.float32]:
        best = np.zeros(len(self.sessions), np.float32)
        np.maximum.at(best, self._session_of, self.scores)
        return best

    def best_of(self, session: int) -> tuple[int, list[int]]:
        """Return a session's best record, and which terms it holds, the rarest first."""
        own = np.flatnonzero(self._session_of == session)
        best = own[self.scores[own].argmax()]
        terms = sorted((len(hits), term) for term, hits in enumerate(self.hits) if best in hits)
        return int(self._records[self._numbers[best]]), [term for _, term in terms]
