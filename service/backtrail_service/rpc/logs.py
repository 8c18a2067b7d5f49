"""LogService."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from backtrail.v1 import logs_pb2 as pb
from backtrail.v1.common_pb2 import Progress
from backtrail.v1.common_pb2 import Record as RecordMessage
from backtrail_service.ingest.indexer import Indexer
from backtrail_service.query import stats, transcripts
from backtrail_service.query.locate import locate
from backtrail_service.query.purge import purge
from backtrail_service.query.scope import View, open_view
from backtrail_service.query.search import Question, Search
from backtrail_service.records import Record
from backtrail_service.rpc import convert
from backtrail_service.rpc.batches import batched, sliced
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.workers import WorkerPool


class Stream:
    """The responses of one call: progress, then results, then the coverage."""

    def __init__(self, context: Context, response: Any) -> None:
        self._context = context
        self._response = response

    async def open(self, indexer: Indexer, request: Any) -> View:
        scope = convert.to_scope(request.scope, getattr(request, "no_redact", False))
        self.view = await open_view(indexer, scope, self._report)
        return self.view

    async def send(self, **fields: object) -> None:
        """Waits while the caller is behind."""
        await self._context.write(self._response(**fields))

    async def send_all(self, field: str, items: Iterable[Any]) -> None:
        for batch in batched(items):
            await self.send(**{field: batch})

    async def close(self, **fields: object) -> None:
        await self.send(coverage=convert.coverage(await self.view.full_coverage()), **fields)

    async def _report(self, done: int, total: int) -> None:
        await self.send(progress=Progress(done_bytes=done, total_bytes=total))


def record_messages(view: View, records: Iterable[Record]) -> list[RecordMessage]:
    return [piece for each in records for piece in sliced(convert.record(each, view.sources), each.text)]


class LogServicer:
    def __init__(self, indexer: Indexer, regex_workers: WorkerPool) -> None:
        self._indexer = indexer
        self._regex_workers = regex_workers

    @reports_errors
    async def Locate(self, request: pb.LocateRequest, context: Context) -> pb.LocateResponse:
        located = await locate(self._indexer, convert.to_caller(request.caller))
        return pb.LocateResponse(
            sources=map(convert.source, located.sources),
            default_scope=located.config.default_scope,
            searched=map(convert.shown, located.searched),
            config_path=convert.shown(located.config.path),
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
        question = Question(
            request.query,
            request.regex,
            count=request.count,
            echoes=request.echoes,
            seconds=context.time_remaining(),
            **chosen,
        )
        stream = Stream(context, pb.SearchResponse)
        view = await stream.open(self._indexer, request)
        search = Search(view, question, self._regex_workers)
        async for matches in search:
            await stream.send_all("matches", (convert.match(each, view.sources) for each in matches))
        outcome = search.outcome
        await stream.close(
            summary=pb.SearchSummary(
                total_matches=outcome.total, sessions_hit=len(outcome.sessions), truncated=outcome.truncated
            )
        )

    @reports_errors
    async def ReadSession(self, request: pb.ReadSessionRequest, context: Context) -> None:
        stream = Stream(context, pb.ReadSessionResponse)
        view = await stream.open(self._indexer, request)
        session = await transcripts.one_session(view, request.session)
        await stream.send(summary=convert.session(session, view.sources))
        async for page in transcripts.session_records(view, session, partial(record_messages, view)):
            await stream.send_all("records", page)
        await stream.close()

    @reports_errors
    async def StreamRecords(self, request: pb.StreamRecordsRequest, context: Context) -> None:
        stream = Stream(context, pb.StreamRecordsResponse)
        view = await stream.open(self._indexer, request)
        async for page in transcripts.all_records(view, partial(record_messages, view)):
            await stream.send_all("records", page)
        await stream.close()

    @reports_errors
    async def GetStats(self, request: pb.GetStatsRequest, context: Context) -> None:
        stream = Stream(context, pb.GetStatsResponse)
        view = await stream.open(self._indexer, request)
        counted, covered = await stats.get_stats(view), await view.full_coverage()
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
        view = await stream.open(self._indexer, request)
        before = convert.to_instant(request.before) if request.HasField("before") else None
        purged = await purge(view, before, request.archived, request.dry_run)
        await stream.send_all("sessions", (convert.session(each, view.sources) for each in purged))
        await stream.close()
