"""MemoryService."""

import asyncio
import functools
from collections.abc import AsyncIterable, Callable
from typing import Any, cast

from backtrail.v1 import memory_pb2 as pb
from backtrail_service.memory import changes, doctor, recall
from backtrail_service.memory.access import Access
from backtrail_service.memory.db import rows
from backtrail_service.memory.errors import InvalidError, MemoryCallError
from backtrail_service.memory.following import follow_project
from backtrail_service.memory.model import Memory
from backtrail_service.memory.search import ranking
from backtrail_service.memory.service import MemoryService
from backtrail_service.memory.transfer.exporting import export
from backtrail_service.memory.transfer.importing import import_memories
from backtrail_service.memory.transfer.parsing import LARGEST_FILE, parse_file
from backtrail_service.rpc import memory_convert as convert
from backtrail_service.rpc.batches import batched
from backtrail_service.rpc.convert import meaning_use
from backtrail_service.rpc.memory_convert import given, to_access, to_target
from backtrail_service.rpc.statuses import Context, Handler, reports_errors

CHANGING = frozenset({
    "WriteMemory", "UpdateMemory", "ConfirmMemory", "MergeMemories",
    "VoidMemory", "ForgetMemory", "RevertMemory", "ImportMemories",
})  # fmt: skip
"""The methods that change memories."""


def _operation(name: str) -> Callable[[Handler], Handler]:
    """Make a handler report its errors, with the name of the command in their details."""

    def decorate(handler: Handler) -> Handler:
        @functools.wraps(handler)
        async def named(servicer: object, request: object, context: Context) -> Any:
            try:
                return await handler(servicer, request, context)
            except MemoryCallError as error:
                error.details["operation"] = name
                raise

        return reports_errors(cast(Handler, named))

    return decorate


class MemoryServicer:
    def __init__(self, service: MemoryService) -> None:
        self._service = service
        self._store = service.store

    @_operation("write")
    async def WriteMemory(self, request: pb.WriteMemoryRequest, context: Context) -> pb.WriteMemoryResponse:
        access = await to_access(self._store, request)
        evidence = await self._service.resolver(access).verified(request.evidence)
        draft = changes.Draft(
            text=request.text,
            tags=request.tags,
            evidence=evidence,
            pinned=request.pinned,
            summary=request.summary,
            is_global=request.global_scope,
        )
        written = await self._store.write(changes.write, access, draft, request.force)
        await asyncio.to_thread(follow_project, self._store, access.caller, access.scope)  # it may be the first here
        return convert.written(written, access, await self._budget(access, written.memory))

    @_operation("search")
    async def SearchMemories(self, request: pb.SearchMemoriesRequest, context: Context) -> None:
        access = await to_access(self._store, request)
        found = await self._store.read(ranking.search, access, request.query, request.limit, request.outside_secrets)
        if not request.words_only:
            found = await self._service.by_meaning.improve(access, request.query, found)
        meaning = meaning_use(found.meaning)
        hits = (pb.MemoryHit(memory=convert.memory(hit.memory, access), score=hit.score) for hit in found.hits)
        batches = list(batched(hits)) or [[]]  # an answer without hits still tells its limit
        for batch in batches:
            await context.write(
                pb.SearchMemoriesResponse(hits=batch, limit=found.limit, truncated=found.truncated, meaning=meaning)
            )

    @_operation("list")
    async def ListMemories(self, request: pb.ListMemoriesRequest, context: Context) -> None:
        access = await to_access(self._store, request)
        found = await self._store.read(rows.listing, access, convert.to_filters(request))
        for batch in batched(convert.memory(each, access) for each in found):
            await context.write(pb.ListMemoriesResponse(memories=batch))

    @_operation("show")
    async def ShowMemory(self, request: pb.ShowMemoryRequest, context: Context) -> None:
        access = await to_access(self._store, request)
        memory = await self._store.read(rows.visible, access, request.id)
        resolver = self._service.resolver(access)
        opened = [await resolver.open(pointer) for pointer in memory.evidence]
        for response in convert.shown(memory, access, opened):
            await context.write(response)

    @_operation("update")
    async def UpdateMemory(self, request: pb.UpdateMemoryRequest, context: Context) -> pb.UpdateMemoryResponse:
        access = await to_access(self._store, request)
        tags = request.tags.values if request.HasField("tags") else None
        evidence = None
        if request.HasField("evidence"):
            evidence = await self._service.resolver(access).verified(request.evidence.values)
        edit = changes.Edit(text=given(request, "text"), tags=tags, evidence=evidence, pinned=given(request, "pinned"))
        memory = await self._store.write(changes.update, access, to_target(request), edit)
        budget = convert.budget(await self._budget(access, memory))
        return pb.UpdateMemoryResponse(memory=convert.memory(memory, access), budget=budget)

    @_operation("confirm")
    async def ConfirmMemory(self, request: pb.ConfirmMemoryRequest, context: Context) -> pb.ConfirmMemoryResponse:
        access = await to_access(self._store, request)
        target = to_target(request)
        if request.all:
            return pb.ConfirmMemoryResponse(confirmed=await self._store.write(changes.confirm_all, access, target))
        memory = await self._store.write(changes.confirm, access, target)
        return pb.ConfirmMemoryResponse(memory=convert.memory(memory, access), confirmed=1)

    @_operation("merge")
    async def MergeMemories(self, request: pb.MergeMemoriesRequest, context: Context) -> pb.MergeMemoriesResponse:
        access = await to_access(self._store, request)
        expected = dict(request.expected_source_revisions)
        memory = await self._store.write(
            changes.merge, access, to_target(request), request.sources, expected, given(request, "text")
        )
        return pb.MergeMemoriesResponse(memory=convert.memory(memory, access))

    @_operation("void")
    async def VoidMemory(self, request: pb.VoidMemoryRequest, context: Context) -> pb.VoidMemoryResponse:
        access = await to_access(self._store, request)
        memory = await self._store.write(changes.void, access, to_target(request))
        return pb.VoidMemoryResponse(memory=convert.memory(memory, access))

    @_operation("forget")
    async def ForgetMemory(self, request: pb.ForgetMemoryRequest, context: Context) -> pb.ForgetMemoryResponse:
        await self._service.forget(await to_access(self._store, request), to_target(request))
        return pb.ForgetMemoryResponse()

    @_operation("history")
    async def ListRevisions(self, request: pb.ListRevisionsRequest, context: Context) -> None:
        access = await to_access(self._store, request)
        history = await self._store.read(rows.visible_history, access, request.id)
        for batch in batched(convert.revision(step, access) for step in history):
            await context.write(pb.ListRevisionsResponse(revisions=batch))

    @_operation("revert")
    async def RevertMemory(self, request: pb.RevertMemoryRequest, context: Context) -> pb.RevertMemoryResponse:
        access = await to_access(self._store, request)
        memory = await self._store.write(changes.revert, access, to_target(request), request.revision)
        return pb.RevertMemoryResponse(memory=convert.memory(memory, access))

    @_operation("recall")
    async def RecallMemories(self, request: pb.RecallMemoriesRequest, context: Context) -> pb.RecallMemoriesResponse:
        access = await to_access(self._store, request)
        limits = await asyncio.to_thread(
            recall.limits_for, access, given(request, "max_chars"), given(request, "max_tokens"), request.tokenizer
        )
        return convert.recalled(await self._store.read(recall.recall, access, limits))

    @_operation("export")
    async def ExportMemories(self, request: pb.ExportMemoriesRequest, context: Context) -> None:
        for response in convert.exported(await self._store.read(export, request.format)):
            await context.write(response)

    @_operation("import")
    async def ImportMemories(
        self, requests: AsyncIterable[pb.ImportMemoriesRequest], context: Context
    ) -> pb.ImportMemoriesResponse:
        data = bytearray()
        wal = bytearray()
        renumber = False
        async for request in requests:
            data += request.data
            wal += request.wal
            renumber |= request.renumber
            if len(data) + len(wal) > LARGEST_FILE:
                raise InvalidError(f"the file is over the limit of {LARGEST_FILE >> 20} MiB")
        parsed = await asyncio.to_thread(parse_file, bytes(data), bytes(wal))
        return convert.imported(await self._store.write(import_memories, parsed, renumber))

    @_operation("doctor")
    async def DiagnoseMemories(self, request: pb.DiagnoseMemoriesRequest, context: Context) -> None:
        access = await to_access(self._store, request)
        diagnosis = await doctor.diagnose(self._store, self._service.resolver(access), access, request.scan_limit)
        for batch in batched(map(convert.finding, diagnosis.findings)):
            await context.write(pb.DiagnoseMemoriesResponse(findings=batch))
        await context.write(pb.DiagnoseMemoriesResponse(summary=convert.health(diagnosis, access)))

    async def _budget(self, access: Access, memory: Memory | None) -> recall.Budget | None:
        """Return what is left of the recall budget, if the memory is pinned."""
        if memory is None or not memory.pinned:
            return None
        return await self._store.read(recall.budget, access)
