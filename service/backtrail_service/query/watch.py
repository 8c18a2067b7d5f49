"""Following an index's changes.

A watcher holds nothing but its cursor. It reads a page when its caller has taken the last, so a stalled
one costs no memory and holds up nobody.
"""

import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace

from backtrail_service.errors import NotFoundError, PreconditionError
from backtrail_service.index import Filter, Index, Interest, OnProgress
from backtrail_service.query.narrowing import narrow_to_sessions
from backtrail_service.results import Changes, CursorRange, Selectable
from backtrail_service.views import Coverage, Scope, View, Views

_REOPEN_EVERY_S = 0.5
"""For roots that have appeared, and for changes in those that cannot be watched."""
_NARROW_EVERY_S = 5
_COVERAGE_EVERY_S = 5
_LAST_PAGE_S = 5
"""How long past its time-out a watch lets its regex run."""


class Watch:
    """Call `begin`, then iterate. A page comes at least every half second, and may be empty."""

    view: View
    cursor: str
    """After the last page that was given."""

    def __init__(self, views: Views, scope: Scope, interest: Interest) -> None:
        self._views = views
        self._index = views.index
        self._scope = replace(scope, sessions=(), project="", file="", tree=False)
        self._interest = interest
        self._members = _Members(views.index, scope) if scope.narrows else None
        self._deadline = time.monotonic() + interest.seconds
        self._reopen_at = 0.0
        self._sources_revision = views.sources_revision
        self._covered_at = time.monotonic()
        self._covered_cursor = ""

    async def begin(self, cursor: str, on_progress: OnProgress) -> None:
        """Start after a cursor, or from now. A bad cursor or regex is refused here."""
        if cursor:
            await self._index.wait_for_changes(cursor, seconds=0)  # refuses it before any log is read
        self.view = await self._views.open(replace(self._scope, fresh=True), on_progress, may_be_empty=True)
        await self._check_processes()
        now = await self._index.cursor()
        self.cursor = cursor.strip() or now
        await self._page(self.view.filter, through=self.cursor)
        if self._members:
            await self._members.begin(self.view.filter, missed=CursorRange(self.cursor, now))

    async def news_of_coverage(self) -> Coverage | None:
        """Return the coverage, every few seconds while the index changes."""
        now = time.monotonic()
        if now < self._covered_at + _COVERAGE_EVERY_S or self._covered_cursor == self.cursor:
            return None
        self._covered_at = now
        self._covered_cursor = self.cursor
        return await self.view.full_coverage()

    async def __aiter__(self) -> AsyncIterator[Changes]:
        while time.monotonic() < self._deadline:
            patience_s = min(self._reopen_at, self._deadline) - time.monotonic()
            through = await self._index.wait_for_changes(self.cursor, patience_s)
            async for page in self._pages(through):
                yield page
        await self._reopen(fresh=True)
        async for page in self._pages(await self._index.cursor()):
            yield page

    async def _pages(self, through: str) -> AsyncIterator[Changes]:
        # The view must know every source that has changes up to here.
        if time.monotonic() >= self._reopen_at or self._sources_revision != self._views.sources_revision:
            await self._reopen(fresh=False)
        if self.cursor == through:
            yield Changes([], through)
            return
        where = self.view.filter
        if self._members:
            where = await self._members.select(where, CursorRange(self.cursor, through))
        while self.cursor != through:
            page = await self._page(where, through)
            self.cursor = page.cursor
            yield page

    async def _reopen(self, fresh: bool) -> None:
        self._reopen_at = time.monotonic() + _REOPEN_EVERY_S
        self._sources_revision = self._views.sources_revision
        self._views.note_watcher()
        # A named path may be deleted and come back, and a config file is broken while it is being edited.
        with suppress(NotFoundError, PreconditionError):
            self.view = await self._views.open(replace(self._scope, fresh=fresh), may_be_empty=True)
            await self._check_processes()

    async def _check_processes(self) -> None:
        if self._interest.states:
            await self._views.check_processes(self.view)

    async def _page(self, where: Filter, through: str) -> Changes:
        seconds_left = max(self._deadline - time.monotonic(), 0) + _LAST_PAGE_S
        interest = replace(self._interest, seconds=seconds_left)
        return await self._index.changes(where, CursorRange(self.cursor, through), interest, self.view.masker)


class _Members:
    """The sessions that a scope selects, as they come into being."""

    def __init__(self, index: Index, scope: Scope) -> None:
        self._index = index
        self._scope = scope
        self._sessions: set[int] = set()
        self._judged: set[Selectable] = set()
        self._judged_at = 0.0

    async def begin(self, where: Filter, missed: CursorRange) -> None:
        """Take the sessions that are selected now, and those that were deleted since the caller's cursor."""
        await self._narrow(where)
        # Of a deleted session, only the name is left to judge by.
        names = () if self._scope.tree else self._scope.sessions
        for session, name in (await self._index.deleted_sessions(where, missed)).items():
            if not names or any(each in name for each in names):
                self._sessions.add(session)

    async def select(self, where: Filter, span: CursorRange) -> Filter:
        """Return the filter for the selected sessions, among them those that joined in this range."""
        # An index beside the logs can name a session late, and any record can name a file.
        if time.monotonic() > self._judged_at + _NARROW_EVERY_S or self._scope.file:
            self._judged = set()
            self._judged_at = time.monotonic()
        touched = await self._index.touched_sessions(where, span)
        if not touched <= self._judged:
            self._judged |= touched
            await self._narrow(where)
        return where.only(self._sessions)

    async def _narrow(self, where: Filter) -> None:
        narrowed = await narrow_to_sessions(self._index, where, self._scope)
        self._sessions.update(narrowed.sessions or ())
