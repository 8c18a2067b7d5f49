"""The cluster as an `Index`."""

from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing

from backtrail_service import results
from backtrail_service.hub.opensearch.feed import Feed
from backtrail_service.hub.opensearch.queries import Selection
from backtrail_service.hub.opensearch.read import calls, feed, outline, pages, sessions, totals
from backtrail_service.hub.opensearch.read.events import EventReader
from backtrail_service.hub.opensearch.read.repeats import with_all_copies
from backtrail_service.hub.opensearch.reader import Reader
from backtrail_service.hub.opensearch.search.searcher import Searcher
from backtrail_service.index import CallQuery, Filter, Interest, Pack, Packed
from backtrail_service.records import Record, Session
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import CursorRange, RecordId
from backtrail_service.runtime.workers import WorkerPool


class ClusterIndex:
    """`Index` says what each method returns."""

    def __init__(self, reader: Reader, changes: Feed, regex_workers: WorkerPool) -> None:
        self._reader = reader
        self._feed = changes
        self._regex_workers = regex_workers
        searcher = Searcher(reader, regex_workers)
        self.search = searcher.search
        self.overlaps = searcher.overlaps
        self.is_ranked_ready = searcher.is_ranked_ready
        self.closest = searcher.closest
        self.respell = searcher.respell

    async def sessions(self, where: Filter) -> list[Session]:
        return await sessions.list_sessions(self._reader, await self._reader.select(where))

    async def named(self, where: Filter, name: str, by_prefix: bool) -> list[results.SessionName]:
        return await sessions.named(self._reader, await self._reader.select(where), name, by_prefix)

    async def children(self, where: Filter) -> list[results.Child]:
        return await sessions.children(self._reader, await self._reader.select(where))

    async def with_remnants(self, session: int) -> list[int]:
        return await sessions.with_remnants(await self._current(), session)

    async def whereabouts(self, where: Filter) -> dict[int, results.Whereabouts]:
        return await sessions.whereabouts(self._reader, await self._reader.select(where))

    async def file_uses(self, where: Filter, name: str) -> list[results.FileUse]:
        return await sessions.file_uses(self._reader, await self._reader.select(where), name)

    async def steps(self, where: Filter, session: int) -> list[results.Step]:
        return await outline.steps(self._reader, await self._reader.select(where), session)

    async def endings(self, sessions: Collection[int]) -> dict[int, results.Ending]:
        return await outline.endings(await self._current(), sessions)

    async def standings(self, sessions: Collection[int], after: str = "") -> dict[int, results.Standing]:
        position = await self._feed.position_at(after) if after else None
        return await feed.standings(self._reader, sessions, position)

    async def clashes(self, sessions: Collection[int]) -> list[results.LoggedClash]:
        return await outline.clashes(await self._current(), sessions)

    async def last_instants(self, sessions: Collection[int], not_after: int) -> dict[int, int]:
        return await outline.last_instants(await self._current(), sessions, not_after)

    async def calls(self, where: Filter, wanted: CallQuery) -> list[results.Call]:
        return await calls.find_calls(self._reader, await self._reader.select(where), wanted)

    async def prompts(self, sessions: Collection[int]) -> list[results.Prompt]:
        return await outline.prompts(await self._current(), sessions)

    async def citable(self, sessions: Collection[int]) -> list[results.Citable]:
        return await outline.citable(await self._current(), sessions)

    async def fetch(self, where: Filter, ids: Collection[RecordId], masker: Masker) -> dict[RecordId, Record]:
        return await pages.fetch(self._reader, await self._reader.select(where), ids, masker)

    async def records(
        self, where: Filter, masker: Masker, pack: Pack[Packed], order: Sequence[int] | None = None
    ) -> AsyncGenerator[Packed, None]:
        selection = await self._reader.select(where)
        async with aclosing(pages.record_pages(self._reader, selection, masker, pack, order)) as packed:
            async for page in packed:
                yield page

    async def counts(self, where: Filter, by_quarter_hour: bool = False) -> results.Counts:
        return await totals.counts(self._reader, await self._reader.select(where), by_quarter_hour)

    async def revised_sessions(self, mark: str) -> results.Revised:
        return results.Revised()

    async def requests(self, where: Filter) -> list[results.Spending]:
        return await totals.requests(self._reader, await self._reader.select(where))

    async def times_as_written(self, moments: Collection[results.Moment]) -> dict[results.Moment, str]:
        return await totals.times_as_written(self._reader, moments)

    async def tool_counts(self, where: Filter) -> list[results.ToolCount]:
        return await totals.tool_counts(self._reader, await self._reader.select(where))

    async def read_errors(self, where: Filter) -> results.ReadErrors:
        return await totals.read_errors(await self._current(), Selection(where))

    async def cursor(self) -> str:
        return await self._feed.now()

    async def wait_for_changes(self, after: str, seconds: float) -> str:
        return await self._feed.wait_past(after, seconds)

    async def changes(self, where: Filter, span: CursorRange, interest: Interest, masker: Masker) -> results.Changes:
        where = with_all_copies(self._reader, where)
        selection = Selection(where.for_search(interest.echoes) if interest.pattern else where)
        events = EventReader(self._reader, self._feed, self._regex_workers, selection, interest, masker)
        return await events.first_page(span)

    async def touched_sessions(self, where: Filter, span: CursorRange) -> set[results.Selectable]:
        return await feed.touched_sessions(self._reader, where, await self._feed.ranges(span))

    async def deleted_sessions(self, where: Filter, span: CursorRange) -> dict[int, str]:
        return await feed.deleted_sessions(self._reader, where, await self._feed.ranges(span))

    async def _current(self) -> Reader:
        """Return the reader, for a call that has no filter to select by."""
        await self._reader.see_own_writes()
        return self._reader
