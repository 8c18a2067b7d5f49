"""Bringing the ranked index up to date with the store."""

import asyncio
import calendar
import json
import time
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import NamedTuple

from backtrail_service.matching.terms import indexed_text
from backtrail_service.redaction.masking import Masker, masker
from backtrail_service.sources.config import Config
from backtrail_service.store.ranked.postings import Bookmark, conversation
from backtrail_service.store.read.feed import Span
from backtrail_service.store.schema import Connection
from backtrail_service.store.store import Store

# Raise it when terms or masking change, and the index is built again.
_VERSION = 2
_CHANGES_A_STEP = 8000
_PROGRESS_EVERY_S = 0.2
_CONFIG_KEPT_S = 3600


class _ConfigInUse(NamedTuple):
    mask_patterns: tuple[str, ...]
    used_at: float


class RankedIndexBuilder:
    """Builds the ranked index in one task, which calls wait for.

    Secrets are masked first, so no query can match one. All callers share the index, so it is masked with the
    patterns of every config file in use, and is begun again when those change.
    """

    def __init__(self, store: Store, should_give_way: Callable[[], bool]) -> None:
        """`should_give_way` ends a build that no call waits for."""
        self._store = store
        self._should_give_way = should_give_way
        self._configs: dict[str, _ConfigInUse] = {}
        self._task: asyncio.Task[None] | None = None
        self._goal = 0
        self._share_done = 0.0
        self._waiting_calls = 0

    def note_config(self, config: Config) -> None:
        """Take the file's patterns in place of those that it had."""
        self._configs[config.path] = _ConfigInUse(config.mask_patterns, time.monotonic())

    async def wait_until_current(self, on_progress: Callable[[float], Awaitable[None]]) -> None:
        """Wait until the index has all that the store has now. `on_progress` takes the share that is done."""
        self._waiting_calls += 1
        try:
            task = self._start()
            await asyncio.wait([task], timeout=_PROGRESS_EVERY_S)
            while not task.done():
                await on_progress(self._share_done)
                await asyncio.wait([task], timeout=_PROGRESS_EVERY_S)
            task.result()
        finally:
            self._waiting_calls -= 1

    async def build_in_background(self) -> None:
        oldest = time.monotonic() - _CONFIG_KEPT_S
        if not self._waiting_calls:
            self._configs = {path: config for path, config in self._configs.items() if config.used_at > oldest}
        await asyncio.shield(self._start())

    def close(self) -> None:
        if self._task:
            self._task.cancel()

    def _start(self) -> asyncio.Task[None]:
        self._goal = self._store.change
        if self._task is None or self._task.done():
            self._share_done = 0.0
            self._task = asyncio.create_task(self._build())
        return self._task

    def _mask_patterns(self) -> tuple[str, ...]:
        return tuple(sorted({pattern for config in self._configs.values() for pattern in config.mask_patterns}))

    async def _build(self) -> None:
        store = self._store
        while self._waiting_calls or not self._should_give_way():
            patterns = self._mask_patterns()
            masking = masker(True, patterns)
            bookmark = await store.read(_bookmark, store, masking)
            goal = min(self._goal, store.change)  # a repair may have replaced the store
            if patterns != self._mask_patterns():
                continue
            if bookmark.through >= goal:
                return
            self._share_done = bookmark.through / goal
            await store.read(_step, store, masking, bookmark, min(bookmark.through + _CHANGES_A_STEP, goal))


def _bookmark(_: Connection, store: Store, masking: Masker) -> Bookmark:
    """Run as a read, so that the searches which the last build let go are ahead of it in the queue."""
    edition = json.dumps([_VERSION, store.id, masking.settings])
    return store.ranked.bookmark(edition, store.change)


def _step(db: Connection, store: Store, masking: Masker, bookmark: Bookmark, through: int) -> None:
    said = conversation(db, Span(bookmark.through, through))
    texts = [
        f"{indexed_text(masking.mask_bytes(each.text).decode(errors='replace'))} {_date_words(each.time[:10])}"
        for each in said
    ]
    store.ranked.add(bookmark, through, said, texts)


@lru_cache(64)
def _date_words(day: str) -> str:
    """People remember when they spoke of a thing: "the login loop in March"."""
    year, month, number = (*day.split("-"), "", "")[:3]
    return f"{calendar.month_name[int(month)]} {year} {number.lstrip('0')}" if month.isdigit() else ""
