"""`AsyncClient().memory`."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import Any, Unpack, cast

from backtrail import memory_requests as requests
from backtrail.connection import AsyncConnection
from backtrail.memory_requests import Access, ChangeOptions, build
from backtrail.memory_results import joined, with_quotes
from backtrail.requests import Path
from backtrail.v1 import memory_pb2 as pb
from backtrail.v1.memory_pb2_grpc import MemoryServiceStub


class AsyncMemories:
    """`Memories` for asyncio: the same methods, awaited or iterated with `async for`.

    A change whose task is cancelled may still be made.
    """

    def __init__(self, connection: AsyncConnection) -> None:
        self._unary = partial(connection.unary, MemoryServiceStub)
        self._stream = partial(connection.stream, MemoryServiceStub)

    async def write(self, text: str, **options: Unpack[requests.WriteOptions]) -> pb.WriteMemoryResponse:
        request = build(pb.WriteMemoryRequest, options, text=text)
        return cast(pb.WriteMemoryResponse, await self._unary("WriteMemory", request))

    async def search(self, query: str, **options: Unpack[requests.SearchOptions]) -> pb.SearchMemoriesResponse:
        responses = await self._all("SearchMemories", build(pb.SearchMemoriesRequest, options, query=query))
        return cast(pb.SearchMemoriesResponse, joined(responses))

    async def list(self, **options: Unpack[requests.ListOptions]) -> AsyncIterator[pb.Memory]:
        async for response in self._stream("ListMemories", build(pb.ListMemoriesRequest, options)):
            for memory in response.memories:
                yield memory

    async def show(self, memory_id: int, **options: Unpack[Access]) -> pb.Memory:
        return with_quotes(await self._all("ShowMemory", build(pb.ShowMemoryRequest, options, id=memory_id)))

    async def update(self, memory_id: int, **options: Unpack[requests.UpdateOptions]) -> pb.UpdateMemoryResponse:
        request = build(pb.UpdateMemoryRequest, options, id=memory_id)
        return cast(pb.UpdateMemoryResponse, await self._unary("UpdateMemory", request))

    async def confirm(self, memory_id: int, **options: Unpack[ChangeOptions]) -> pb.Memory:
        return await self._change("ConfirmMemory", build(pb.ConfirmMemoryRequest, options, id=memory_id))

    async def confirm_all(self, **options: Unpack[Access]) -> int:
        return int((await self._unary("ConfirmMemory", build(pb.ConfirmMemoryRequest, options, all=True))).confirmed)

    async def merge(self, target: int, sources: Sequence[int], **options: Unpack[requests.MergeOptions]) -> pb.Memory:
        return await self._change("MergeMemories", build(pb.MergeMemoriesRequest, options, id=target, sources=sources))

    async def void(self, memory_id: int, **options: Unpack[ChangeOptions]) -> pb.Memory:
        return await self._change("VoidMemory", build(pb.VoidMemoryRequest, options, id=memory_id))

    async def forget(self, memory_id: int, **options: Unpack[ChangeOptions]) -> None:
        await self._unary("ForgetMemory", build(pb.ForgetMemoryRequest, options, id=memory_id))

    async def history(self, memory_id: int, **options: Unpack[Access]) -> AsyncIterator[pb.Revision]:
        async for response in self._stream("ListRevisions", build(pb.ListRevisionsRequest, options, id=memory_id)):
            for revision in response.revisions:
                yield revision

    async def revert(self, memory_id: int, revision: int, **options: Unpack[ChangeOptions]) -> pb.Memory:
        request = build(pb.RevertMemoryRequest, options, id=memory_id, revision=revision)
        return await self._change("RevertMemory", request)

    async def recall(self, **options: Unpack[requests.RecallOptions]) -> pb.RecallMemoriesResponse:
        request = build(pb.RecallMemoriesRequest, options)
        return cast(pb.RecallMemoriesResponse, await self._unary("RecallMemories", request))

    async def export(self, style: str = "backtrail") -> tuple[bytes, pb.ExportSummary]:
        responses = await self._all("ExportMemories", pb.ExportMemoriesRequest(format=style))
        return b"".join(response.data for response in responses), responses[-1].summary

    async def import_file(self, file: Path | bytes, *, renumber: bool = False) -> pb.ImportMemoriesResponse:
        chunks = await asyncio.to_thread(requests.upload, file, renumber)
        return cast(pb.ImportMemoriesResponse, await self._unary("ImportMemories", [*chunks]))

    async def doctor(self, **options: Unpack[requests.DoctorOptions]) -> pb.DiagnoseMemoriesResponse:
        responses = await self._all("DiagnoseMemories", build(pb.DiagnoseMemoriesRequest, options))
        return cast(pb.DiagnoseMemoriesResponse, joined(responses))

    async def _change(self, method: str, request: object) -> pb.Memory:
        return cast(pb.Memory, (await self._unary(method, request)).memory)

    async def _all(self, method: str, request: object) -> Sequence[Any]:
        return [response async for response in self._stream(method, request)]
