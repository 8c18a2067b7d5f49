"""Ranked search: the sessions that best fit a question, each with its most telling message."""

import calendar
import os
import re
from collections.abc import AsyncIterator

from backtrail_service.errors import ServiceError
from backtrail_service.index import OnProgress, Question
from backtrail_service.matching.identifiers import terms_with_identifiers
from backtrail_service.matching.snippets import Match, cut_match
from backtrail_service.meaning.folder import Models, is_latin
from backtrail_service.meaning.inference import Floats
from backtrail_service.ranking.parts import check_rankable
from backtrail_service.ranking.relevance import Ranked, Ranking
from backtrail_service.ranking.snippets import ranked_match, telling_word
from backtrail_service.records import Time
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import MeaningUse, SearchPage, SearchTotals
from backtrail_service.store.ranked.documents import selected
from backtrail_service.store.ranked.fusion import Fusion
from backtrail_service.store.read import reading
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection
from backtrail_service.store.store import Store
from backtrail_service.store.vectors.file import Vectors
from backtrail_service.store.vectors.nearness import nearness

_PAGE = 100
_JUDGED_AROUND_WORD = 300
_JUDGED_OF_NEIGHBOUR = 300
"""In characters: what the reranker reads of the best record, and of each other one in its window."""


class RankedSearch:
    def __init__(self, store: Store, selection: Selection, question: Question, masker: Masker) -> None:
        check_rankable(question.pattern, selection.parts)
        self._store = store
        self._selection = selection
        self._question = question
        self._masker = masker
        self._terms, self._identifiers = terms_with_identifiers(question.pattern.query)

    async def pages(self, on_progress: OnProgress | None) -> AsyncIterator[SearchPage]:
        """Wait for the ranked index, then yield the matches."""

        async def report(share: float) -> None:
            if on_progress:
                size = os.path.getsize(self._store.path)
                await on_progress(round(share * size), size)

        await self._store.ranked.wait_until_current(report)
        ranking, meaning = await self._best_order()
        wanted = min(self._question.limit or len(ranking), len(ranking))
        returned = 0
        for start in range(0, wanted, _PAGE):
            matches = await self._store.read(self._cut, ranking, range(start, min(start + _PAGE, wanted)))
            returned += len(matches)
            yield SearchPage(matches)
        total = len(ranking) if self._question.count else returned
        totals = SearchTotals(matches=total, sessions=total, truncated=wanted < len(ranking), meaning=meaning)
        yield SearchPage([], totals)

    def best_by_words(self, db: Connection) -> list[Match]:
        """Return the first matches from the postings as they are now. It waits for nothing, and loads no model."""
        ranking = self._rank(db)
        return self._cut(db, ranking, range(min(self._question.limit, len(ranking))))

    @property
    def _is_one_word(self) -> bool:
        """Scripts without spaces count as several words."""
        question = self._question.pattern.query
        return len(question.split()) == 1 and is_latin(question)

    async def _best_order(self) -> tuple[Ranking | Fusion, MeaningUse]:
        """Rank with the caller's models. Without any, or if they fail, rank by words."""
        models = self._question.models
        problem = ""
        if models and models.present and self._terms:
            try:
                return await self._rank_with(models)
            except ServiceError as error:
                problem = str(error)
        return await self._store.read(self._rank), MeaningUse(problem=problem)

    async def _rank_with(self, models: Models) -> tuple[Fusion, MeaningUse]:
        question = self._question.pattern.query
        models.check()
        models.check_language(question)
        index = self._store.vectors
        (vector,) = await index.runner.embed(models, [question])
        snapshot = await index.snapshot(models)
        fusion = await self._store.read(self._fuse, snapshot.vectors, vector)
        # The reranker reads English questions. A lone word is better left to the words' order.
        if not self._is_one_word and is_latin(question) and (contenders := fusion.contenders()):
            passages = await self._store.read(lambda db: [self._passage(db, each) for each in contenders])
            fusion.take_verdict(await index.runner.judge(models, question, passages))
        return fusion, MeaningUse(used=True, vector_share=snapshot.share)

    def _fuse(self, db: Connection, vectors: Vectors, question: Floats) -> Fusion:
        postings = self._store.ranked.postings.look_up(db, self._terms)
        is_selected = selected(db, self._selection, postings.documents)
        messages = postings.documents[is_selected & ~postings.documents["is_tool"]]
        by_words = Ranking(postings, is_selected, self._identifiers)
        is_literal = self._is_one_word or bool(self._identifiers)
        return Fusion(by_words, nearness(vectors, messages, question), is_literal)

    def _passage(self, db: Connection, best: Ranked) -> str:
        """Return what the reranker reads of a session: the date and its window, masked as the indexes are."""
        masker = self._store.mask_patterns.masker()
        texts: list[str] = []
        for record in best.window or [best.record]:
            for stored in reading.by_row_id(db, self._selection, [record]):
                if not texts:
                    texts.append(_spelled_date(stored.record.time))
                if record == best.record:
                    span = telling_word(stored.text, best, self._terms, self._masker)
                    cut = cut_match(stored, span, _JUDGED_AROUND_WORD, masker, None)
                else:
                    cut = cut_match(stored, (0, 0), _JUDGED_OF_NEIGHBOUR, masker, None)
                texts.append(cut.record.text)
        return " ".join(texts)

    def _rank(self, db: Connection) -> Ranking:
        postings = self._store.ranked.postings.look_up(db, self._terms)
        return Ranking(postings, selected(db, self._selection, postings.documents), self._identifiers)

    def _cut(self, db: Connection, ranking: Ranking | Fusion, ranks: range) -> list[Match]:
        matches = []
        for rank in ranks:
            best = ranking[rank]
            for stored in reading.by_row_id(db, self._selection, [best.record]):
                matches.append(ranked_match(stored, best, self._terms, self._question.context, self._masker))
        return matches


def _spelled_date(time: Time) -> str:
    day = re.match(r"(\d{4})-(0[1-9]|1[0-2])-(\d\d)", time.written)
    return f"{int(day[3])} {calendar.month_name[int(day[2])]} {day[1]}." if day else ""
