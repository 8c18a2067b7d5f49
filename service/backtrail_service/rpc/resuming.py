"""The calls of LogService that get a session ready for its own agent."""

from backtrail.v1 import resume_pb2 as pb
from backtrail_service.local.resuming.plan import plan_resume, rebuild_log
from backtrail_service.query.transcripts import one_session
from backtrail_service.rpc import convert
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.rpc.stream import Stream
from backtrail_service.views import Views


class ResumeServicer:
    _views: Views

    @reports_errors
    async def PlanResume(self, request: pb.PlanResumeRequest, context: Context) -> None:
        stream = Stream(context, pb.PlanResumeResponse)
        view = await stream.open(self._views, request)
        session = await one_session(view, request.session)
        plan = await plan_resume(view, session)
        summary = pb.ResumePlan(
            session=convert.session(session, view.sources),
            command=plan.command,
            other_folders=session.other_folders,
            needs_rebuild=plan.needs_rebuild,
            foreign_log=plan.has_foreign_log,
        )
        await stream.close(summary=summary)

    @reports_errors
    async def RebuildLog(self, request: pb.RebuildLogRequest, context: Context) -> None:
        stream = Stream(context, pb.RebuildLogResponse)
        view = await stream.open(self._views, request)
        log = await rebuild_log(view, await one_session(view, request.session))
        summary = pb.RebuiltLog(path=convert.shown(log.path), messages=log.messages, left_out=log.left_out)
        await stream.close(summary=summary)
