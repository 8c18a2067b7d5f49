"""The call of LogService that imports a chat service's export."""

from backtrail.v1 import imports_pb2 as pb
from backtrail_service.imports.service import Imports
from backtrail_service.rpc import convert
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.rpc.stream import Stream


class ImportServicer:
    _imports: Imports

    @reports_errors
    async def ImportChats(self, request: pb.ImportChatsRequest, context: Context) -> None:
        stream = Stream(context, pb.ImportChatsResponse)
        done = await self._imports.run(convert.to_caller(request.caller), request.file, stream.report)
        summary = pb.ChatImport(
            path=convert.shown(str(done.path)),
            agent=done.agent,
            sessions=pb.ImportedSessions(**vars(done.sessions)),
            messages=done.messages,
            unreadable=done.unreadable,
        )
        await stream.send(summary=summary)
