"""The call of LogService that waits for several sessions."""

import math

from backtrail.v1 import states_pb2 as pb
from backtrail_service.errors import UnavailableError
from backtrail_service.query.waiting import Awaited, Wait
from backtrail_service.rpc import convert, convert_activity
from backtrail_service.rpc.convert import Sources
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.rpc.stream import Stream
from backtrail_service.views import Views


class WaitServicer:
    _views: Views
    is_stopping: bool

    @reports_errors
    async def WaitForSessions(self, request: pb.WaitForSessionsRequest, context: Context) -> None:
        stream = Stream(context, pb.WaitForSessionsResponse)
        seconds = request.duration.ToMilliseconds() / 1000 if request.HasField("duration") else math.inf
        wait = Wait(self._views, convert.to_scope(request.scope, request.no_redact), request.cursor, seconds)
        await wait.begin(stream.report)
        await stream.send()  # ends the progress
        async for roll in wait:
            if roll:
                stream.view = wait.view
                await stream.send_all("sessions", (_awaited(each, wait.view.sources) for each in roll.sessions))
                summary = pb.WaitSummary(all_stopped=roll.all_stopped, missing=roll.missing, cursor=roll.cursor)
                await stream.close(summary=summary)
            elif self.is_stopping:
                raise UnavailableError("the daemon is stopping; call again", "STOPPING")


def _awaited(found: Awaited, sources: Sources) -> pb.AwaitedSession:
    return pb.AwaitedSession(
        session=convert.session(found.status.session, sources),
        state=found.status.standing.state,
        state_detail=found.status.standing.detail,
        stopped=found.has_stopped,
        answer=convert_activity.answer(found.answer, sources),
    )
