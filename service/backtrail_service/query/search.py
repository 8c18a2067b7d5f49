"""Exact search: a substring or a regex, one match a message, newest first."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from backtrail_service.errors import DeadlineError, InvalidArgumentError
from backtrail_service.query.paging import Page, PageRequest, find_page, matcher_for
from backtrail_service.query.regex_worker import find_regex_page
from backtrail_service.query.scope import View
from backtrail_service.query.snippets import Match
from backtrail_service.records import INJECTING_ROLES, SEARCHED_PARTS, Part
from backtrail_service.store.blocks import LANES
from backtrail_service.store.selection import Selection
from backtrail_service.store.signatures import Candidates
from backtrail_service.workers import WorkerPool

REGEX_DEADLINE_S = 30.0
LONGEST_QUERY = 100_000
LONGEST_REGEX = 10_000

_FIRST_PAGE, _LARGEST_PAGE = 256, 16_384
_COUNTED_A_PAGE = 200_000


@dataclass(frozen=True)
class Question:
    query: str
    regex: bool = False
    limit: int = 50
    """0 for all."""
    context: int = 40
    count: bool = False
    echoes: bool = False
    seconds: float | None = None

    def __post_init__(self) -> None:
        longest = LONGEST_REGEX if self.regex else LONGEST_QUERY
        if len(self.query) > longest:
            raise InvalidArgumentError(f"the query has {len(self.query)} characters; the limit is {longest}")
        matcher_for(self.query, self.regex)


@dataclass
class Outcome:
    total: int = 0
    sessions: set[tuple[int, str]] = field(default_factory=set)
    truncated: bool = False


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
        self._need = matcher_for(question.query, question.regex).need
        self._seconds_left = question.seconds or REGEX_DEADLINE_S
        self.outcome = Outcome()

    async def __aiter__(self) -> AsyncIterator[list[Match]]:
        question, outcome = self._question, self.outcome
        request = PageRequest(
            question.query, question.regex, self._selection, question.context, self._view.scope.masked
        )
        returned, page_size = 0, _FIRST_PAGE
        while True:
            shown = min(page_size, question.limit - returned) if question.limit else page_size
            is_final = returned + shown == question.limit != 0
            # One hit past the limit tells whether the answer is truncated.
            counted = (_COUNTED_A_PAGE if question.count else 1) * is_final
            page = await self._page(replace(request, shown=shown, counted=counted))
            returned += len(page.matches)
            outcome.truncated |= len(page.positions) > len(page.matches)
            for _, name, session, _ in page.positions if question.count else page.positions[: len(page.matches)]:
                outcome.total += 1
                outcome.sessions.add((session, name))
            if page.matches:
                yield page.matches
            if page.is_last or (outcome.truncated and not question.count):
                return
            request = replace(request, after=page.positions[-1], patience_s=min(4 * request.patience_s, 2))
            page_size = min(4 * page_size, _LARGEST_PAGE)

    def _candidates(self) -> Candidates:
        lanes = {LANES[part] for part in self._selection.parts}
        return self._view.store.signatures.candidates(self._need, lanes)

    async def _page(self, request: PageRequest) -> Page:
        if request.regex:
            return await self._regex_page(request)
        cancelled = threading.Event()
        try:
            # A snapshot begins with its first statement, so the candidates are never newer than it.
            return await self._view.store.read(lambda db: find_page(db, request, self._candidates(), cancelled.is_set))
        finally:
            cancelled.set()

    async def _regex_page(self, request: PageRequest) -> Page:
        began, candidates = time.monotonic(), await asyncio.to_thread(self._candidates)
        pages = self._regex_workers.stream(
            find_regex_page, self._view.store.path, request, candidates, self._seconds_left
        )
        try:
            async with asyncio.timeout(self._seconds_left), aclosing(pages):
                (page,) = [page async for page in pages]
        except TimeoutError:
            hint = "narrow the scope, or rewrite it so that it backtracks less"
            raise DeadlineError(f"the regex was stopped at its deadline; {hint}", "REGEX_DEADLINE") from None
        self._seconds_left = max(self._seconds_left - (time.monotonic() - began), 0.001)
        return page
