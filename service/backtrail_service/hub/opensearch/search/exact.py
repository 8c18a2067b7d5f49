"""Exact search: a substring or a regex, one match a message, newest first."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

from backtrail_service.hub.opensearch.queries import all_of
from backtrail_service.hub.opensearch.search.corpus import Corpus, batches
from backtrail_service.hub.opensearch.search.matching import Batch, Found, Message, find, find_in_worker
from backtrail_service.hub.opensearch.search.order import ordered_pages
from backtrail_service.hub.opensearch.search.required import may_hold
from backtrail_service.index import Question
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import SearchPage, SearchTotals
from backtrail_service.runtime.deadlines import regex_stopped
from backtrail_service.runtime.workers import WorkerPool
from backtrail_service.store.isolated import REGEX_DEADLINE_S

_SMALLEST_BATCH = 16
_LARGEST_BATCH = 2000


class ExactSearch:
    def __init__(self, corpus: Corpus, question: Question, masker: Masker, regex_workers: WorkerPool) -> None:
        self._corpus = corpus
        self._question = question
        self._masker = masker
        self._regex_workers = regex_workers
        self._returned = 0
        self._seconds_left = question.seconds or REGEX_DEADLINE_S

    async def pages(self) -> AsyncIterator[SearchPage]:
        """Yield the matches as they are found. One hit past the limit tells that the answer is truncated."""
        total = 0
        sessions: set[int] = set()
        is_truncated = False
        async with aclosing(self._findings()) as findings:
            while (found := await self._next(findings)) is not None:
                self._returned += len(found.matches)
                if len(found.messages) > len(found.matches):
                    is_truncated = True
                counted = found.messages if self._question.count else found.messages[: len(found.matches)]
                total += len(counted)
                sessions.update(message.session for message in counted)
                if found.matches:
                    yield SearchPage(found.matches)
                if is_truncated and not self._question.count:
                    break
        yield SearchPage([], SearchTotals(total, len(sessions), is_truncated))

    async def _next(self, findings: AsyncIterator[Found]) -> Found | None:
        """Take the next step. A regex's time runs only meanwhile, and not while the caller reads."""
        if not self._question.pattern.regex:
            return await anext(findings, None)
        began = time.monotonic()
        try:
            async with asyncio.timeout(self._seconds_left):
                found = await anext(findings, None)
        except TimeoutError:
            raise regex_stopped() from None
        self._seconds_left = max(self._seconds_left - (time.monotonic() - began), 0.001)
        return found

    async def _findings(self) -> AsyncGenerator[Found, None]:
        """Yield what each batch of candidates holds."""
        question = self._question
        query = all_of(self._corpus.selection.of_records, may_hold(question.pattern.required))
        # A first batch has little more than the limit, since most candidates do match.
        most = min(question.limit + _SMALLEST_BATCH, _LARGEST_BATCH)
        last: Message | None = None
        async with aclosing(ordered_pages(self._corpus, query)) as pages:
            async for page in pages:
                for candidates in batches(page, most):
                    batch = Batch(
                        records=await self._corpus.read(candidates),
                        pattern=question.pattern,
                        masker=self._masker,
                        context=question.context,
                        shown=question.limit - self._returned if question.limit else None,
                        last=last,
                    )
                    found = await self._find(batch)
                    if found.messages:
                        last = found.messages[-1]
                    yield found
                most = _LARGEST_BATCH

    async def _find(self, batch: Batch) -> Found:
        if not batch.pattern.regex:
            return await asyncio.to_thread(find, batch)
        async with aclosing(self._regex_workers.stream(find_in_worker, batch, self._seconds_left)) as results:
            (found,) = [each async for each in results]
        return found
