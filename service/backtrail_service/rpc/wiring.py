"""The calls that wire agents. Their editors are imported on first use, since few daemons ever need them."""

import asyncio

from backtrail.program import own_program
from backtrail.v1 import wiring_pb2 as pb
from backtrail_service.redaction.masking import masker
from backtrail_service.rpc import convert
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.wiring.model import AgentReport, entry_names


class WiringServicer:
    @reports_errors
    async def Install(self, request: pb.InstallRequest, context: Context) -> pb.InstallResponse:
        return pb.InstallResponse(agents=map(_agent, await asyncio.to_thread(_install, request)))

    @reports_errors
    async def Uninstall(self, request: pb.UninstallRequest, context: Context) -> pb.UninstallResponse:
        return pb.UninstallResponse(agents=map(_agent, await asyncio.to_thread(_uninstall, request)))


def _install(request: pb.InstallRequest) -> list[AgentReport]:
    from backtrail_service.wiring.installer import install

    return install(
        convert.to_caller(request.caller),
        names=list(request.agents),
        program=list(request.program) or own_program(),
        search_path=request.search_path,
        recall=request.recall if request.HasField("recall") else None,
        dry_run=request.dry_run,
    )


def _uninstall(request: pb.UninstallRequest) -> list[AgentReport]:
    from backtrail_service.wiring.installer import uninstall

    return uninstall(convert.to_caller(request.caller), names=list(request.agents), dry_run=request.dry_run)


def _agent(report: AgentReport) -> pb.AgentWiring:
    files = [
        pb.WiredFile(
            path=convert.shown(file.path),
            action=file.action,
            entries=entry_names(file),
            diff=masker().mask(convert.shown(file.diff)),
            notes=map(convert.shown, file.notes),
        )
        for file in report.files
    ]
    return pb.AgentWiring(agent=report.agent, title=report.title, files=files, next_steps=report.next_steps)
