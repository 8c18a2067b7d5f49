"""The tool that tells where code came from."""

from itertools import groupby

from backtrail.async_client import AsyncClient
from backtrail.errors import BacktrailError
from backtrail.line_ranges import line_range
from backtrail.mcp.paging import Entry, Page
from backtrail.mcp.replies import Facts, Reply
from backtrail.mcp.tool import Tool
from backtrail.v1.edits_pb2 import Origin


class Why(Tool):
    """Which session and prompt wrote a file's lines, or made a commit."""

    name = "why"
    path: str = ""
    """PATH[:LINE[-LINE]]"""
    commit: str = ""
    cursor: str = ""

    async def call(self, client: AsyncClient) -> Reply:
        if bool(self.path) == bool(self.commit):
            raise BacktrailError("give either path or commit", "INVALID_ARGUMENT")
        return await (self._of_lines(client) if self.path else self._of_commit(client))

    async def _of_lines(self, client: AsyncClient) -> Reply:
        path, first, last = line_range(self.path)
        page = Page(self.cursor)
        found = client.why(path, first_line=first, last_line=last, outside_secrets=True, fresh=True)
        lines = [line async for line in found]
        stretches: dict[tuple[str, bool], list[str]] = {}
        for author, group in groupby(lines, key=lambda line: (line.origin.pointer, line.uncertain)):
            numbers = [line.line for line in group]
            stretch = f"{numbers[0]}-{numbers[-1]}" if len(numbers) > 1 else str(numbers[0])
            stretches.setdefault(author, []).append(stretch)
        origins = {line.origin.pointer: line.origin for line in lines}
        for (pointer, is_uncertain), some in stretches.items():
            if pointer:
                facts = {"lines": ",".join(some), "uncertain": is_uncertain, **_facts(origins[pointer])}
                page.add(Entry((pointer, is_uncertain), facts))
        page.add_all(Entry(note, {"note": note}) for note in found.summary.notes)
        remark = "No logged edit wrote the lines that are not listed."
        return page.reply(remark, if_empty="No logged edit wrote these lines.", coverage=found.coverage)

    async def _of_commit(self, client: AsyncClient) -> Reply:
        page = Page(self.cursor)
        found = client.why_commit(self.commit, outside_secrets=True, fresh=True)
        async for each in found:
            share = {"committed": each.committed, "evidence": list(each.evidence), "files": list(each.files)}
            page.add(Entry(each.origin.pointer, _facts(each.origin) | share))
        page.add_all(Entry(note, {"note": note}) for note in found.summary.notes)
        return page.reply(if_empty="No logged command or edit matches this commit.", coverage=found.coverage)


def _facts(origin: Origin) -> Facts:
    return {name: getattr(origin, name) for name in ("session", "agent", "machine", "time", "pointer", "asked")}
