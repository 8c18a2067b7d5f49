"""The tools for long-term memory. Their names and arguments are dsh-ltm's, so that its prompts carry over."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from backtrail.async_client import AsyncClient
from backtrail.errors import BacktrailError
from backtrail.mcp.paging import Entry, Page
from backtrail.mcp.replies import Reply
from backtrail.mcp.tool import Arguments, Effect, Tool
from backtrail.meaning_notes import meaning_remark
from backtrail.memory_requests import invalid
from backtrail.v1.memory_pb2 import Memory

_MASKS = ("***", "[PRIVATE KEY REDACTED]")
_LISTED_DUPLICATES = 5


class Write(Tool):
    """Keep one lasting fact for later sessions, worded to stand alone. No secrets. Beside a near-duplicate
    nothing is stored: update that one instead."""

    name = "memory_write"
    effect = "adds"
    text: str
    tags: list[str] = Field(default_factory=list)
    pinned: bool = False
    """Put it first in every recall"""
    force: bool = False
    """Store it even beside a near-duplicate"""
    evidence: list[str] = Field(default_factory=list)
    """Pointers to the records that show it"""

    async def call(self, client: AsyncClient) -> Reply:
        given = self.model_dump(exclude={"force"})
        written = await client.memory.write(force=self.force, **given)
        if not written.HasField("memory"):
            # The daemon compares real texts. If a memory with a secret could refuse a write, writes could guess at it.
            alike = [each.memory for each in written.candidates if not _has_mask(each.memory.text)]
            if alike:
                page = Page(limit=_LISTED_DUPLICATES)
                page.add_all(map(_entry, alike))
                remark = "Not stored: these say nearly the same. Update one, or write again with force."
                return page.reply(remark)._replace(cursor="")
            written = await client.memory.write(force=True, **given)
        return _done("Stored", written.memory)


class Search(Tool):
    """Find this project's and global memories by their words, the best first."""

    name = "memory_search"
    query: str
    limit: int | None = Field(None, ge=1, le=10_000)
    cursor: str = ""

    async def call(self, client: AsyncClient) -> Reply:
        page = Page(self.cursor)
        found = await client.memory.search(self.query, limit=self.limit or 0, outside_secrets=True)
        page.add_all(_entry(hit.memory) for hit in found.hits)
        remark = f"More match than these best {found.limit}." if found.truncated else ""
        remark = f"{remark} {meaning_remark(found.meaning, 'memories')}".strip()
        return page.reply(remark, if_empty="No memories match.")


class List(Tool):
    """List this project's and global memories: the pinned first, then the newest."""

    name = "memory_list"
    scope: str | None = None
    """project or global"""
    tags: list[str] = Field(default_factory=list)
    """All must be present"""
    stale: bool | None = None
    pinned: bool | None = None
    limit: int = Field(50, ge=1)
    """Memories a page (50)"""
    cursor: str = ""

    async def call(self, client: AsyncClient) -> Reply:
        page = Page(self.cursor, self.limit)
        # The daemon would filter on the real tags, and so confirm a guess at a masked one.
        wanted = {"-".join(tag.lower().split()) for tag in self.tags} - {""}
        async for memory in client.memory.list(**self.model_dump(include={"scope"})):
            has_tags = wanted <= set(memory.tags)
            fits_stale = self.stale in (None, memory.stale)
            fits_pinned = self.pinned in (None, memory.pinned)
            if has_tags and fits_stale and fits_pinned:
                page.add(_entry(memory))
        return page.reply(if_empty="No memories.")


class _Change(Tool):
    effect: ClassVar[Effect] = "replaces"
    expected_revision: int | None = None
    """Fail if it is at another revision"""

    async def _guarded_revision(
        self, client: AsyncClient, ids: Sequence[int], text: str | None, tags: list[str] | None
    ) -> int | None:
        """Refuse a mask in place of what it hides, and return the revision to expect of the first memory.

        If the memories had to be read to tell, the change must find the first as it was then.
        """
        mask_in_text = _has_mask(text or "")
        mask_in_tags = _has_mask(*(tags or ()))
        if not mask_in_text and not mask_in_tags:
            return self.expected_revision
        memories = [await client.memory.show(each) for each in ids]
        for memory in memories:
            if (mask_in_text and _has_mask(memory.text)) or (mask_in_tags and _has_mask(*memory.tags)):
                raise invalid(
                    f"memory {memory.id} is shown masked, and writing the mask back would replace what it hides;"
                    " leave that field out, or ask the user to run `backtrail memory update`"
                )
        return memories[0].revision if self.expected_revision is None else self.expected_revision


class Update(_Change):
    """Change a memory in place. What is given replaces the old value."""

    name = "memory_update"
    id: int
    text: str | None = None
    tags: list[str] | None = None
    pinned: bool | None = None
    evidence: list[str] | None = None

    async def call(self, client: AsyncClient) -> Reply:
        given = self.model_dump(exclude={"id"})
        given["expected_revision"] = await self._guarded_revision(client, [self.id], self.text, self.tags)
        updated = await client.memory.update(self.id, **given)
        return _done("Updated", updated.memory)


class Confirm(_Change):
    """Record that a memory still holds, so that it is not stale."""

    name = "memory_confirm"
    effect = "adds"
    id: str = Field(pattern=r"^(\*|[0-9]{1,16})$")
    """Its id, or * for all"""

    async def call(self, client: AsyncClient) -> Reply:
        if self.id != "*":
            memory = await client.memory.confirm(int(self.id), **self.model_dump(exclude={"id"}))
            return _done("Confirmed", memory)
        if self.expected_revision is not None:
            raise invalid("confirming all memories takes no revision")
        confirmed = await client.memory.confirm_all()
        return Reply(f"Confirmed all: {confirmed}.")


class _SourceRevision(Arguments):
    id: int
    revision: int


class Merge(_Change):
    """Unite memories of one scope in the target, which gets their tags and evidence. The sources are withdrawn."""

    name = "memory_merge"
    target_id: int
    source_ids: list[int] = Field(max_length=1000)
    text: str | None = None
    """A new text for the target"""
    tags: list[str] | None = None
    """In place of the united tags"""
    expected_source_revisions: list[_SourceRevision] | None = Field(None, min_length=1)

    async def call(self, client: AsyncClient) -> Reply:
        given = self.model_dump(include={"text", "expected_revision"})
        ids = [self.target_id, *self.source_ids]
        given["expected_revision"] = await self._guarded_revision(client, ids, self.text, self.tags)
        expectations = self.expected_source_revisions or []
        revisions = {each.id: each.revision for each in expectations}
        if len(revisions) < len(expectations):
            raise invalid("expectedSourceRevisions names a memory twice")
        merged = await client.memory.merge(
            self.target_id, self.source_ids, expected_source_revisions=revisions, **given
        )
        if self.tags is not None:
            try:
                updated = await client.memory.update(merged.id, tags=self.tags, expected_revision=merged.revision)
            except BacktrailError as error:
                message = f"the memories were merged, but the tags were not replaced: {error}"
                raise BacktrailError(message, error.code, error.reason) from None
            merged = updated.memory
        return _done("Merged into", merged)


class Forget(_Change):
    """Erase a memory and its history for good."""

    name = "memory_forget"
    id: int

    async def call(self, client: AsyncClient) -> Reply:
        await client.memory.forget(self.id, **self.model_dump(exclude={"id"}))
        return Reply(f"Erased memory {self.id}.")


TOOLS = (Write, Search, Update, Confirm, List, Merge, Forget)


def _has_mask(*texts: str) -> bool:
    return any(mask in text for text in texts for mask in _MASKS)


def _done(verb: str, memory: Memory) -> Reply:
    return Reply(f"{verb} memory {memory.id}, now at revision {memory.revision}.")


def _entry(memory: Memory) -> Entry:
    facts = {
        "id": memory.id,
        "revision": memory.revision,
        "scope": "project" if memory.scope else "global",
        "tags": list(dict.fromkeys(memory.tags)),  # two masks must not tell that what they hide differs
        "pinned": memory.pinned,
        "stale": memory.stale,
        "evidence": [each.pointer for each in memory.evidence],
    }
    return Entry((memory.id, memory.revision), facts, memory.text)
