"""Following the store's changes.

A watcher holds nothing but its cursor. It reads a page when its caller has taken the last, so a stalled
one costs no memory and holds up nobody.
"""

import asyncio
import math
import re
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from backtrail_service.errors import InvalidArgumentError, NotFoundError, OutOfRangeError, PreconditionError
from backtrail_service.ingest.indexer import Indexer, OnProgress
from backtrail_service.matching.matchers import Pattern
from backtrail_service.query.narrowing import narrow_to_sessions
from backtrail_service.query.scope import Coverage, Scope, View, open_view
from backtrail_service.runtime.workers import WorkerPool
from backtrail_service.store.exact.search import searched
from backtrail_service.store.isolated import REGEX_DEADLINE_S, read_isolated
from backtrail_service.store.read import feed
from backtrail_service.store.read.events import Events, EventsRequest, check_horizon, find_events
from backtrail_service.store.read.feed import Span
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection
from backtrail_service.store.store import Store

_LOOK_AROUND_EVERY_S = 0.5
"""For roots that have appeared, and for changes in those that cannot be watched."""
_NARROWED_FOR_S = _COVERED_FOR_S = 5
_LAST_PAGE_S = 5
"""How long past its time-out a watch lets its regex run."""
_PAGE_CHANGES = 5000
_CURSOR = re.compile(r"([0-9a-f]{12})-(\d{1,18})")


def cursor_at(store_id: str, change: int) -> str:
    return f"{store_id}-{change}"


def _change_at(store: Store, cursor: str) -> int:
    found = _CURSOR.fullmatch(cursor.strip())
    if found is None:
        raise InvalidArgumentError(
            "that is no cursor; `backtrail now --json` and `tail --json` give them", "BAD_CURSOR"
        )
    if found[1] != store.id or int(found[2]) > store.change:
        raise OutOfRangeError(
            "the cursor is from another store, or from this one before it was rebuilt; start again without it",
            "CURSOR_EXPIRED",
        )
    return int(found[2])


@dataclass(frozen=True)
class Interest:
    pattern: Pattern | None = None
    echoes: bool = False
    turn_ends: bool = False
    seconds: float = math.inf


class Watch:
    """Call `begin`, then iterate. A page comes at least every half second, and may be empty."""

    view: View
    change: int

    def __init__(self, indexer: Indexer, scope: Scope, interest: Interest, regex_workers: WorkerPool) -> None:
        self._indexer = indexer
        self._store = indexer.store
        self._scope = replace(scope, sessions=(), project="", file="", tree=False)
        self._interest = interest
        self._regex_workers = regex_workers
        self._members = _Members(scope) if scope.narrows else None
        self._store_id = indexer.store.id
        self._covered_at, self._covered_change = time.monotonic(), -1
        self._deadline = time.monotonic() + interest.seconds

    async def begin(self, cursor: str, on_progress: OnProgress) -> None:
        since = _change_at(self._store, cursor) if cursor else None
        self.view = await open_view(self._indexer, replace(self._scope, fresh=True), on_progress, may_be_empty=True)
        self.change = self._store.change if since is None else since
        await self._store.read(check_horizon, self.view.selection, self.change)
        if self._members:
            await self._store.read(self._members.begin, self.view.selection, self._store.change)
        if self._interest.pattern and self._interest.pattern.regex:
            await self._page(Span(self.change, self.change))  # some faults show only when it is compiled

    def cursor(self, change: int | None = None) -> str:
        return cursor_at(self._store_id, self.change if change is None else change)

    async def news_of_coverage(self) -> Coverage | None:
        """The coverage, every few seconds while the store changes."""
        now = time.monotonic()
        if now < self._covered_at + _COVERED_FOR_S or self._covered_change == self.change:
            return None
        self._covered_at, self._covered_change = now, self.change
        return await self.view.full_coverage()

    async def __aiter__(self) -> AsyncIterator[Events]:
        look_at, sources, is_last = 0.0, self._store.sources, False
        while not is_last:
            if is_last := time.monotonic() >= self._deadline:
                await self._look_around(fresh=True)
            # The view must know every source that has changes up to here, so it is taken afterwards.
            through = self._store.change if is_last else max(self._store.announced, self.change)
            _change_at(self._store, self.cursor())  # a repair may have replaced the store
            if time.monotonic() >= look_at or sources is not self._store.sources:
                look_at, sources = time.monotonic() + _LOOK_AROUND_EVERY_S, self._store.sources
                await self._look_around(fresh=False)
            if self.change == through:
                yield Events([], through)
            while self.change < through:
                page = await self._page(Span(self.change, min(through, self.change + _PAGE_CHANGES)))
                self.change = page.through
                yield page
            with suppress(TimeoutError):
                async with asyncio.timeout(min(look_at, self._deadline) - time.monotonic()):
                    await self._store.changed_since(through)

    async def _look_around(self, fresh: bool) -> None:
        self._indexer.watcher.stay_alert()
        # A named path may be deleted and come back, and a config file is broken while it is being edited.
        with suppress(NotFoundError, PreconditionError):
            self.view = await open_view(self._indexer, replace(self._scope, fresh=fresh), may_be_empty=True)

    async def _page(self, span: Span) -> Events:
        interest, selection = self._interest, self.view.selection
        if self._members:
            selection = await self._store.read(self._members.select, selection, span)
        if interest.pattern:
            selection = searched(selection, interest.echoes)
        request = EventsRequest(selection, span, interest.pattern, interest.turn_ends, self.view.masker)
        if interest.pattern and interest.pattern.regex:
            seconds_left = max(self._deadline - time.monotonic(), 0) + _LAST_PAGE_S
            find = partial(find_events, request=request)
            return await read_isolated(self._regex_workers, self._store.path, find, min(seconds_left, REGEX_DEADLINE_S))
        return await self._store.read_shared(find_events, request)


class _Members:
    """The sessions that a scope selects, as they come into being."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._sessions: set[int] = set()
        self._judged: set[tuple[object, ...]] = set()
        self._judged_at = 0.0
        self._began = 0

    def begin(self, db: Connection, selection: Selection, change: int) -> None:
        self._began = change
        self._narrow(db, selection)

    def select(self, db: Connection, selection: Selection, span: Span) -> Selection:
        # An index beside the logs can name a session late, and any record can name a file.
        if time.monotonic() > self._judged_at + _NARROWED_FOR_S or self._scope.file:
            self._judged, self._judged_at = set(), time.monotonic()
        if not (touched := feed.touched_sessions(db, selection, span)) <= self._judged:
            self._judged |= touched
            self._narrow(db, selection)
        if span.after < self._began:
            # Of a session that was deleted before the call, only the name is left to judge by.
            names = self._scope.sessions if not self._scope.tree else ()
            deleted = feed.deleted_sessions(db, selection, span)
            self._sessions.update(n for n, name in deleted if not names or any(each in name for each in names))
        return replace(selection, sessions=tuple(self._sessions))

    def _narrow(self, db: Connection, selection: Selection) -> None:
        self._sessions.update(narrow_to_sessions(db, selection, self._scope).sessions or ())
