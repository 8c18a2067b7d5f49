"""LogService on a machine with logs of its own."""

import os
from collections.abc import Callable

from backtrail.v1 import logs_pb2 as pb
from backtrail_service.backups.service import Backups
from backtrail_service.errors import PreconditionError
from backtrail_service.imports.service import Imports
from backtrail_service.local.machine import Machine
from backtrail_service.pushing.service import PushService
from backtrail_service.recall.service import RecallService
from backtrail_service.rpc import convert
from backtrail_service.rpc.backups import BackupServicer
from backtrail_service.rpc.imports import ImportServicer
from backtrail_service.rpc.joining import JoiningServicer
from backtrail_service.rpc.logs import LogServicer
from backtrail_service.rpc.models import ModelsServicer
from backtrail_service.rpc.recall import RecallServicer
from backtrail_service.rpc.resuming import ResumeServicer
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.rpc.stream import Stream
from backtrail_service.rpc.wiring import WiringServicer


class MachineServicer(
    BackupServicer,
    ImportServicer,
    JoiningServicer,
    ModelsServicer,
    RecallServicer,
    ResumeServicer,
    WiringServicer,
    LogServicer,
):
    """Adds the calls that are about this machine's files and store."""

    def __init__(
        self,
        machine: Machine,
        recall: RecallService,
        backups: Backups,
        pushing: PushService,
        on_shutdown: Callable[[], None],
    ) -> None:
        super().__init__(machine.views)
        self._machine = machine
        self._recall = recall
        self._backups = backups
        self._imports = Imports(machine.views.indexer)
        self._pushing = pushing
        self._models = machine.models
        self._on_shutdown = on_shutdown

    @reports_errors
    async def Locate(self, request: pb.LocateRequest, context: Context) -> pb.LocateResponse:
        located = await self._machine.locate(convert.to_caller(request.caller))
        return pb.LocateResponse(
            sources=map(convert.source, located.sources),
            default_scope=located.config.default_scope,
            searched=map(convert.shown, located.searched),
            config_path=convert.shown(located.config.path),
            warnings=map(convert.shown, located.config.warnings),
        )

    @reports_errors
    async def Purge(self, request: pb.PurgeRequest, context: Context) -> None:
        stream = Stream(context, pb.PurgeResponse)
        view = await stream.open(self._views, request, may_be_empty=True)
        view = await self._machine.with_every_stored_source(view)
        before = convert.to_instant(request.before) if request.HasField("before") else None
        purged = await self._machine.purge(view, before, request.archived, request.dry_run)
        await stream.send_all("sessions", (convert.session(each, view.sources) for each in purged))
        await stream.close()

    @reports_errors
    async def Diagnose(self, request: pb.DiagnoseRequest, context: Context) -> None:
        stream = Stream(context, pb.DiagnoseResponse)
        scope = convert.to_scope(request.scope)
        diagnosis = await self._machine.diagnose(scope, request.deep, request.repair, stream.report)
        checks = [
            pb.Check(
                name=check.name, status=check.status, where=convert.shown(check.where), saw=convert.shown(check.saw)
            )
            for check in (*diagnosis.checks, *self._pushing.checks())
        ]
        await stream.send_all("checks", checks)
        summary = pb.Diagnosis(
            faults=sum(check.status == "fault" for check in checks),
            last_daily_check=convert.timestamp(round(diagnosis.last_daily_check * 1000)),
        )
        await stream.send(summary=summary, coverage=convert.coverage(diagnosis.coverage))

    @reports_errors
    async def Shutdown(self, request: pb.ShutdownRequest, context: Context) -> pb.ShutdownResponse:
        if request.pid and request.pid != os.getpid():
            raise PreconditionError(f"this daemon's pid is {os.getpid()}, not {request.pid}", "ANOTHER_DAEMON")
        self._on_shutdown()
        return pb.ShutdownResponse(pid=os.getpid())
