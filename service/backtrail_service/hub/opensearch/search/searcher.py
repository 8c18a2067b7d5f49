"""The methods of `Index` that search. `Index` says what they return."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace

from backtrail_service.hub.opensearch.reader import Reader
from backtrail_service.hub.opensearch.search import ranked, spelling
from backtrail_service.hub.opensearch.search.corpus import Corpus
from backtrail_service.hub.opensearch.search.exact import ExactSearch
from backtrail_service.index import Filter, OnProgress, Question
from backtrail_service.matching.snippets import Match
from backtrail_service.ranking.parts import RANKED_PARTS, TOOL_PARTS
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import Overlap, SearchPage
from backtrail_service.runtime.workers import WorkerPool


class Searcher:
    def __init__(self, reader: Reader, regex_workers: WorkerPool) -> None:
        self._reader = reader
        self._regex_workers = regex_workers

    async def search(
        self, where: Filter, question: Question, masker: Masker, on_progress: OnProgress | None = None
    ) -> AsyncIterator[SearchPage]:
        if question.ranked:
            pages = ranked.RankedSearch(await self._corpus(where), question, masker).pages()
        else:
            corpus = await self._corpus(where.for_search(question.echoes))
            pages = ExactSearch(corpus, question, masker, self._regex_workers).pages()
        async for page in pages:
            yield page

    async def overlaps(self, where: Filter, terms: Sequence[str], limit: int, on_progress: OnProgress) -> list[Overlap]:
        return await ranked.overlaps(await self._corpus(where), terms, limit)

    async def is_ranked_ready(self) -> bool:
        """A record's words are indexed along with it."""
        return True

    async def closest(self, where: Filter, question: Question, masker: Masker) -> list[Match]:
        parts = tuple(part for part in where.parts if part in RANKED_PARTS + TOOL_PARTS)
        if where.parts and not parts:
            return []
        search = ranked.RankedSearch(await self._corpus(replace(where, parts=parts)), question, masker)
        return [match async for page in search.pages() for match in page.matches]

    async def respell(self, where: Filter, words: Sequence[str]) -> dict[str, str]:
        return await spelling.respell(await self._corpus(where), words)

    async def _corpus(self, where: Filter) -> Corpus:
        return Corpus(self._reader, await self._reader.select(where))
