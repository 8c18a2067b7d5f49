"""The call of LogService that agents' hooks make."""

from backtrail.v1 import recall_pb2 as pb
from backtrail_service.recall.service import Occasion, RecallService
from backtrail_service.rpc import convert
from backtrail_service.rpc.statuses import Context, reports_errors


class RecallServicer:
    _recall: RecallService

    @reports_errors
    async def Recall(self, request: pb.RecallRequest, context: Context) -> pb.RecallResponse:
        occasion = Occasion(
            scope=convert.to_scope(request.scope),
            session=request.for_session,
            prompt=request.prompt if request.HasField("prompt") else None,
            missed_start=request.missed_start,
            seconds=context.time_remaining(),
        )
        recalled = await self._recall.recall(occasion)
        return pb.RecallResponse(
            text=recalled.text,
            sessions=[item.session for item in recalled.items if item.session],
            memories=[item.memory for item in recalled.items if item.memory],
            incomplete=recalled.incomplete,
        )
