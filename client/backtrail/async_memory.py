"""`AsyncClient().memory`."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from typing import Unpack

from backtrail import memory_requests as requests
from backtrail.connection import AsyncConnection
from backtrail.memory import Memories
from backtrail.memory_requests import Access, ChangeOptions, build
from backtrail.memory_results import joined, with_quotes
from backtrail.options import documented
from backtrail.requests import Path
from backtrail.v1 import memory_pb2 as pb


@documented(like=Memories)
class AsyncMemories:
    """`Memories` for asyncio: the same methods, awaited or iterated with `async for`.

    A change whose task is cancelled may still be made.
    """

    def __init__(self, connection: AsyncConnection) -> None:
        self._connection = connection

    async def write(self, text: str, **options: Unpack[requests.WriteOptions]) -> pb.WriteMemoryResponse:
        request = build(pb.WriteMemoryRequest, options, text=text)
        return await self._connection.call(lambda stubs: stubs.memory.WriteMemory, request)

    async def search(self, query: str, **options: Unpack[requests.SearchOptions]) -> pb.SearchMemoriesResponse:
        request = build(pb.SearchMemoriesRequest, options, query=query)
        responses = self._connection.responses(lambda stubs: stubs.memory.SearchMemories, request)
        return joined([response async for response in responses])

    async def list(self, **options: Unpack[requests.ListOptions]) -> AsyncIterator[pb.Memory]:
        request = build(pb.ListMemoriesRequest, options)
        async for response in self._connection.responses(lambda stubs: stubs.memory.ListMemories, request):
            for memory in response.memories:
                yield memory

    async def show(self, memory_id: int, **options: Unpack[Access]) -> pb.Memory:
        request = build(pb.ShowMemoryRequest, options, id=memory_id)
        responses = self._connection.responses(lambda stubs: stubs.memory.ShowMemory, request)
        return with_quotes([response async for response in responses])

    async def update(self, memory_id: int, **options: Unpack[requests.UpdateOptions]) -> pb.UpdateMemoryResponse:
        request = build(pb.UpdateMemoryRequest, options, id=memory_id)
        return await self._connection.call(lambda stubs: stubs.memory.UpdateMemory, request)

    async def confirm(self, memory_id: int, **options: Unpack[ChangeOptions]) -> pb.Memory:
        request = build(pb.ConfirmMemoryRequest, options, id=memory_id)
        response = await self._connection.call(lambda stubs: stubs.memory.ConfirmMemory, request)
        return response.memory

    async def confirm_all(self, **options: Unpack[Access]) -> int:
        request = build(pb.ConfirmMemoryRequest, options, all=True)
        response = await self._connection.call(lambda stubs: stubs.memory.ConfirmMemory, request)
        return response.confirmed

    async def merge(self, target: int, sources: Sequence[int], **options: Unpack[requests.MergeOptions]) -> pb.Memory:
        request = build(pb.MergeMemoriesRequest, options, id=target, sources=sources)
        response = await self._connection.call(lambda stubs: stubs.memory.MergeMemories, request)
        return response.memory

    async def void(self, memory_id: int, **options: Unpack[ChangeOptions]) -> pb.Memory:
        request = build(pb.VoidMemoryRequest, options, id=memory_id)
        response = await self._connection.call(lambda stubs: stubs.memory.VoidMemory, request)
        return response.memory

    async def forget(self, memory_id: int, **options: Unpack[ChangeOptions]) -> None:
        request = build(pb.ForgetMemoryRequest, options, id=memory_id)
        await self._connection.call(lambda stubs: stubs.memory.ForgetMemory, request)

    async def history(self, memory_id: int, **options: Unpack[Access]) -> AsyncIterator[pb.Revision]:
        request = build(pb.ListRevisionsRequest, options, id=memory_id)
        async for response in self._connection.responses(lambda stubs: stubs.memory.ListRevisions, request):
            for revision in response.revisions:
                yield revision

    async def revert(self, memory_id: int, revision: int, **options: Unpack[ChangeOptions]) -> pb.Memory:
        request = build(pb.RevertMemoryRequest, options, id=memory_id, revision=revision)
        response = await self._connection.call(lambda stubs: stubs.memory.RevertMemory, request)
        return response.memory

    async def recall(self, **options: Unpack[requests.RecallOptions]) -> pb.RecallMemoriesResponse:
        request = build(pb.RecallMemoriesRequest, options)
        return await self._connection.call(lambda stubs: stubs.memory.RecallMemories, request)

    async def export(self, style: str = "backtrail") -> tuple[bytes, pb.ExportSummary]:
        request = pb.ExportMemoriesRequest(format=style)
        stream = self._connection.responses(lambda stubs: stubs.memory.ExportMemories, request)
        responses = [response async for response in stream]
        return b"".join(response.data for response in responses), responses[-1].summary

    async def import_file(self, file: Path | bytes, *, renumber: bool = False) -> pb.ImportMemoriesResponse:
        chunks = await asyncio.to_thread(requests.upload, file, renumber)
        return await self._connection.upload(lambda stubs: stubs.memory.ImportMemories, list(chunks))

    async def doctor(self, **options: Unpack[requests.DoctorOptions]) -> pb.DiagnoseMemoriesResponse:
        request = build(pb.DiagnoseMemoriesRequest, options)
        responses = self._connection.responses(lambda stubs: stubs.memory.DiagnoseMemories, request)
        return joined([response async for response in responses])
