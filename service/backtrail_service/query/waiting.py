"""Waiting until several sessions have all stopped working."""

import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from backtrail_service.errors import InvalidArgumentError, NotFoundError, PreconditionError
from backtrail_service.facts import State
from backtrail_service.index import Filter, OnProgress
from backtrail_service.query.narrowing import find_session
from backtrail_service.query.now import SessionStatus, session_statuses
from backtrail_service.records import Record
from backtrail_service.views import Scope, View, Views

_LOOK_EVERY_S = 0.5
_STOPPED = (State.ASKING, State.DONE, State.ERROR, State.INTERRUPTED)


class Awaited(NamedTuple):
    status: SessionStatus
    has_stopped: bool
    answer: Record | None
    """The last thing that the assistant said since the last prompt, whole."""


class Roll(NamedTuple):
    """Where the awaited sessions stand."""

    sessions: list[Awaited]
    missing: list[str]
    """The names that no session has yet."""
    cursor: str

    @property
    def all_stopped(self) -> bool:
        return not self.missing and all(each.has_stopped for each in self.sessions)


class Wait:
    """Call `begin`, then iterate. It yields None at least every half second, and at last the roll."""

    view: View

    def __init__(self, views: Views, scope: Scope, cursor: str, seconds: float) -> None:
        if not scope.sessions:
            raise InvalidArgumentError("name the sessions to wait for: add -s ID for each")
        self._views = views
        self._index = views.index
        self._scope = replace(scope, roles=(), parts=(), since=None, until=None, date="")
        self._after = cursor
        self._deadline = time.monotonic() + seconds

    async def begin(self, on_progress: OnProgress) -> None:
        if self._after:
            await self._index.wait_for_changes(self._after, seconds=0)  # refuses it before any log is read
        self.view = await self._views.open(replace(self._scope, fresh=True), on_progress, may_be_empty=True)

    async def __aiter__(self) -> AsyncIterator[Roll | None]:
        while (seconds_left := self._deadline - time.monotonic()) > 0:
            await self._views.check_processes(self.view)
            cursor = await self._index.cursor()
            if await self._may_have_stopped():
                roll = await self._roll()
                if roll.all_stopped:
                    yield roll
                    return
            yield None
            await self._index.wait_for_changes(cursor, min(seconds_left, _LOOK_EVERY_S))
            await self._reopen(fresh=False)
        await self._reopen(fresh=True)
        await self._views.check_processes(self.view)
        yield await self._roll()

    async def _reopen(self, fresh: bool) -> None:
        self._views.note_watcher()
        # A named path may be deleted and come back, and a config file is broken while it is being edited.
        with suppress(NotFoundError, PreconditionError):
            self.view = await self._views.open(replace(self._scope, fresh=fresh), may_be_empty=True)

    async def _may_have_stopped(self) -> bool:
        """A quick test, since most changes come while a session works."""
        standings = await self._index.standings(self.view.filter.sessions or ())
        return all(standing.state is not State.WORKING for standing in standings.values())

    async def _roll(self) -> Roll:
        view = self.view
        cursor = await self._index.cursor()
        statuses = await session_statuses(view, round(time.time() * 1000), limit=0, after=self._after)
        # What a live log has lost is an archived session of the same name.
        live = {each.session.name for each in statuses if not each.session.archived}
        statuses = [each for each in statuses if not (each.session.archived and each.session.name in live)]

        by_id = {each.session.id: each for each in statuses}
        in_order: dict[int, SessionStatus] = {}
        missing = []
        for name in self._scope.sessions:
            named = [each.id for each in await find_session(self._index, view.filter, name) if each.id in by_id]
            in_order |= {session: by_id[session] for session in named}
            if not named:
                missing.append(name)
        in_order |= by_id

        answer_ids = [each.final_answer for each in statuses if each.final_answer]
        answers = await self._index.fetch(Filter(view.filter.sources, inherited=True), answer_ids, view.masker)
        sessions = [
            Awaited(each, self._has_stopped(each), answers.get(each.final_answer) if each.final_answer else None)
            for each in in_order.values()
        ]
        return Roll(sessions, missing, cursor)

    def _has_stopped(self, status: SessionStatus) -> bool:
        if status.session.archived:
            return True
        return status.standing.state in _STOPPED and (status.standing.is_new or not self._after)
