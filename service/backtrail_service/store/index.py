"""The SQLite store as an `Index`."""

import os
from collections.abc import AsyncGenerator, AsyncIterator, Collection, Sequence
from dataclasses import replace
from functools import partial

from backtrail_service import results
from backtrail_service.index import CallQuery, Filter, Interest, OnProgress, Pack, Packed, Question
from backtrail_service.matching.snippets import Match
from backtrail_service.ranking.parts import RANKED_PARTS, TOOL_PARTS
from backtrail_service.records import Record, Session
from backtrail_service.redaction.fields import masked_record
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import CursorRange, RecordId
from backtrail_service.runtime.workers import CORES, WorkerPool
from backtrail_service.store import catalogue
from backtrail_service.store.cursors import change_at, cursor_at
from backtrail_service.store.exact.crowding import Crowding
from backtrail_service.store.exact.search import ExactSearch, Searchers
from backtrail_service.store.isolated import REGEX_DEADLINE_S, read_isolated
from backtrail_service.store.ranked.overlap import overlaps
from backtrail_service.store.ranked.search import RankedSearch
from backtrail_service.store.ranked.spelling import respell
from backtrail_service.store.read import feed, outline, reading, sessions, states, totals
from backtrail_service.store.read.calls import find_calls
from backtrail_service.store.read.events import EventsRequest, find_events
from backtrail_service.store.read.feed import ChangeRange
from backtrail_service.store.read.pages import record_pages
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection, selection_of
from backtrail_service.store.store import Store

_MOST_READ_WORKERS = 4
_MOST_SLOW_REGEXES = 12
_CACHED_READ_ERRORS = 16


class SqliteIndex:
    """Each method is one read of the store. `Index` says what they return."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._regex_workers = WorkerPool(CORES + 2, warm=1, most_slow=_MOST_SLOW_REGEXES)
        self._read_workers = WorkerPool(min(CORES, _MOST_READ_WORKERS))
        self._searchers = Searchers(self._regex_workers, self._read_workers, Crowding())
        self._read_errors: dict[tuple[int, Filter], results.ReadErrors] = {}

    async def aclose(self) -> None:
        await self._regex_workers.close()
        await self._read_workers.close()

    async def sessions(self, where: Filter) -> list[Session]:
        return await self._store.read(sessions.list_sessions, selection_of(where))

    async def named(self, where: Filter, name: str, by_prefix: bool) -> list[results.SessionName]:
        return await self._store.read(sessions.named, selection_of(where), name, by_prefix)

    async def children(self, where: Filter) -> list[results.Child]:
        return await self._store.read(sessions.children, selection_of(where))

    async def with_remnants(self, session: int) -> list[int]:
        return await self._store.read(sessions.with_remnants, session)

    async def whereabouts(self, where: Filter) -> dict[int, results.Whereabouts]:
        return await self._store.read(sessions.whereabouts, selection_of(where))

    async def file_uses(self, where: Filter, name: str) -> list[results.FileUse]:
        return await self._store.read(sessions.file_uses, selection_of(where), name)

    async def steps(self, where: Filter, session: int) -> list[results.Step]:
        return await self._store.read(outline.steps, selection_of(where), session)

    async def endings(self, sessions: Collection[int]) -> dict[int, results.Ending]:
        return await self._store.read(outline.endings, sessions)

    async def standings(self, sessions: Collection[int], after: str = "") -> dict[int, results.Standing]:
        return await self._store.read(states.standings, sessions, self._change_at(after) if after else 0)

    async def clashes(self, sessions: Collection[int]) -> list[results.LoggedClash]:
        return await self._store.read(states.logged_clashes, sessions)

    async def last_instants(self, sessions: Collection[int], not_after: int) -> dict[int, int]:
        return await self._store.read(outline.last_instants, sessions, not_after)

    async def calls(self, where: Filter, wanted: CallQuery) -> list[results.Call]:
        return await self._store.read(find_calls, selection_of(where), wanted, self._store.signatures)

    async def prompts(self, sessions: Collection[int]) -> list[results.Prompt]:
        return await self._store.read(outline.prompts, sessions)

    async def citable(self, sessions: Collection[int]) -> list[results.Citable]:
        return await self._store.read(reading.citable, sessions)

    async def fetch(self, where: Filter, ids: Collection[RecordId], masker: Masker) -> dict[RecordId, Record]:
        def read(db: Connection) -> dict[RecordId, Record]:
            found = reading.by_record_id(db, selection_of(where), ids)
            return {record_id: masked_record(stored, masker) for record_id, stored in found}

        return await self._store.read(read)

    def records(
        self, where: Filter, masker: Masker, pack: Pack[Packed], order: Sequence[int] | None = None
    ) -> AsyncGenerator[Packed, None]:
        return record_pages(self._store, self._read_workers, selection_of(where), masker, pack, order)

    def search(
        self, where: Filter, question: Question, masker: Masker, on_progress: OnProgress | None = None
    ) -> AsyncIterator[results.SearchPage]:
        if question.ranked:
            return RankedSearch(self._store, selection_of(where), question, masker).pages(on_progress)
        selection = selection_of(where.for_search(question.echoes))
        return ExactSearch(self._store, selection, question, masker, self._searchers).pages()

    async def overlaps(
        self, where: Filter, terms: Sequence[str], limit: int, on_progress: OnProgress
    ) -> list[results.Overlap]:
        size = os.path.getsize(self._store.path)
        await self._store.ranked.wait_until_current(lambda share: on_progress(round(share * size), size))
        return await self._store.read(overlaps, self._store.ranked.postings, selection_of(where), terms, limit)

    async def is_ranked_ready(self) -> bool:
        return await self._store.ranked.is_ready()

    async def closest(self, where: Filter, question: Question, masker: Masker) -> list[Match]:
        parts = tuple(part for part in where.parts if part in RANKED_PARTS + TOOL_PARTS)
        if where.parts and not parts:
            return []
        search = RankedSearch(self._store, selection_of(replace(where, parts=parts)), question, masker)
        return await self._store.read(search.best_by_words)

    async def respell(self, where: Filter, words: Sequence[str]) -> dict[str, str]:
        store = self._store
        return await store.read(
            respell, store.ranked.postings, selection_of(where), words, store.mask_patterns.masker()
        )

    async def counts(self, where: Filter, by_quarter_hour: bool = False) -> results.Counts:
        return await self._store.read(totals.counts, selection_of(where), by_quarter_hour)

    async def revised_sessions(self, mark: str) -> results.Revised:
        return await self._store.read(totals.revised_sessions, mark)

    async def requests(self, where: Filter) -> list[results.Spending]:
        return await self._store.read(totals.requests, selection_of(where))

    async def times_as_written(self, moments: Collection[results.Moment]) -> dict[results.Moment, str]:
        return await self._store.read(totals.times_as_written, moments)

    async def tool_counts(self, where: Filter) -> list[results.ToolCount]:
        return await self._store.read(totals.tool_counts, selection_of(where))

    async def read_errors(self, where: Filter) -> results.ReadErrors:
        """Every answer ends with these, so they are cached until the next write."""
        of_sessions = Filter(where.sources, where.sessions, where.agents)
        key = (self._store.commits, of_sessions)
        errors = self._read_errors.get(key)
        if errors is None:
            errors = await self._store.read(catalogue.read_errors, selection_of(of_sessions))
            if len(self._read_errors) >= _CACHED_READ_ERRORS:
                self._read_errors.clear()
            self._read_errors[key] = errors
        return errors

    async def cursor(self) -> str:
        return cursor_at(self._store.id, self._store.change)

    async def wait_for_changes(self, after: str, seconds: float) -> str:
        announcer = self._store.announcer
        await announcer.wait_past(self._change_at(after), seconds)
        # The cursor is checked again, since a repair may have replaced the store meanwhile.
        return cursor_at(self._store.id, max(announcer.change, self._change_at(after)))

    async def changes(self, where: Filter, span: CursorRange, interest: Interest, masker: Masker) -> results.Changes:
        pattern = interest.pattern
        selection = await self._watched(where.for_search(interest.echoes) if pattern else where)
        request = EventsRequest(
            self._store.id, selection, self._range(span), pattern, interest.turn_ends, interest.states, masker
        )
        if pattern and pattern.regex:
            seconds = min(interest.seconds, REGEX_DEADLINE_S)
            return await read_isolated(self._regex_workers, self._store, partial(find_events, request=request), seconds)
        return await self._store.readers.read_shared(find_events, request)

    async def touched_sessions(self, where: Filter, span: CursorRange) -> set[results.Selectable]:
        return await self._store.read(feed.touched_sessions, selection_of(where), self._range(span))

    async def deleted_sessions(self, where: Filter, span: CursorRange) -> dict[int, str]:
        return await self._store.read(feed.deleted_sessions, selection_of(where), self._range(span))

    async def _watched(self, where: Filter) -> Selection:
        """Return what a watch with this filter tells of. A hub has a rule of its own."""
        return selection_of(where)

    def _change_at(self, cursor: str) -> int:
        return change_at(cursor, self._store.id, self._store.change)

    def _range(self, span: CursorRange) -> ChangeRange:
        return ChangeRange(self._change_at(span.after), self._change_at(span.through))
