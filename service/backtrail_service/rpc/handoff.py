"""The call of LogService that sums a session up for another agent."""

import asyncio

from backtrail.v1 import resume_pb2 as pb
from backtrail_service.query.handoff.digest import digest
from backtrail_service.query.handoff.gathering import gather
from backtrail_service.query.transcripts import one_session
from backtrail_service.rpc import convert
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.rpc.stream import Stream
from backtrail_service.views import Views


class HandoffServicer:
    _views: Views

    @reports_errors
    async def GetHandoff(self, request: pb.GetHandoffRequest, context: Context) -> None:
        stream = Stream(context, pb.GetHandoffResponse)
        view = await stream.open(self._views, request)
        session = await one_session(view, request.session)
        await self._views.check_processes(view)
        work = await gather(view, session)
        handoff = pb.Handoff(
            session=convert.session(session, view.sources),
            text=await asyncio.to_thread(digest, work, view),
            other_folders=session.other_folders,
        )
        await stream.close(summary=handoff)
