"""What needs attention among a caller's memories. It names ids and numbers, and never text."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from backtrail_service.memory import recall
from backtrail_service.memory.access import Access
from backtrail_service.memory.db import rows
from backtrail_service.memory.db.schema import Connection
from backtrail_service.memory.db.store import MemoryStore
from backtrail_service.memory.evidence import Evidence, EvidenceResolver
from backtrail_service.memory.model import Memory
from backtrail_service.memory.search.duplicates import DuplicateIndex
from backtrail_service.memory.settings import Settings

SCAN_LIMIT = 2000


class Finding(NamedTuple):
    kind: str
    id: int
    chars: int = 0
    other_id: int = 0
    similarity: float = 0.0
    evidence: Evidence | None = None


class Survey(NamedTuple):
    memories: list[Memory]
    """Not void, the newest first."""
    void: int
    budget: recall.Budget
    intact: bool


class Diagnosis(NamedTuple):
    survey: Survey
    findings: list[Finding]
    uncompared: int
    unopened: int

    @property
    def complete(self) -> bool:
        return not (self.uncompared or self.unopened)


async def diagnose(store: MemoryStore, resolver: EvidenceResolver, access: Access, scan_limit: int) -> Diagnosis:
    """Examine the caller's memories. At most `scan_limit` are compared, and as many pointers opened."""
    scan_limit = scan_limit or SCAN_LIMIT
    survey = await store.read(_survey, access)
    memories = survey.memories
    findings = [Finding("stale", memory.id) for memory in memories if access.is_stale(memory)]
    findings += _oversized(memories, access.settings.max_text_chars)
    cancelled = threading.Event()
    try:
        findings += await asyncio.to_thread(_near_duplicates, memories, access.settings, scan_limit, cancelled.is_set)
    finally:
        cancelled.set()  # cancelling the call does not stop the thread
    pointers = list(dict.fromkeys(pointer for memory in memories for pointer in memory.evidence))
    causes = {pointer: await _why_dead(resolver, pointer) for pointer in pointers[:scan_limit]}
    for memory in memories:
        for pointer in memory.evidence:
            if dead := causes.get(pointer):
                findings.append(Finding("dead_evidence", memory.id, evidence=dead))
    return Diagnosis(survey, findings, uncompared=len(memories[scan_limit:]), unopened=len(pointers[scan_limit:]))


async def _why_dead(resolver: EvidenceResolver, pointer: str) -> Evidence | None:
    """Return why the pointer does not open, or None if it does."""
    evidence = await resolver.open(pointer)
    return evidence if evidence.record is None else None


def _oversized(memories: Sequence[Memory], longest: int) -> list[Finding]:
    return [
        Finding("oversized", memory.id, chars=len(memory.text)) for memory in memories if len(memory.text) > longest
    ]


def _survey(db: Connection, access: Access) -> Survey:
    return Survey(
        memories=rows.active(db, access.visible),
        void=rows.count(db, access.visible, void=True),
        budget=recall.budget(db, access),
        intact=rows.is_intact(db),
    )


def _near_duplicates(
    memories: Sequence[Memory], settings: Settings, scan_limit: int, is_cancelled: Callable[[], bool]
) -> list[Finding]:
    """Pair each memory with the closest of those older than it, so that a pair is reported once."""
    findings = []
    for scope in dict.fromkeys(memory.scope for memory in memories[:scan_limit]):
        index = DuplicateIndex([memory for memory in memories if memory.scope == scope])
        for memory in memories[:scan_limit]:
            if memory.scope == scope and not is_cancelled():
                index.remove(memory.id)
                for other in index.near(memory.text, settings, limit=1).closest:
                    findings.append(
                        Finding("near_duplicate", memory.id, other_id=other.id, similarity=other.similarity)
                    )
    return findings
