"""The calls that manage the models of search by meaning."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from backtrail.v1 import models_pb2 as pb
from backtrail_service.local.models import ModelManager
from backtrail_service.meaning.installing import Step
from backtrail_service.rpc import convert
from backtrail_service.rpc.statuses import Context, reports_errors
from backtrail_service.rpc.stream import Stream
from backtrail_service.sources.caller import Caller
from backtrail_service.views import Views


class ModelsServicer:
    _views: Views
    _models: ModelManager

    @reports_errors
    async def InstallModels(self, request: pb.InstallModelsRequest, context: Context) -> None:
        stream = Stream(context, pb.InstallModelsResponse)
        caller = convert.to_caller(request.caller)
        await _send_steps(stream, self._models.install(caller, request.source, request.network))
        await stream.send(summary=await self._model_status(caller))

    @reports_errors
    async def GetModelStatus(self, request: pb.GetModelStatusRequest, context: Context) -> pb.GetModelStatusResponse:
        return pb.GetModelStatusResponse(status=await self._model_status(convert.to_caller(request.caller)))

    @reports_errors
    async def RemoveModels(self, request: pb.RemoveModelsRequest, context: Context) -> pb.RemoveModelsResponse:
        caller = convert.to_caller(request.caller)
        await self._models.remove(caller)
        return pb.RemoveModelsResponse(status=await self._model_status(caller))

    @reports_errors
    async def BuildVectors(self, request: pb.BuildVectorsRequest, context: Context) -> None:
        stream = Stream(context, pb.BuildVectorsResponse)
        view = await stream.open(self._views, request, may_be_empty=True)
        await _send_steps(stream, self._models.build_vectors(view.scope.caller))
        await stream.close(summary=await self._model_status(view.scope.caller))

    async def _model_status(self, caller: Caller) -> pb.ModelStatus:
        status = await self._models.status(caller)
        models = [
            pb.Model(
                name=model.repository,
                revision=model.revision,
                role=model.role,
                state=state,
                download_bytes=sum(file.size for file in model.files),
            )
            for model, state in status.states.items()
        ]
        return pb.ModelStatus(
            folder=convert.shown(str(status.folder)),
            models=models,
            problem=convert.shown(status.problem),
            vectors=status.vectors,
            vector_share=status.vector_share,
        )


async def _send_steps(stream: Stream, steps: AsyncGenerator[Step, None]) -> None:
    async with aclosing(steps):
        async for step in steps:
            await stream.send(steps=[pb.ModelStep(**step._asdict())])
