"""The ranked index: postings that one task keeps up to date with the store."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from pathlib import Path

from backtrail_service.ranking.texts import call_words, conversation_words, failure_words
from backtrail_service.records import Part
from backtrail_service.redaction.masking import Masker
from backtrail_service.runtime.own_files import database_files
from backtrail_service.store import call_facts
from backtrail_service.store.derived import Commit, Origin
from backtrail_service.store.ranked.documents import (
    IS_INDEXED,
    RankedDocument,
    ToolDocument,
    conversation,
    tool_documents,
)
from backtrail_service.store.ranked.postings import Bookmark, Entry, PostingsFile
from backtrail_service.store.read.feed import ChangeRange
from backtrail_service.store.schema import Connection

# Raise it when terms, masking or the file's format change, and the index is built again.
_VERSION = 4
_CHANGES_A_STEP = 8000
_PROGRESS_EVERY_S = 0.2
_FEW_CHANGES = 1000
_FEW_BYTES = 256 << 10
"""So much is indexed in some milliseconds."""


class RankedIndex:
    """A derived index that is built in one task, which calls wait for.

    Secrets are masked first, so no query can match one. It is begun again when the mask patterns change.
    """

    def __init__(self, store: Origin, folder: Path) -> None:
        self.postings = PostingsFile(folder / "ranked.db")
        self._store = store
        self._should_give_way: Callable[[], bool] = lambda: False
        self._task: asyncio.Task[None] | None = None
        self._goal = 0
        self._reached = 0
        self._share_done = 0.0
        self._waiting_calls = 0

    @property
    def paths(self) -> list[Path]:
        return database_files(self.postings.path)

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

    async def is_ready(self) -> bool:
        """Tell whether it lacks only the latest changes. A handful is indexed at once; no more is waited for."""
        store = self._store
        is_building = self._task is not None and not self._task.done()
        if is_building and self._goal - self._reached > _FEW_CHANGES:
            return False  # even a look at the file would wait for a step
        reached = await asyncio.to_thread(self.postings.reached, self._edition(store.mask_patterns.masker()))
        behind = store.change - reached
        if behind <= _FEW_CHANGES and await store.read(_bytes_after, reached) <= _FEW_BYTES:
            await self.wait_until_current(_ignore_progress)
            return True
        self._start()  # for the search that comes next
        return behind <= min(_CHANGES_A_STEP, reached)

    async def catch_up(self, should_give_way: Callable[[], bool]) -> None:
        self._should_give_way = should_give_way
        if not self._waiting_calls:
            self._store.mask_patterns.forget_unused()
        await asyncio.shield(self._start())

    def note_commit(self, commit: Commit) -> None:
        if commit.regroups_records:
            self.postings.check_anew()
        if commit.reclassified_records:
            self.postings.revisit(commit.reclassified_records)

    def erase(self) -> None:
        self.discard()  # postings cannot be deleted one by one

    def discard(self) -> None:
        self.postings.discard()

    def tidy(self) -> None:
        self.postings.tidy()

    def close(self) -> None:
        if self._task:
            self._task.cancel()
        self.postings.close()

    def _start(self) -> asyncio.Task[None]:
        self._goal = self._store.change
        if self._task is None or self._task.done():
            self._share_done = 0.0
            self._task = asyncio.create_task(self._build())
        return self._task

    async def _build(self) -> None:
        store = self._store
        while self._waiting_calls or not self._should_give_way():
            masker = store.mask_patterns.masker()
            # Run as a read, so that the searches which the last build let go are ahead of it in the queue.
            bookmark = await store.read(self._bookmark, masker)
            goal = min(self._goal, store.change)  # a repair may have replaced the store
            if masker.settings != store.mask_patterns.masker().settings:
                continue
            self._reached = bookmark.through
            if bookmark.through >= goal and not bookmark.revisits:
                return
            goal = max(goal, bookmark.through)
            self._share_done = bookmark.through / max(goal, 1)
            await store.read(self._step, masker, bookmark, min(bookmark.through + _CHANGES_A_STEP, goal))

    def _bookmark(self, _: Connection, masker: Masker) -> Bookmark:
        return self.postings.bookmark(self._edition(masker), self._store.change)

    def _edition(self, masker: Masker) -> str:
        return json.dumps([_VERSION, self._store.id, masker.settings])

    def _step(self, db: Connection, masker: Masker, bookmark: Bookmark, through: int) -> None:
        changes = ChangeRange(bookmark.through, through)
        passed = [record for record in bookmark.revisits.values() if record <= bookmark.through]
        entries = [_conversation_entry(document, masker) for document in conversation(db, changes)]
        entries += (_tool_entry(document, masker) for document in tool_documents(db, changes, also=passed))
        self.postings.add(bookmark, through, entries)


def _bytes_after(db: Connection, change: int) -> float:
    query = f"SELECT total(size) FROM records r WHERE r.id > ? AND {IS_INDEXED}"
    return float(db.execute(query, (change,)).fetchone()[0])


async def _ignore_progress(share: float) -> None:
    pass


def _conversation_entry(document: RankedDocument, masker: Masker) -> Entry:
    text = masker.mask_bytes(document.text).decode(errors="replace")
    words = conversation_words(text, document.time)
    return Entry(document.record, document.session, len(document.text), is_tool=False, words=words)


def _tool_entry(document: ToolDocument, masker: Masker) -> Entry:
    if document.part is Part.TOOL_CALL:
        command = call_facts.decode(document.facts, document.text.decode()).command if document.text else ""
        words = call_words(masker.mask(command), masker.mask(document.files))
    else:
        words = failure_words(masker.mask_bytes(document.text), call_facts.header_of(document.facts))
    return Entry(document.record, document.session, len(document.text), is_tool=True, words=words)
