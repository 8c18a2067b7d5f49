"""The call of LogService that lists commands."""

from backtrail.v1 import commands_pb2 as pb
from backtrail_service.matching.matchers import Pattern
from backtrail_service.query.commands import CommandQuery, CommandRun, list_commands
from backtrail_service.rpc import convert
from backtrail_service.rpc.convert import Sources
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.rpc.stream import Stream
from backtrail_service.views import Views


class CommandsServicer:
    _views: Views

    @reports_errors
    async def ListCommands(self, request: pb.ListCommandsRequest, context: Context) -> None:
        query = CommandQuery(
            pattern=Pattern(request.text, outside_secrets=request.outside_secrets),
            failed_only=request.failed,
            limit=request.limit,
            grouped=request.grouped,
            echoes=request.echoes,
            commonest=request.commonest,
        )
        stream = Stream(context, pb.ListCommandsResponse)
        view = await stream.open(self._views, request)
        found = await list_commands(view, query)
        await stream.send_all("commands", (_command(run, view.sources) for run in found.runs))
        await stream.close(summary=pb.CommandsSummary(truncated=found.truncated))


def _command(run: CommandRun, sources: Sources) -> pb.CommandRun:
    message = pb.CommandRun(
        session=convert.session(run.session, sources),
        command=run.command,
        status=run.outcome.status if run.outcome else "",
        exit_code=run.outcome.exit_code if run.outcome else None,
        pointer=str(run.pointer),
        time=run.time.written,
        runs=run.runs,
        error=run.error,
    )
    if run.fix:
        message.passed_at = str(run.fix.passed_at)
        message.fix_steps = run.fix.step_count
        for step in run.fix.last_steps:
            message.fixed_by.add(pointer=str(step.pointer), command=step.command, files=step.files)
    return message
