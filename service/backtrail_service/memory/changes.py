"""The changes that callers ask for. Each runs in one transaction, so a check and its write cannot part."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from backtrail_service.memory.access import Access
from backtrail_service.memory.db import rows
from backtrail_service.memory.db.transaction import Transaction
from backtrail_service.memory.errors import ConflictError, InvalidError, MissingError, ScopeMismatchError
from backtrail_service.memory.model import (
    GLOBAL,
    Memory,
    Revision,
    checked_evidence,
    checked_number,
    checked_tags,
    checked_text,
)
from backtrail_service.memory.search.duplicates import Likeness

_MOST_CANDIDATES = 20


class Target(NamedTuple):
    """The memory to change. With `expected_revision`, the change is a compare-and-swap."""

    id: int
    expected_revision: int | None = None


class Draft(NamedTuple):
    text: str
    tags: Sequence[str]
    evidence: Sequence[str]
    pinned: bool
    summary: bool
    is_global: bool


class Edit(NamedTuple):
    """The new values of an update. None leaves a field as it is."""

    text: str | None
    tags: Sequence[str] | None
    evidence: Sequence[str] | None
    pinned: bool | None


class Written(NamedTuple):
    memory: Memory | None
    """None if near-duplicates kept it out."""
    candidates: list[tuple[Memory, Likeness]]
    candidate_count: int


def write(tx: Transaction, access: Access, draft: Draft, force: bool) -> Written:
    """Store a new memory. Without `force`, a near-duplicate in its scope keeps it out."""
    text = checked_text(draft.text, access.settings.max_text_chars)
    tags = checked_tags(draft.tags)
    evidence = checked_evidence(draft.evidence, draft.summary)
    scope = GLOBAL if draft.is_global else access.scope
    closest, total = tx.duplicates(scope).near(text, access.settings, _MOST_CANDIDATES)
    candidates = [(rows.visible(tx.db, access, likeness.id), likeness) for likeness in closest]
    if total and not force:
        return Written(None, candidates, total)
    memory = Memory(
        id=tx.new_id(),
        revision=1,
        scope=scope,
        text=text,
        tags=tags,
        evidence=evidence,
        pinned=draft.pinned,
        summary=draft.summary,
        void=False,
        merged_into=0,
        created_at=tx.now,
        updated_at=tx.now,
        confirmed_at=tx.now,
    )
    tx.add([Revision("write", tx.now, memory)])
    return Written(memory, candidates, total)


def update(tx: Transaction, access: Access, target: Target, edit: Edit) -> Memory:
    if all(value is None for value in edit):
        raise InvalidError("say what to change: the text, the tags, the pin or the evidence")
    before = _load_active(tx, access, target)
    after = before._replace(
        text=before.text if edit.text is None else checked_text(edit.text, access.settings.max_text_chars),
        tags=before.tags if edit.tags is None else checked_tags(edit.tags),
        evidence=before.evidence if edit.evidence is None else checked_evidence(edit.evidence, before.summary),
        pinned=before.pinned if edit.pinned is None else edit.pinned,
        updated_at=tx.now,
    )
    return tx.revise("update", before, after)


def confirm(tx: Transaction, access: Access, target: Target) -> Memory:
    return _confirm(tx, _load_active(tx, access, target))


def confirm_all(tx: Transaction, access: Access, target: Target) -> int:
    """Confirm every active memory that the caller sees, and return how many there are."""
    if target != Target(0):
        raise InvalidError("confirming all memories takes no id and no revision")
    memories = rows.active(tx.db, access.visible)
    for memory in memories:
        _confirm(tx, memory)
    return len(memories)


def merge(
    tx: Transaction,
    access: Access,
    target: Target,
    sources: Sequence[int],
    expected: Mapping[int, int],
    text: str | None,
) -> Memory:
    """Give the target the tags, evidence and pin of the sources, and make them void.

    `expected` holds the revision of each source by its id, or is empty.
    """
    has_repeats = len(set(sources)) < len(sources)
    if not sources or has_repeats or target.id in sources:
        raise InvalidError("a merge needs one or more sources, none of them the target and none named twice")
    if expected and expected.keys() != set(sources):
        raise InvalidError("the expected source revisions must cover exactly the sources")
    before = _load_active(tx, access, target)
    absorbed = [_load_active(tx, access, Target(source, expected.get(source))) for source in sources]
    for source in absorbed:
        if source.scope != before.scope:
            raise ScopeMismatchError(f"memories {before.id} and {source.id} are of different scopes", id=source.id)
        tx.revise("merge", source, source._replace(void=True, merged_into=before.id, updated_at=tx.now))
    united = [before, *absorbed]
    after = before._replace(
        text=before.text if text is None else checked_text(text, access.settings.max_text_chars),
        tags=checked_tags(tag for memory in united for tag in memory.tags),
        evidence=checked_evidence(pointer for memory in united for pointer in memory.evidence),
        pinned=any(memory.pinned for memory in united),
        updated_at=tx.now,
    )
    return tx.revise("merge", before, after)


def void(tx: Transaction, access: Access, target: Target) -> Memory:
    before = _load_active(tx, access, target)
    return tx.revise("void", before, before._replace(void=True, updated_at=tx.now))


def revert(tx: Transaction, access: Access, target: Target, revision: int) -> Memory:
    """Make a new revision with the content of an earlier one. This also brings back a void memory."""
    before = _load(tx, access, target)
    earlier = rows.revision(tx.db, before.id, checked_number(revision, "a revision"))
    if earlier is None:
        raise MissingError(f"memory {before.id} has no revision {revision}", id=before.id)
    return tx.revise("revert", before, earlier.memory._replace(updated_at=tx.now, confirmed_at=before.confirmed_at))


def delete(tx: Transaction, access: Access, target: Target) -> None:
    tx.delete(_load(tx, access, target))


def _confirm(tx: Transaction, memory: Memory) -> Memory:
    return tx.revise("confirm", memory, memory._replace(confirmed_at=tx.now))


def _load(tx: Transaction, access: Access, target: Target) -> Memory:
    """Return the target, if the caller sees it and it is at the expected revision."""
    expected = target.expected_revision
    if expected is not None:
        checked_number(expected, "an expected revision")
    memory = rows.visible(tx.db, access, target.id)
    if expected is not None and expected != memory.revision:
        raise ConflictError(
            f"memory {memory.id} is at revision {memory.revision}, not {expected}; nothing was changed",
            id=memory.id,
            expectedRevision=expected,
            currentRevision=memory.revision,
        )
    return memory


def _load_active(tx: Transaction, access: Access, target: Target) -> Memory:
    memory = _load(tx, access, target)
    if memory.void:
        raise MissingError(f"memory {memory.id} is void; revert it to bring it back", id=memory.id)
    return memory
