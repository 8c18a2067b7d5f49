"""The sessions that a hook may tell of: those of the project at hand, other than the one that asks."""

import asyncio
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Self

from backtrail_service.index import OnProgress
from backtrail_service.query.fitting import fitting_sessions
from backtrail_service.query.now import session_statuses
from backtrail_service.recall.text import Item, fit_item, passage_mark, status_item
from backtrail_service.records import Session
from backtrail_service.sources.projects import checkout_of
from backtrail_service.sources.spellings import comparable
from backtrail_service.views import Scope, View, Views

_LATEST_SESSIONS = 5


class ProjectHistory:
    def __init__(self, views: Views, view: View, sessions: list[Session]) -> None:
        self._views = views
        self._view = view
        self._sessions = {session.id: session for session in sessions}

    @classmethod
    async def open(cls, views: Views, scope: Scope, asking: str, on_progress: OnProgress) -> Self:
        """`asking` is the agent's id for the session to leave out, with its sub-agents and what it was forked from."""
        only_folders: set[str] = set()
        if scope.caller.cwd and not scope.project:
            folder = await asyncio.to_thread(os.path.realpath, scope.caller.cwd)
            checkout = await asyncio.to_thread(checkout_of, Path(folder))
            if checkout is None:  # what lies below a plain folder, such as the home folder, is other projects
                only_folders = {comparable(folder), comparable(scope.caller.cwd)}
            scope = replace(scope, project=str(checkout.top) if checkout else scope.caller.cwd)
        view = await views.open(scope, on_progress, may_be_empty=True)
        # Not masked, which for thousands would take most of a hook's time. What is told of them is read again.
        stored = await view.index.sessions(view.filter)
        sessions = [each for each in stored if each.messages and view.sources[each.source].kind == "session"]
        sessions.sort(key=lambda session: -session.last_active)
        if only_folders:
            sessions = [each for each in sessions if set(map(comparable, (each.cwd, each.project.root))) & only_folders]
        return cls(views, view, _without_own(sessions, asking) if asking else sessions)

    async def latest(self) -> list[Item]:
        """Return a line on each of the last active sessions, first those that need a person."""
        await self._views.check_processes(self._view)
        led_by_people = [session for session in self._sessions.values() if session.relation != "subagent"]
        latest = led_by_people[:_LATEST_SESSIONS]
        view = self._only(latest)
        # Named sessions count however old they are.
        view = replace(view, scope=replace(view.scope, sessions=tuple(session.name for session in latest)))
        statuses = await session_statuses(view, round(time.time() * 1000), limit=0)
        return [status_item(status) for status in statuses]

    async def fitting(self, terms: list[str], shown: set[str], on_progress: OnProgress) -> list[Item]:
        """Return a line on each session that clearly fits a prompt's terms, without the passages that were shown."""
        items = []
        for fit in await fitting_sessions(self._only(list(self._sessions.values())), terms, on_progress):
            if new := [record for record in fit.passages if passage_mark(record.text) not in shown]:
                items.append(fit_item(self._sessions[fit.session], new))
        return items

    def _only(self, sessions: list[Session]) -> View:
        return replace(self._view, filter=self._view.filter.only(session.id for session in sessions))


def _without_own(sessions: list[Session], asking: str) -> list[Session]:
    own_names = {asking}
    for session in sessions:
        if asking in (session.name, session.native_id) and session.relation == "fork" and session.parent:
            own_names.add(session.parent)
    return [
        session
        for session in sessions
        if own_names.isdisjoint((session.name, session.native_id))
        and not (session.relation == "subagent" and session.parent == asking)
    ]
