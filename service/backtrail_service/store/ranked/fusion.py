"""One order from three judges: words, vectors and a reranker.

Words lead where they match well, and meaning leads where they do not. Fusing by rank or by z-score does worse than
words alone, since it trusts the best of each list however poor that is.
"""

from statistics import fmean
from typing import NamedTuple

import numpy as np

from backtrail_service.meaning.inference import Floats
from backtrail_service.store.ranked.relevance import Ranked, Ranking
from backtrail_service.store.vectors.nearness import Near

_LEAST_COSINE = 0.25
_MOST_BY_MEANING_ALONE = 10
"""Every session is near to some degree, so those without a word of the question must be among the nearest."""
_MOST_CONTENDERS = 5
_CONTENDING_SHARE = 0.6
_LEAST_COVER_TO_JUDGE = 0.4
_COVER_IN_LOGITS = 3
_COSINE_IN_LOGITS = 5


class Candidate(NamedTuple):
    score: float
    cover: float
    """Its score by words, over the rarity of all of the question's terms."""
    cosine: float
    rank_by_words: int | None
    near: Near | None


class Fusion:
    """The sessions in order. It is read like a `Ranking`."""

    def __init__(self, by_words: Ranking, nearness: dict[int, Near]) -> None:
        self._by_words = by_words
        covers = by_words.covers()
        self._best_cover = max(covers.values(), default=0.0)
        # A session that has no vector yet is taken to be as near as its rivals, so that it does not lose by that.
        rivals = [nearness[session].cosine for session in list(covers)[:_MOST_CONTENDERS] if session in nearness]
        usual_cosine = fmean(rivals or [0.0])

        self._candidates = []
        for rank, (session, cover) in enumerate(covers.items()):
            near = nearness.get(session)
            cosine = max(near.cosine, 0.0) if near else usual_cosine
            self._candidates.append(Candidate(self._best_cover * cover + cosine, cover, cosine, rank, near))
        wordless = [
            near for session, near in nearness.items() if session not in covers and near.cosine >= _LEAST_COSINE
        ]
        for near in sorted(wordless, reverse=True)[:_MOST_BY_MEANING_ALONE]:
            self._candidates.append(Candidate(near.cosine, 0.0, near.cosine, None, near))
        self._candidates.sort(key=lambda candidate: -candidate.score)

    def __len__(self) -> int:
        return len(self._candidates)

    def __getitem__(self, rank: int) -> Ranked:
        """Return the session's best record by words, or its nearest where that gave more of its score."""
        candidate = self._candidates[rank]
        near = candidate.near
        if near and (candidate.rank_by_words is None or self._best_cover * candidate.cover < near.cosine):
            return Ranked(near.record, candidate.score, terms=[], window=near.window)
        assert candidate.rank_by_words is not None
        return self._by_words[candidate.rank_by_words]._replace(score=candidate.score)

    def contenders(self) -> list[Ranked]:
        """Return the best few sessions by their words, if it is worth a reranker's time to order them."""
        ranks = (self._candidates[place].rank_by_words for place in self._contending_places())
        return [self._by_words[rank] for rank in ranks if rank is not None]

    def reorder(self, logits: Floats) -> None:
        """Order the contenders by the reranker's logits. Each place keeps its score, so that scores still fall."""
        places = self._contending_places()
        contenders = [self._candidates[place] for place in places]
        verdicts = logits + [
            _COVER_IN_LOGITS * each.cover / self._best_cover + _COSINE_IN_LOGITS * each.cosine for each in contenders
        ]
        for place, winner in zip(places, np.argsort(-verdicts, kind="stable"), strict=True):
            self._candidates[place] = contenders[winner]._replace(score=self._candidates[place].score)

    def _contending_places(self) -> list[int]:
        """Return none where meaning leads: the reranker knows a matching passage better than a paraphrase."""
        if self._best_cover < _LEAST_COVER_TO_JUDGE:
            return []
        least_cover = _CONTENDING_SHARE * self._best_cover
        places = [place for place, candidate in enumerate(self._candidates) if candidate.cover >= least_cover]
        if len(places) == 1 or places[0] > 0:
            return []
        return places[:_MOST_CONTENDERS]
