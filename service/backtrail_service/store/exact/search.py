"""Exact search: a substring or a regex, one match a message, newest first."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from functools import partial

from backtrail_service.matching.matchers import Pattern
from backtrail_service.matching.snippets import Match
from backtrail_service.query.scope import View
from backtrail_service.records import INJECTING_ROLES, SEARCHED_PARTS, Part
from backtrail_service.runtime.workers import WorkerPool
from backtrail_service.store.blocks import LANES
from backtrail_service.store.exact.paging import Page, PageRequest, find_page
from backtrail_service.store.exact.signatures import Candidates
from backtrail_service.store.isolated import REGEX_DEADLINE_S, read_isolated
from backtrail_service.store.selection import Selection

_FIRST_PAGE, _LARGEST_PAGE = 256, 16_384
_COUNTED_A_PAGE = 200_000


@dataclass(frozen=True)
class Question:
    pattern: Pattern
    limit: int = 50
    """0 for all."""
    context: int = 40
    count: bool = False
    echoes: bool = False
    seconds: float | None = None


@dataclass
class Outcome:
    total: int = 0
    sessions: int = 0
    truncated: bool = False
    is_final: bool = False
    """Set before the last page is given, so that both can leave in one message."""


def searched(selection: Selection, echoes: bool) -> Selection:
    """What a search covers of a selection that may not have chosen parts."""
    injected = (Part.INJECTED,) if set(selection.roles) & set(INJECTING_ROLES) else ()
    return replace(selection, parts=selection.parts or (*SEARCHED_PARTS, *injected), echoes=echoes)


class Search:
    """Iterate for the matches, a page at a time; `outcome` is complete afterwards."""

    def __init__(self, view: View, question: Question, regex_workers: WorkerPool) -> None:
        self._view = view
        self._question = question
        self._regex_workers = regex_workers
        self._selection = searched(view.selection, question.echoes)
        self._need = question.pattern.need
        self._seconds_left = question.seconds or REGEX_DEADLINE_S
        self.outcome = Outcome()

    async def __aiter__(self) -> AsyncIterator[list[Match]]:
        question, outcome = self._question, self.outcome
        request = PageRequest(question.pattern, self._selection, question.context, self._view.masker)
        returned, page_size, sessions = 0, _FIRST_PAGE, set()
        while True:
            shown = min(page_size, question.limit - returned) if question.limit else page_size
            reaches_limit = returned + shown == question.limit != 0
            # One hit past the limit tells whether the answer is truncated.
            counted = (_COUNTED_A_PAGE if question.count else 1) * reaches_limit
            page = await self._page(replace(request, shown=shown, counted=counted))
            returned += len(page.matches)
            outcome.truncated |= len(page.positions) > len(page.matches)
            for _, _, session, _ in page.positions if question.count else page.positions[: len(page.matches)]:
                outcome.total += 1
                sessions.add(session)
            outcome.sessions = len(sessions)
            outcome.is_final = page.is_last or (outcome.truncated and not question.count)
            if page.matches:
                yield page.matches
            if outcome.is_final:
                return
            request = replace(request, after=page.positions[-1], patience_s=min(4 * request.patience_s, 2))
            page_size = min(4 * page_size, _LARGEST_PAGE)

    def _candidates(self) -> Candidates:
        lanes = {LANES[part] for part in self._selection.parts}
        return self._view.store.signatures.candidates(self._need, lanes)

    async def _page(self, request: PageRequest) -> Page:
        if request.pattern.regex:
            return await self._regex_page(request)
        cancelled = threading.Event()
        try:
            # A snapshot begins with its first statement, so the candidates are never newer than it.
            return await self._view.store.read(lambda db: find_page(db, request, self._candidates(), cancelled.is_set))
        finally:
            cancelled.set()

    async def _regex_page(self, request: PageRequest) -> Page:
        began, candidates = time.monotonic(), await asyncio.to_thread(self._candidates)
        find = partial(find_page, request=request, candidates=candidates)
        page = await read_isolated(self._regex_workers, self._view.store.path, find, self._seconds_left)
        self._seconds_left = max(self._seconds_left - (time.monotonic() - began), 0.001)
        return page
