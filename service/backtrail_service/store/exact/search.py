"""Exact search: a substring or a regex, one match a message, newest first."""

import threading
import time
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from backtrail_service.index import Question
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import SearchPage, SearchTotals
from backtrail_service.runtime.workers import WorkerPool
from backtrail_service.store.blocks import LANES
from backtrail_service.store.exact.crowding import Crowding
from backtrail_service.store.exact.paging import Page, PageRequest, find_page
from backtrail_service.store.exact.signatures import Candidates
from backtrail_service.store.isolated import REGEX_DEADLINE_S, read_isolated
from backtrail_service.store.selection import Selection
from backtrail_service.store.store import Store

_FIRST_PAGE = 256
_LARGEST_PAGE = 16_384
_LONGEST_PATIENCE_S = 2
_COUNTED_A_PAGE = 200_000


class Searchers(NamedTuple):
    """Where pages are searched, other than in the store's own threads."""

    for_regexes: WorkerPool
    for_crowds: WorkerPool
    crowding: Crowding


class ExactSearch:
    def __init__(
        self, store: Store, selection: Selection, question: Question, masker: Masker, searchers: Searchers
    ) -> None:
        self._store = store
        self._question = question
        self._searchers = searchers
        self._request = PageRequest(question.pattern, selection, question.context, masker)
        self._required = question.pattern.required
        self._seconds_left = question.seconds or REGEX_DEADLINE_S

    async def pages(self) -> AsyncIterator[SearchPage]:
        """Yield the matches in pages that grow, so that the first comes soon."""
        question = self._question
        request = self._request
        page_size = _FIRST_PAGE
        returned = 0
        total = 0
        sessions: set[int] = set()
        is_truncated = False
        while True:
            page = await self._page(self._sized(request, page_size, returned))
            returned += len(page.matches)
            if len(page.positions) > len(page.matches):
                is_truncated = True
            counted = page.positions if question.count else page.positions[: len(page.matches)]
            total += len(counted)
            sessions.update(position.session for position in counted)
            if page.is_last or (is_truncated and not question.count):
                yield SearchPage(page.matches, SearchTotals(total, len(sessions), is_truncated))
                return
            if page.matches:
                yield SearchPage(page.matches)
            patience_s = min(4 * request.patience_s, _LONGEST_PATIENCE_S)
            request = replace(request, after=page.positions[-1], patience_s=patience_s)
            page_size = min(4 * page_size, _LARGEST_PAGE)

    def _sized(self, request: PageRequest, page_size: int, returned: int) -> PageRequest:
        """Say how many matches the next page shows, and how many more it counts."""
        limit = self._question.limit
        if not limit or returned + page_size < limit:
            return replace(request, shown=page_size, counted=0)
        # One hit past the limit tells whether the answer is truncated.
        return replace(request, shown=limit - returned, counted=_COUNTED_A_PAGE if self._question.count else 1)

    def _candidates(self) -> Candidates:
        lanes = {LANES[part] for part in self._request.selection.parts}
        return self._store.signatures.candidates(self._required, lanes)

    async def _page(self, request: PageRequest) -> Page:
        if request.pattern.regex:
            return await self._regex_page(request)
        with self._searchers.crowding.page() as is_crowded:
            if is_crowded:
                return await self._page_in_worker(request, self._searchers.for_crowds, seconds=None)
            return await self._page_in_thread(request)

    async def _page_in_thread(self, request: PageRequest) -> Page:
        cancelled = threading.Event()
        try:
            # A snapshot begins with its first statement, so the candidates are never newer than it.
            return await self._store.read(lambda db: find_page(db, request, self._candidates(), cancelled.is_set))
        finally:
            cancelled.set()

    async def _regex_page(self, request: PageRequest) -> Page:
        began = time.monotonic()
        page = await self._page_in_worker(request, self._searchers.for_regexes, self._seconds_left)
        self._seconds_left = max(self._seconds_left - (time.monotonic() - began), 0.001)
        return page

    async def _page_in_worker(self, request: PageRequest, workers: WorkerPool, seconds: float | None) -> Page:
        candidates = await self._store.read(lambda _: self._candidates())
        find = partial(find_page, request=request, candidates=candidates)
        return await read_isolated(workers, self._store, find, seconds)
