"""Between the protobuf messages of MemoryService and domain types."""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from google.protobuf.timestamp_pb2 import Timestamp

from backtrail.v1 import memory_pb2 as pb
from backtrail_service.memory.access import Access
from backtrail_service.memory.changes import Target, Written
from backtrail_service.memory.db.rows import Filters
from backtrail_service.memory.db.store import MemoryStore
from backtrail_service.memory.doctor import Diagnosis, Finding
from backtrail_service.memory.evidence import Evidence
from backtrail_service.memory.following import open_access
from backtrail_service.memory.model import Memory, Revision
from backtrail_service.memory.recall import Budget, Recalled
from backtrail_service.memory.transfer.exporting import Export
from backtrail_service.memory.transfer.importing import Imported
from backtrail_service.rpc.batches import batched
from backtrail_service.rpc.convert import to_caller

_SLICE = 1 << 19  # of characters, at most 2 MiB of UTF-8
_LISTED_IDS = 100_000


async def to_access(store: MemoryStore, request: Any) -> Access:
    """Return the request's access. A thread reads the config and looks for `.git`, since the disk may be slow."""
    asked = request.access
    return await asyncio.to_thread(
        open_access, store, to_caller(asked.caller), all_scopes=asked.all_scopes, masked=not asked.no_redact
    )


def given(request: Any, field: str) -> Any:
    """Return an optional field, or None if it is not set."""
    return getattr(request, field) if request.HasField(field) else None


def to_target(request: Any) -> Target:
    return Target(request.id, given(request, "expected_revision"))


def to_filters(request: pb.ListMemoriesRequest) -> Filters:
    return Filters(
        scope=given(request, "scope"),
        tags=tuple(request.tags),
        stale=request.stale,
        pinned=request.pinned,
        include_void=request.include_void,
        limit=request.limit,
    )


def memory(stored: Memory, access: Access, opened: Sequence[Evidence] = ()) -> pb.Memory:
    """Return the memory's message, masked. Every memory that leaves the daemon as a message passes through here."""
    shown = access.shown(stored)
    return pb.Memory(
        id=shown.id,
        text=shown.text,
        tags=shown.tags,
        scope=shown.scope,
        pinned=shown.pinned,
        revision=shown.revision,
        stale=access.is_stale(shown),
        evidence=map(evidence, opened) if opened else (pb.Evidence(pointer=each) for each in shown.evidence),
        summary=shown.summary,
        void=shown.void,
        merged_into=shown.merged_into,
        created_at=_timestamp(shown.created_at),
        updated_at=_timestamp(shown.updated_at),
        confirmed_at=_timestamp(shown.confirmed_at),
    )


def evidence(opened: Evidence) -> pb.Evidence:
    """Return the evidence's message, without its quote."""
    message = pb.Evidence(pointer=opened.pointer, status=opened.status, unread_files=opened.unread_files)
    if record := opened.record:
        message.role = record.role
        message.time = record.time.written
        message.agent = record.agent
    return message


def shown(stored: Memory, access: Access, opened: Sequence[Evidence]) -> Iterator[pb.ShowMemoryResponse]:
    """Yield the memory, and then its quotes in slices that each fit a message."""
    yield pb.ShowMemoryResponse(memory=memory(stored, access, opened))
    for index, each in enumerate(opened):
        quote = each.record.text if each.record else ""
        for start in range(0, len(quote), _SLICE):
            yield pb.ShowMemoryResponse(evidence_index=index, quote=quote[start : start + _SLICE])


def written(outcome: Written, access: Access, left: Budget | None) -> pb.WriteMemoryResponse:
    candidates = (
        pb.NearDuplicate(memory=memory(stored, access), similarity=likeness.similarity, measure=likeness.measure)
        for stored, likeness in outcome.candidates
    )
    return pb.WriteMemoryResponse(
        memory=memory(outcome.memory, access) if outcome.memory else None,
        candidates=next(batched(candidates), ()),
        candidate_count=outcome.candidate_count,
        budget=budget(left),
    )


def budget(left: Budget | None) -> pb.RecallBudget | None:
    return pb.RecallBudget(**left._asdict()) if left else None


def revision(step: Revision, access: Access) -> pb.Revision:
    return pb.Revision(memory=memory(step.memory, access), operation=step.operation, at=_timestamp(step.at))


def recalled(outcome: Recalled) -> pb.RecallMemoriesResponse:
    return pb.RecallMemoriesResponse(
        text=outcome.block.text,
        included=outcome.block.included,
        omitted_pinned=outcome.omitted_pinned,
        omitted_recent=outcome.omitted_recent,
        older=outcome.older,
        chars=len(outcome.block.text),
        tokens=outcome.tokens,
    )


def exported(file: Export) -> Iterator[pb.ExportMemoriesResponse]:
    for start in range(0, len(file.data), _SLICE):
        yield pb.ExportMemoriesResponse(data=file.data[start : start + _SLICE])
    summary = pb.ExportSummary(
        format=file.format, exported=file.exported, void_left_out=file.void_left_out, shortened=file.shortened
    )
    yield pb.ExportMemoriesResponse(summary=summary)


def imported(outcome: Imported) -> pb.ImportMemoriesResponse:
    return pb.ImportMemoriesResponse(
        format=outcome.format,
        imported=outcome.imported,
        skipped=outcome.skipped,
        renumbered=dict(islice(outcome.renumbered.items(), _LISTED_IDS)),
        renumbered_count=len(outcome.renumbered),
    )


def finding(found: Finding) -> pb.MemoryFinding:
    return pb.MemoryFinding(
        kind=found.kind,
        id=found.id,
        chars=found.chars,
        other_id=found.other_id,
        similarity=found.similarity,
        evidence=evidence(found.evidence) if found.evidence else None,
    )


def health(diagnosis: Diagnosis, access: Access) -> pb.MemoryHealth:
    survey = diagnosis.survey
    return pb.MemoryHealth(
        scope=access.scope,
        memories=len(survey.memories),
        pinned=sum(each.pinned for each in survey.memories),
        void=survey.void,
        budget=budget(survey.budget),
        complete=diagnosis.complete,
        uncompared=diagnosis.uncompared,
        unopened=diagnosis.unopened,
        intact=survey.intact,
    )


def _timestamp(epoch_ms: int) -> Timestamp:
    seconds, milliseconds = divmod(epoch_ms, 1000)
    return Timestamp(seconds=seconds, nanos=milliseconds * 1_000_000)
