"""Deciding what a session is told at its start, and on a prompt."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from backtrail.fencing import HOOK_TEXT
from backtrail_service.errors import InvalidArgumentError
from backtrail_service.matching.subjects import subject_terms
from backtrail_service.memory.db import rows
from backtrail_service.memory.db.store import MemoryStore
from backtrail_service.memory.following import open_access
from backtrail_service.recall.history import ProjectHistory
from backtrail_service.recall.shown import Shown
from backtrail_service.recall.text import Item, compose, memory_item
from backtrail_service.sources.caller import Caller
from backtrail_service.views import Scope, Views

_ROOM_AT_START = 6000
"""In bytes. Agents pass 9,000 characters whole."""
_ROOM_ON_PROMPT = 1500
_MOST_FITS = 3
_LONGEST_PROMPT = 100_000
_LARGEST_BACKLOG = 4 << 20
"""In bytes. Indexing more than this is not waited for."""
_TIME_TO_ANSWER_S = 0.06


@dataclass(frozen=True)
class Occasion:
    scope: Scope
    session: str
    prompt: str | None
    """None at a session's start."""
    missed_start: bool = False
    seconds: float | None = None
    """How long the caller waits."""

    @property
    def wants_overview(self) -> bool:
        return self.prompt is None or self.missed_start


class Recalled(NamedTuple):
    text: str
    items: list[Item]
    incomplete: bool


class _Sessions(NamedTuple):
    fitting: list[Item]
    latest: list[Item]


class RecallService:
    def __init__(self, views: Views, memories: MemoryStore, data_folder: Path) -> None:
        self._views = views
        self._memories = memories
        self._shown = Shown(data_folder)
        self._noting = asyncio.Lock()

    async def recall(self, occasion: Occasion) -> Recalled:
        """Return the text, and note it as shown. If the logs cannot be had in time, it has only memories."""
        if len(occasion.prompt or "") > _LONGEST_PROMPT:
            raise InvalidArgumentError(f"a prompt may have at most {_LONGEST_PROMPT:,} characters")
        deadline = None
        if occasion.seconds is not None:
            deadline = asyncio.get_running_loop().time() + occasion.seconds - _TIME_TO_ANSWER_S
        pinned = await self._pinned(occasion.scope.caller) if occasion.wants_overview else []
        incomplete = False
        try:
            async with asyncio.timeout_at(deadline):
                sessions = await self._sessions(occasion)
        except TimeoutError:
            sessions = _Sessions(fitting=[], latest=[])
            incomplete = True

        async with self._noting:
            shown = await self._shown_to(occasion)
            text, items = _compose(occasion, pinned, sessions, shown)
            if occasion.session and items:
                marks = [mark for item in items for mark in item.marks]
                await asyncio.to_thread(self._shown.add, occasion.session, marks)
        return Recalled(text, items, incomplete)

    async def _pinned(self, caller: Caller) -> list[Item]:
        access = await asyncio.to_thread(open_access, self._memories, caller)
        memories = await self._memories.read(rows.newest, access.visible, True)
        return [memory_item(access.shown(memory), access.is_stale(memory)) for memory in memories]

    async def _sessions(self, occasion: Occasion) -> _Sessions:
        terms = subject_terms(HOOK_TEXT.sub("", occasion.prompt or ""))
        if not terms and not occasion.wants_overview:
            return _Sessions(fitting=[], latest=[])
        history = await ProjectHistory.open(self._views, occasion.scope, occasion.session, _refuse_backlog)
        latest = await history.latest() if occasion.wants_overview else []
        fitting = await history.fitting(terms, await self._shown_to(occasion), _refuse_backlog) if terms else []
        return _Sessions(fitting, latest)

    async def _shown_to(self, occasion: Occasion) -> set[str]:
        """Return what not to repeat. A start repeats all, since agents start again after losing their context."""
        if occasion.prompt is None or not occasion.session:
            return set()
        return await asyncio.to_thread(self._shown.to, occasion.session)


def _compose(occasion: Occasion, pinned: list[Item], sessions: _Sessions, shown: set[str]) -> tuple[str, list[Item]]:
    def unseen(items: list[Item]) -> list[Item]:
        return [item for item in items if item.marks[0] not in shown]

    fitting = unseen(sessions.fitting)[:_MOST_FITS]
    told_of = {item.session for item in fitting}
    ordered = fitting + [item for item in unseen(sessions.latest) if item.session not in told_of]
    # One session comes before the memories, so that many of those cannot crowd out all else.
    items = [*ordered[:1], *unseen(pinned), *ordered[1:]]
    return compose(items, _ROOM_AT_START if occasion.prompt is None else _ROOM_ON_PROMPT)


async def _refuse_backlog(done_bytes: int, total_bytes: int) -> None:
    """Stop waiting for a long indexing, which goes on by itself."""
    if total_bytes - done_bytes > _LARGEST_BACKLOG:
        raise TimeoutError
