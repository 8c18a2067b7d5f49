"""Ranked search, and overlaps: the scoring of the local store, on a sample that the cluster proposes."""

import asyncio
from collections.abc import AsyncIterator, Sequence

import numpy as np

from backtrail_service.hub.opensearch.queries import all_of, column, equals
from backtrail_service.hub.opensearch.search.corpus import Corpus, batches
from backtrail_service.hub.opensearch.search.fields import CONVERSATION, RANKED_AS
from backtrail_service.hub.opensearch.search.sample import Sample, in_scope, take_sample, with_terms
from backtrail_service.index import Question
from backtrail_service.matching.identifiers import terms_with_identifiers
from backtrail_service.matching.snippets import Match
from backtrail_service.ranking.overlap import History
from backtrail_service.ranking.parts import check_rankable
from backtrail_service.ranking.relevance import Ranked, Ranking
from backtrail_service.ranking.snippets import ranked_match
from backtrail_service.records import StoredRecord
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import MeaningUse, Overlap, SearchPage, SearchTotals

_PAGE = 100


class RankedSearch:
    def __init__(self, corpus: Corpus, question: Question, masker: Masker) -> None:
        check_rankable(question.pattern, corpus.selection.where.parts)
        self._corpus = corpus
        self._question = question
        self._masker = masker
        self._terms, self._identifiers = terms_with_identifiers(question.pattern.query)

    async def pages(self) -> AsyncIterator[SearchPage]:
        """Yield the best sessions, each with its most telling record."""
        if not self._terms:
            yield SearchPage([], SearchTotals(matches=0, sessions=0, truncated=False, meaning=MeaningUse()))
            return
        limit = self._question.limit
        sample = await take_sample(self._corpus, in_scope(self._corpus), self._terms, limit)
        ranks = await asyncio.to_thread(self._rank, sample)
        best = {candidate: each for each in ranks[: limit or None] if (candidate := sample.candidates[each.record])}
        returned = 0
        for candidates in batches(best, _PAGE):
            records = await self._corpus.read(candidates)
            found = [(records[each.id], best[each]) for each in candidates if each.id in records]
            returned += len(found)
            yield SearchPage(await asyncio.to_thread(self._cut, found))
        total = returned
        if self._question.count:
            total = await self._count_sessions() if sample.is_partial else len(ranks)
        is_truncated = sample.is_partial or len(best) < len(ranks)
        yield SearchPage([], SearchTotals(matches=total, sessions=total, truncated=is_truncated, meaning=MeaningUse()))

    def _rank(self, sample: Sample) -> list[Ranked]:
        ranking = Ranking(sample.postings, np.ones(len(sample.candidates), np.bool_), self._identifiers)
        return [ranking[rank] for rank in range(len(ranking))]

    def _cut(self, found: list[tuple[StoredRecord, Ranked]]) -> list[Match]:
        context = self._question.context
        return [ranked_match(stored, best, self._terms, context, self._masker) for stored, best in found]

    async def _count_sessions(self) -> int:
        cluster = self._corpus.cluster
        query = with_terms(in_scope(self._corpus), self._terms, at_least=1)
        count = 0
        async for _ in cluster.buckets(cluster.records, query, {"session": column("session")}):
            count += 1
        return count


async def overlaps(corpus: Corpus, terms: Sequence[str], limit: int) -> list[Overlap]:
    """Return the overlap of each session's least likely window, the least likely first."""
    if not terms:
        return []
    scope = all_of(corpus.selection.of_records, equals(RANKED_AS, CONVERSATION))
    return await asyncio.to_thread(_overlaps_in, await take_sample(corpus, scope, terms, limit), limit)


def _overlaps_in(sample: Sample, limit: int) -> list[Overlap]:
    history = History(sample.postings, np.ones(len(sample.candidates), np.bool_))
    windows = history.best_windows(limit)
    best = [sample.candidates[history.best_record(window)] for window in windows]
    return [history.overlap(window, each.id) for window, each in zip(windows, best, strict=True) if each]
