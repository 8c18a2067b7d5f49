"""One order from three judges: words, vectors and a reranker.

Words lead where they match well, and meaning leads where they do not. Fusing by rank or by z-score does worse than
words alone, since it trusts the best of each list however poor that is.
"""

from statistics import fmean
from typing import NamedTuple

import numpy as np

from backtrail_service.meaning.inference import Floats
from backtrail_service.ranking.relevance import Ranked, Ranking
from backtrail_service.store.vectors.nearness import Near

_LEAST_COSINE = 0.25
_MOST_BY_MEANING_ALONE = 10
"""Every session is near to some degree, so those without a word of the question must be among the nearest."""
_GOOD_COVER = 0.4
_WEIGHT_IN_DOUBT = 0.1
"""Of the cover beside the cosine, where words seem to match by chance."""
_MOST_CONTENDERS = 4
_CONTENDING_SHARE = 0.6
_UNRELATED_LOGIT = -8
"""The reranker gives about -11 to a passage that has nothing to do with the question, and over 0 to an answer."""
_COVER_IN_LOGITS = 3
_COSINE_IN_LOGITS = 5


class Candidate(NamedTuple):
    cover: float
    """Its score by words, over the rarity of all of the question's terms."""
    cosine: float
    rank_by_words: int | None
    near: Near | None

    def score(self, weight_of_words: float) -> float:
        return weight_of_words * self.cover + self.cosine


class Fusion:
    """The sessions in order. It is read like a `Ranking`.

    The words of a question that `is_literal`, such as an error's name, are never taken for a chance match.
    """

    def __init__(self, by_words: Ranking, nearness: dict[int, Near], is_literal: bool) -> None:
        self._by_words = by_words
        self._is_literal = is_literal
        self._candidates = _candidates(by_words.covers(), nearness)
        self._best_cover = max((each.cover for each in self._candidates), default=0.0)
        self._sort(trusts_words=is_literal or self._best_cover >= _GOOD_COVER)

    def __len__(self) -> int:
        return len(self._candidates)

    def __getitem__(self, rank: int) -> Ranked:
        """Return the session's best record by words, or its nearest if its words tell little."""
        candidate = self._candidates[rank]
        score = self._scores[rank]
        if candidate.near and not self._has_telling_words(candidate):
            return Ranked(candidate.near.record, score, terms=[])
        return self._best_by_words(candidate)._replace(score=score)

    def contenders(self) -> list[Ranked]:
        """Return the best few sessions by their words, if a reranker's verdict could change the first place."""
        contenders = self._contenders()
        if len(contenders) == 1:
            leader_in_doubt = max(self._candidates, key=lambda each: each.score(_WEIGHT_IN_DOUBT))
            if self._is_literal or contenders[0] is leader_in_doubt:
                return []
        return list(map(self._best_by_words, contenders))

    def take_verdict(self, logits: Floats) -> None:
        """Put the contenders first, in the reranker's order. If it finds them all unrelated, let meaning lead.

        Among thousands of sessions, some hold the words of any question by chance.
        """
        if logits.max() < _UNRELATED_LOGIT:
            self._sort(trusts_words=self._is_literal)
            return
        contenders = self._contenders()
        priors = [
            _COVER_IN_LOGITS * each.cover / self._best_cover + _COSINE_IN_LOGITS * each.cosine for each in contenders
        ]
        winners = [contenders[number] for number in np.argsort(-(logits + priors), kind="stable")]
        # Each place keeps its score, so that scores still fall.
        self._candidates = winners + [each for each in self._candidates if each not in contenders]

    def _sort(self, trusts_words: bool) -> None:
        self._trusts_words = trusts_words
        weight = self._best_cover if trusts_words else _WEIGHT_IN_DOUBT
        self._candidates.sort(key=lambda each: -each.score(weight))
        self._scores = [each.score(weight) for each in self._candidates]

    def _contenders(self) -> list[Candidate]:
        """Return none where meaning leads: the reranker knows a matching passage better than a paraphrase."""
        if self._best_cover < _GOOD_COVER:
            return []
        least_cover = _CONTENDING_SHARE * self._best_cover
        return [each for each in self._candidates if each.cover >= least_cover][:_MOST_CONTENDERS]

    def _has_telling_words(self, candidate: Candidate) -> bool:
        if self._is_literal:
            return candidate.rank_by_words is not None
        return self._trusts_words and candidate.cover >= _CONTENDING_SHARE * _GOOD_COVER

    def _best_by_words(self, candidate: Candidate) -> Ranked:
        assert candidate.rank_by_words is not None
        return self._by_words[candidate.rank_by_words]


def _candidates(covers: dict[int, float], nearness: dict[int, Near]) -> list[Candidate]:
    """Return the sessions that hold a word of the question, and the nearest of the rest."""
    # A session that has no vector yet is taken to be as near as its rivals, so that it does not lose by that.
    rivals = [nearness[session].cosine for session in list(covers)[:_MOST_CONTENDERS] if session in nearness]
    usual_cosine = fmean(rivals or [0.0])
    candidates = []
    for rank, (session, cover) in enumerate(covers.items()):
        near = nearness.get(session)
        cosine = near.cosine if near else usual_cosine
        candidates.append(Candidate(cover, max(cosine, 0.0), rank, near))
    wordless = [near for session, near in nearness.items() if session not in covers and near.cosine >= _LEAST_COSINE]
    for near in sorted(wordless, reverse=True)[:_MOST_BY_MEANING_ALONE]:
        candidates.append(Candidate(cover=0.0, cosine=near.cosine, rank_by_words=None, near=near))
    return candidates
