"""The JSON that `backtrail memory` prints. Keys may be added; none is ever renamed or dropped."""

from __future__ import annotations

from typing import TYPE_CHECKING

from backtrail.cli.output.documents import Document, pick
from backtrail.errors import BacktrailError

if TYPE_CHECKING:
    from backtrail.v1 import memory_pb2 as pb

_NUMBERS = ("id", "expectedRevision", "currentRevision")


def memory(found: pb.Memory) -> Document:
    return {
        **pick(found, "id text"),
        "tags": list(found.tags),
        **pick(found, "scope pinned revision stale"),
        "evidence": list(map(_evidence, found.evidence)),
        **pick(found, "summary void"),
        "merged_into": found.merged_into or None,
        **{name: getattr(found, name).ToJsonString() for name in ("created_at", "updated_at", "confirmed_at")},
    }


def stored(response: pb.WriteMemoryResponse | pb.UpdateMemoryResponse) -> Document:
    document = memory(response.memory)
    if response.HasField("budget"):
        document["budget"] = _budget(response.budget)
    return document


def written(response: pb.WriteMemoryResponse) -> Document:
    return {
        **(stored(response) if response.HasField("memory") else {}),
        "written": response.HasField("memory"),
        "candidate_count": response.candidate_count,
        "candidates": [memory(each.memory) | pick(each, "similarity measure") for each in response.candidates],
    }


def revision(step: pb.Revision) -> Document:
    return {"operation": step.operation, "at": step.at.ToJsonString(), **memory(step.memory)}


def recalled(block: pb.RecallMemoriesResponse) -> Document:
    return {
        **pick(block, "text chars"),
        "tokens": block.tokens if block.HasField("tokens") else None,
        **{name: list(getattr(block, name)) for name in ("included", "omitted_pinned", "omitted_recent")},
        "older": block.older,
    }


def diagnosis(report: pb.DiagnoseMemoriesResponse) -> Document:
    def found(kind: str) -> list[pb.MemoryFinding]:
        return [finding for finding in report.findings if finding.kind == kind]

    health = report.summary
    return {
        **pick(health, "scope complete uncompared unopened intact"),
        "counts": {"active": health.memories, **pick(health, "pinned void")},
        "budget": _budget(health.budget),
        "stale": [finding.id for finding in found("stale")],
        "oversized": [pick(finding, "id chars") for finding in found("oversized")],
        "near_duplicates": [pick(finding, "id other_id similarity") for finding in found("near_duplicate")],
        "dead_evidence": [{"id": finding.id, **_evidence(finding.evidence)} for finding in found("dead_evidence")],
    }


def error(failure: BacktrailError, operation: str) -> Document:
    numbers = {name: int(failure.details[name]) for name in _NUMBERS if name in failure.details}
    return {"code": failure.reason or failure.code, "operation": operation, **numbers, "message": str(failure)}


def _evidence(evidence: pb.Evidence) -> Document:
    if not evidence.status:
        return pick(evidence, "pointer")
    if evidence.status in ("ok", "unverified"):
        return pick(evidence, "pointer status quote role time agent")
    return pick(evidence, "pointer status unread_files")


def _budget(budget: pb.RecallBudget) -> Document:
    document = pick(budget, "max_chars chars_left")
    if budget.max_tokens:
        document |= pick(budget, "max_tokens tokens_left")
    elif budget.problem:
        document["problem"] = budget.problem
    return document
