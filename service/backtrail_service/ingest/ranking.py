"""Bringing the ranked index up to date with the store."""

import asyncio
import calendar
import json
from collections.abc import AsyncIterator
from functools import lru_cache

from backtrail_service.redaction.masking import Masker
from backtrail_service.store.feed import Span
from backtrail_service.store.ranked import Bookmark, conversation
from backtrail_service.store.schema import Connection
from backtrail_service.store.store import Store
from backtrail_service.terms import indexed_text

# Raise it when terms or masking change, and the index is built again.
_VERSION = 1
_CHANGES_A_STEP = 8000


async def catch_up(store: Store, masker: Masker) -> AsyncIterator[float]:
    """Yields the share that is done before each step. Secrets are masked first, so no query can match one."""
    edition, goal = json.dumps([_VERSION, store.id, masker.settings]), store.change
    while (bookmark := await asyncio.to_thread(lambda: store.ranked.bookmark(edition, store.change))).through < goal:
        yield bookmark.through / goal
        await store.read(_step, store, masker, bookmark, min(bookmark.through + _CHANGES_A_STEP, goal))


def _step(db: Connection, store: Store, masker: Masker, bookmark: Bookmark, through: int) -> None:
    said = conversation(db, Span(bookmark.through, through))
    texts = [
        f"{indexed_text(masker.mask_bytes(each.text).decode(errors='replace'))} {_date_words(each.time[:10])}"
        for each in said
    ]
    store.ranked.add(bookmark, through, said, texts)


@lru_cache(64)
def _date_words(day: str) -> str:
    """People remember when they spoke of a thing: "the login loop in March"."""
    year, month, number = (*day.split("-"), "", "")[:3]
    return f"{calendar.month_name[int(month)]} {year} {number.lstrip('0')}" if month.isdigit() else ""
