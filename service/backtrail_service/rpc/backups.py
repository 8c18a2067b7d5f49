"""The calls of LogService that write and restore a backup."""

from itertools import islice

from backtrail.v1 import backups_pb2 as pb
from backtrail_service.backups.service import Backups
from backtrail_service.rpc import convert
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.rpc.stream import Stream, coverage_message

_LISTED_IDS = 10_000


class BackupServicer:
    _backups: Backups

    @reports_errors
    async def WriteBackup(self, request: pb.WriteBackupRequest, context: Context) -> None:
        stream = Stream(context, pb.WriteBackupResponse)
        caller = convert.to_caller(request.caller)
        written = await self._backups.write(caller, request.file, request.overwrite, stream.report)
        summary = pb.Backup(
            path=convert.shown(str(written.path)), size_bytes=written.size, **written.contents._asdict()
        )
        await stream.send(summary=summary, coverage=coverage_message(written.coverage))

    @reports_errors
    async def RestoreBackup(self, request: pb.RestoreBackupRequest, context: Context) -> None:
        stream = Stream(context, pb.RestoreBackupResponse)
        restored = await self._backups.restore(convert.to_caller(request.caller), request.file, stream.report)
        memories = restored.memories
        summary = pb.Restoration(
            path=convert.shown(str(restored.path)),
            created=convert.timestamp(restored.manifest.created_at),
            home=convert.shown(restored.manifest.home),
            sessions=pb.RestoredSessions(**vars(restored.sessions)),
            memories=pb.RestoredMemories(
                added=memories.added,
                updated=memories.updated,
                present=memories.present,
                forgotten=memories.forgotten,
                renumbered=dict(islice(memories.renumbered.items(), _LISTED_IDS)),
                conflicts=memories.conflicts,
            ),
        )
        await stream.send(summary=summary)
