"""The calls of LogService that read records, on any engine."""

import math
import time
from dataclasses import replace
from functools import partial

from backtrail.v1 import logs_pb2 as pb
from backtrail_service.errors import UnavailableError
from backtrail_service.index import Interest, Question
from backtrail_service.matching.matchers import Pattern
from backtrail_service.query import stats, timeline, transcripts
from backtrail_service.query.ledgers import Ledgers
from backtrail_service.query.now import session_statuses
from backtrail_service.query.pointers import open_pointer, parse_pointer
from backtrail_service.query.sufficing import answers_search, begins_after_unread
from backtrail_service.query.watch import Watch
from backtrail_service.rpc import convert, convert_activity
from backtrail_service.rpc.batches import batched, record_responses
from backtrail_service.rpc.commands import CommandsServicer
from backtrail_service.rpc.edits import EditCalls
from backtrail_service.rpc.handoff import HandoffServicer
from backtrail_service.rpc.misses import hints_message
from backtrail_service.rpc.secrets import SecretsServicer
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.rpc.stream import Stream, coverage_message
from backtrail_service.rpc.transcripts import TranscriptServicer
from backtrail_service.rpc.waiting import WaitServicer
from backtrail_service.views import Views

_RANKED_CONTEXT = 120


class LogServicer(EditCalls, SecretsServicer, CommandsServicer, WaitServicer, HandoffServicer, TranscriptServicer):
    def __init__(self, views: Views) -> None:
        self._views = views
        self._ledgers = Ledgers()
        self.is_stopping = False

    @reports_errors
    async def ListSessions(self, request: pb.ListSessionsRequest, context: Context) -> None:
        stream = Stream(context, pb.ListSessionsResponse)
        view = await stream.open(self._views, request, suffices=begins_after_unread)
        found = await transcripts.list_sessions(view)
        coverage = await view.full_coverage()
        shown = found[: request.limit or None]
        await stream.send_all("sessions", (convert.session(each, view.sources) for each in shown))
        summary = pb.SessionTotals(
            sessions=len(found), messages=sum(each.messages for each in found), invalid=coverage.bad_lines
        )
        await stream.send(summary=summary, coverage=coverage_message(coverage))

    @reports_errors
    async def Search(self, request: pb.SearchRequest, context: Context) -> None:
        question = _question(request, context.time_remaining())
        stream = Stream(context, pb.SearchResponse)
        view = await stream.open(self._views, request, suffices=partial(answers_search, question))
        if request.ranked and not request.words_only:
            question = replace(question, models=view.models)
        described: set[int] = set()
        async for matches, totals in view.index.search(view.filter, question, view.masker, stream.report):
            sessions = {}
            if request.describe_sessions and matches:
                session_ids = {each.record.session_id for each in matches}
                sessions = await transcripts.sessions_by_id(view, session_ids - described)
                described |= session_ids
            batches = list(batched(convert.matches(matches, sessions, view.sources)))
            # The last matches leave with the totals, so that most answers are one message.
            last = batches.pop() if totals and batches else []
            for batch in batches:
                await stream.send(matches=batch)
            if totals:
                summary = pb.SearchSummary(
                    total_matches=totals.matches, sessions_hit=totals.sessions, truncated=totals.truncated
                )
                if totals.meaning:
                    summary.meaning.CopyFrom(convert.meaning_use(totals.meaning))
                if request.hints and not request.regex and not totals.matches:
                    summary.hints.CopyFrom(await hints_message(view, question))
                await stream.close(matches=last, summary=summary)

    @reports_errors
    async def ReadSession(self, request: pb.ReadSessionRequest, context: Context) -> None:
        stream = Stream(context, pb.ReadSessionResponse)
        view = await stream.open(self._views, request)
        session = await transcripts.one_session(view, request.session)
        await stream.send(summary=convert.session(session, view.sources))
        await stream.send_pages(await transcripts.session_records(view, session, stream.packer))
        await stream.close()

    @reports_errors
    async def StreamRecords(self, request: pb.StreamRecordsRequest, context: Context) -> None:
        stream = Stream(context, pb.StreamRecordsResponse)
        view = await stream.open(self._views, request)
        await stream.send_pages(view.index.records(view.filter, view.masker, stream.packer))
        await stream.close()

    @reports_errors
    async def GetStats(self, request: pb.GetStatsRequest, context: Context) -> None:
        stream = Stream(context, pb.GetStatsResponse)
        view = await stream.open(self._views, request, suffices=begins_after_unread)
        within = stats.Group(request.within.by, request.within.key) if request.within.by else None
        counted = await stats.get_stats(view, self._ledgers, request.by, request.timezone, request.daily_groups, within)
        coverage = await view.full_coverage()
        groups = convert.stats_groups(counted)
        # Sessions can be too many for one response.
        first = next(batched(groups), []) if request.by == "session" else groups
        summary = convert.stats(counted, first, coverage.bad_lines)
        if len(first) == len(groups):
            await stream.send(summary=summary, coverage=coverage_message(coverage))
            return
        await stream.send(summary=summary)
        await stream.send_all("more_groups", groups[len(first) :])
        await stream.send(coverage=coverage_message(coverage))

    @reports_errors
    async def ListTools(self, request: pb.ListToolsRequest, context: Context) -> None:
        stream = Stream(context, pb.ListToolsResponse)
        tools = await stats.count_tools(await stream.open(self._views, request))
        await stream.send_all("tools", (pb.ToolCount(name=tool.name, count=tool.calls) for tool in tools))
        await stream.close()

    @reports_errors
    async def Watch(self, request: pb.WatchRequest, context: Context) -> None:
        stream = Stream(context, pb.WatchResponse)
        watch = Watch(self._views, convert.to_scope(request.scope, request.no_redact), _interest(request))
        await watch.begin(request.cursor, stream.report)
        cursor = watch.cursor
        await stream.send(cursor=cursor, coverage=coverage_message(await watch.view.full_coverage()))
        async for page in watch:
            if self.is_stopping:
                raise UnavailableError("the daemon is stopping; resume from the last cursor", "STOPPING")
            for batch in batched(convert_activity.events(page.events, watch.view.sources)):
                # A batch may hold nothing but the first slices of one long record.
                cursor = next((event.cursor for event in reversed(batch) if event.cursor), cursor)
                await stream.send(events=batch, cursor=cursor)
            if coverage := await watch.news_of_coverage():
                cursor = watch.cursor
                await stream.send(cursor=cursor, coverage=coverage_message(coverage))
        await stream.send(cursor=watch.cursor, coverage=coverage_message(await watch.view.full_coverage()))

    @reports_errors
    async def Open(self, request: pb.OpenRequest, context: Context) -> None:
        stream = Stream(context, pb.OpenResponse)
        pointer = parse_pointer(request.pointer)
        scope = convert.to_scope(request.scope, request.no_redact)
        opened, stream.view = await open_pointer(self._views, scope, pointer, request.around, stream.report)
        await stream.send(summary=pb.Citation(status=opened.status, cited=opened.cited))
        for response in record_responses(pb.OpenResponse, stream.view.sources, opened.records):
            await context.write(response)
        await stream.close()

    @reports_errors
    async def Timeline(self, request: pb.TimelineRequest, context: Context) -> None:
        stream = Stream(context, pb.TimelineResponse)
        view = await stream.open(self._views, request, suffices=begins_after_unread)
        active = await timeline.active_sessions(view)
        shown = active[: request.limit or None]
        for session in sorted(shown, key=lambda each: each.first_instant or each.last_active):
            turns = await timeline.turns_of(view, session)
            await stream.send_all("entries", convert_activity.entries(session, turns, view.sources))
        summary = pb.SessionTotals(sessions=len(active), messages=sum(session.messages for session in active))
        await stream.close(summary=summary)

    @reports_errors
    async def Now(self, request: pb.NowRequest, context: Context) -> None:
        stream = Stream(context, pb.NowResponse)
        view = await stream.open(self._views, request, may_be_empty=True)
        await self._views.check_processes(view)
        now = round(time.time() * 1000)
        await stream.send(summary=pb.Present(time=convert.timestamp(now), cursor=await view.index.cursor()))
        statuses = await session_statuses(view, now, request.limit)
        await stream.send_all("sessions", (convert_activity.status(each, view.sources) for each in statuses))
        await stream.close()


def _question(request: pb.SearchRequest, seconds: float | None) -> Question:
    default_context = _RANKED_CONTEXT if request.ranked else Question.context
    return Question(
        pattern=_pattern(request),
        ranked=request.ranked,
        limit=request.limit if request.HasField("limit") else Question.limit,
        context=request.context if request.HasField("context") else default_context,
        count=request.count,
        echoes=request.echoes,
        seconds=seconds,
    )


def _pattern(request: pb.SearchRequest) -> Pattern:
    if request.ranked:
        question = " ".join(filter(None, (request.query, *request.words)))
        return Pattern(question, request.regex, request.outside_secrets)
    return Pattern(request.query, request.regex, request.outside_secrets, tuple(request.words))


def _interest(request: pb.WatchRequest) -> Interest:
    return Interest(
        pattern=Pattern(request.query, request.regex, request.outside_secrets) if request.query else None,
        echoes=request.echoes,
        turn_ends=request.turn_ends,
        states=request.states,
        seconds=request.duration.ToMilliseconds() / 1000 if request.HasField("duration") else math.inf,
    )
