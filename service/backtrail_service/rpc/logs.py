"""LogService."""

import asyncio
import math
import time

from backtrail.v1 import logs_pb2 as pb
from backtrail_service.errors import UnavailableError
from backtrail_service.ingest.indexer import Indexer
from backtrail_service.local.doctor.diagnosis import diagnose, last_daily_check
from backtrail_service.local.locate import locate
from backtrail_service.local.purge import purge, with_every_stored_source
from backtrail_service.matching.matchers import Pattern
from backtrail_service.query import stats, timeline, transcripts
from backtrail_service.query.now import standings as find_standings
from backtrail_service.query.pointers import open_pointer, parse_pointer
from backtrail_service.query.scope import open_view
from backtrail_service.query.watch import Interest, Watch, cursor_at
from backtrail_service.rpc import convert, convert_activity
from backtrail_service.rpc.batches import batched, record_responses
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.rpc.stream import Stream
from backtrail_service.runtime.own_files import OwnFiles, store_files
from backtrail_service.runtime.workers import CORES, WorkerPool
from backtrail_service.store.exact.search import Question, Search
from backtrail_service.store.ranked import search as ranked

_MOST_STREAM_WORKERS = 4
_MOST_SLOW_REGEXES = 12


class LogServicer:
    def __init__(self, indexer: Indexer, files: OwnFiles) -> None:
        self._indexer = indexer
        self._files = files
        self._regex_workers = WorkerPool(CORES + 2, warm=1, most_slow=_MOST_SLOW_REGEXES)
        self._stream_workers = WorkerPool(min(CORES, _MOST_STREAM_WORKERS))
        self.is_stopping = False

    async def close(self) -> None:
        await self._regex_workers.close()
        await self._stream_workers.close()

    @reports_errors
    async def Locate(self, request: pb.LocateRequest, context: Context) -> pb.LocateResponse:
        located = await locate(self._indexer, convert.to_caller(request.caller))
        return pb.LocateResponse(
            sources=map(convert.source, located.sources),
            default_scope=located.config.default_scope,
            searched=map(convert.shown, located.searched),
            config_path=convert.shown(located.config.path),
            warnings=map(convert.shown, located.config.warnings),
        )

    @reports_errors
    async def ListSessions(self, request: pb.ListSessionsRequest, context: Context) -> None:
        stream = Stream(context, pb.ListSessionsResponse)
        view = await stream.open(self._indexer, request)
        found, covered = await transcripts.list_sessions(view), await view.full_coverage()
        await stream.send_all(
            "sessions", (convert.session(each, view.sources) for each in found[: request.limit or None])
        )
        summary = pb.SessionTotals(
            sessions=len(found), messages=sum(each.messages for each in found), invalid=covered.bad_lines
        )
        await stream.send(summary=summary, coverage=convert.coverage(covered))

    @reports_errors
    async def Search(self, request: pb.SearchRequest, context: Context) -> None:
        chosen = {name: getattr(request, name) for name in ("limit", "context") if request.HasField(name)}
        if request.ranked:
            chosen.setdefault("context", ranked.DEFAULT_CONTEXT)
        question = Question(
            Pattern(request.query, request.regex, request.outside_secrets),
            count=request.count,
            echoes=request.echoes,
            seconds=context.time_remaining(),
            **chosen,
        )
        stream = Stream(context, pb.SearchResponse)
        view = await stream.open(self._indexer, request)
        search = ranked.RankedSearch(view, question) if request.ranked else Search(view, question, self._regex_workers)
        if request.ranked:
            await self._indexer.rank(stream.report)
        last: list[pb.Match] = []
        async for matches in search:
            batches = list(batched(convert.match(each, view.sources) for each in matches))
            last = batches.pop() if search.outcome.is_final else []
            for batch in batches:
                await stream.send(matches=batch)
        outcome = search.outcome
        await stream.close(
            matches=last,
            summary=pb.SearchSummary(
                total_matches=outcome.total, sessions_hit=outcome.sessions, truncated=outcome.truncated
            ),
        )

    @reports_errors
    async def ReadSession(self, request: pb.ReadSessionRequest, context: Context) -> None:
        stream = Stream(context, pb.ReadSessionResponse)
        view = await stream.open(self._indexer, request)
        session = await transcripts.one_session(view, request.session)
        await stream.send(summary=convert.session(session, view.sources))
        await stream.send_records(lambda pack: transcripts.session_records(view, session, pack, self._stream_workers))
        await stream.close()

    @reports_errors
    async def StreamRecords(self, request: pb.StreamRecordsRequest, context: Context) -> None:
        stream = Stream(context, pb.StreamRecordsResponse)
        view = await stream.open(self._indexer, request)
        await stream.send_records(lambda pack: transcripts.all_records(view, pack, self._stream_workers))
        await stream.close()

    @reports_errors
    async def GetStats(self, request: pb.GetStatsRequest, context: Context) -> None:
        stream = Stream(context, pb.GetStatsResponse)
        view = await stream.open(self._indexer, request)
        counted, covered = await stats.get_stats(view, request.by, request.timezone), await view.full_coverage()
        await stream.send(summary=convert.stats(counted, covered.bad_lines), coverage=convert.coverage(covered))

    @reports_errors
    async def ListTools(self, request: pb.ListToolsRequest, context: Context) -> None:
        stream = Stream(context, pb.ListToolsResponse)
        counts = await stats.count_tools(await stream.open(self._indexer, request))
        await stream.send_all("tools", (pb.ToolCount(name=name, count=count) for name, count in counts))
        await stream.close()

    @reports_errors
    async def Purge(self, request: pb.PurgeRequest, context: Context) -> None:
        stream = Stream(context, pb.PurgeResponse)
        stream.view = await open_view(self._indexer, convert.to_scope(request.scope), stream.report, may_be_empty=True)
        view = await with_every_stored_source(stream.view)
        before = convert.to_instant(request.before) if request.HasField("before") else None
        purged = await purge(view, before, request.archived, request.dry_run)
        await stream.send_all("sessions", (convert.session(each, view.sources) for each in purged))
        await stream.close()

    @reports_errors
    async def Watch(self, request: pb.WatchRequest, context: Context) -> None:
        pattern = Pattern(request.query, request.regex, request.outside_secrets) if request.query else None
        seconds = request.duration.ToMilliseconds() / 1000 if request.HasField("duration") else math.inf
        scope, interest = (
            convert.to_scope(request.scope, request.no_redact),
            Interest(pattern, request.echoes, request.turn_ends, seconds),
        )
        stream, watch = Stream(context, pb.WatchResponse), Watch(self._indexer, scope, interest, self._regex_workers)
        await watch.begin(request.cursor, stream.report)
        cursor = watch.cursor()
        await stream.send(cursor=cursor, coverage=convert.coverage(await watch.view.full_coverage()))
        async for page in watch:
            if self.is_stopping:
                raise UnavailableError("the daemon is stopping; resume from the last cursor", "STOPPING")
            sources = watch.view.sources
            for batch in batched(
                e for each in page.events for e in convert_activity.events(each, sources, watch.cursor)
            ):
                cursor = next((event.cursor for event in reversed(batch) if event.cursor), cursor)
                await stream.send(events=batch, cursor=cursor)
            if coverage := await watch.news_of_coverage():
                await stream.send(cursor=(cursor := watch.cursor()), coverage=convert.coverage(coverage))
        await stream.send(cursor=watch.cursor(), coverage=convert.coverage(await watch.view.full_coverage()))

    @reports_errors
    async def Open(self, request: pb.OpenRequest, context: Context) -> None:
        stream, pointer = Stream(context, pb.OpenResponse), parse_pointer(request.pointer)
        scope = convert.to_scope(request.scope, request.no_redact)
        opened, stream.view = await open_pointer(self._indexer, scope, pointer, request.around, stream.report)
        await stream.send(summary=pb.Citation(status=opened.status, cited=opened.cited))
        for response in record_responses(pb.OpenResponse, stream.view.sources, opened.records):
            await context.write(response)
        await stream.close()

    @reports_errors
    async def Timeline(self, request: pb.TimelineRequest, context: Context) -> None:
        stream = Stream(context, pb.TimelineResponse)
        view = await stream.open(self._indexer, request)
        active = await timeline.active_sessions(view)
        for session in sorted(active[: request.limit or None], key=lambda each: each.first_instant or each.last_active):
            turns = await view.store.read(timeline.turns_of, view, session)
            await stream.send_all("entries", convert_activity.entries(session, turns, view.sources))
        await stream.close(summary=pb.SessionTotals(sessions=len(active), messages=sum(s.messages for s in active)))

    @reports_errors
    async def Now(self, request: pb.NowRequest, context: Context) -> None:
        stream, scope = Stream(context, pb.NowResponse), convert.to_scope(request.scope, request.no_redact)
        view = stream.view = await open_view(self._indexer, scope, stream.report, may_be_empty=True)
        now = round(time.time() * 1000)
        await stream.send(
            summary=pb.Present(time=convert.timestamp(now), cursor=cursor_at(view.store.id, view.store.change))
        )
        standings = await find_standings(view, now, request.limit)
        await stream.send_all("sessions", (convert_activity.standing(each, view.sources) for each in standings))
        await stream.close()

    @reports_errors
    async def Diagnose(self, request: pb.DiagnoseRequest, context: Context) -> None:
        stream, scope = Stream(context, pb.DiagnoseResponse), convert.to_scope(request.scope)
        repair = self._repair if request.repair else None
        checks, coverage = await diagnose(self._indexer, scope, request.deep, repair, stream.report)
        await stream.send_all("checks", map(convert.check, checks))
        summary = pb.Diagnosis(
            faults=sum(check.status == "fault" for check in checks),
            last_daily_check=convert.timestamp(round(last_daily_check(self._indexer.store.folder) * 1000)),
        )
        await stream.send(summary=summary, coverage=convert.coverage(coverage))

    async def _repair(self) -> None:
        """Repair the store, to the end even if the caller leaves."""

        async def repair() -> None:
            with self._files.replacing(*store_files(self._indexer.store)):
                await self._indexer.repair()

        await asyncio.shield(repair())
