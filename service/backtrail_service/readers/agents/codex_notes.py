"""Codex's memories: plain Markdown, from recaps of single sessions up to one digest of them all."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.digests import Occurrences
from backtrail_service.readers.shapes.frontmatter import parse_markdown
from backtrail_service.readers.times import moment
from backtrail_service.records import Message, Part, Piece
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.formats import FOLDER_LAYOUTS
from backtrail_service.sources.model import Root

_COLLECTIONS = ("MEMORY", "raw_memories", "memory_summary")
_LONGEST_WHOLE_NOTE = 16_000
_FENCE_OR_HEADING = re.compile(r"^(?:(?:```|~~~).*|(#{1,3} .*))$", re.MULTILINE)
_ORIGIN = re.compile(r"^(?:- )?(thread_id|rollout_path|cwd|updated_at): *(\S.*)$", re.MULTILINE)
_THREAD_HEADING = re.compile(r"^#+ Thread `?([\w-]+)", re.MULTILINE)


class CodexNotesReader(DocumentReader):
    """Reads a note, or each section of a long one. Any Markdown file has this shape, so it needs its own root."""

    global_ids = False

    @classmethod
    def claims(cls, log: Log) -> bool:
        return bool(log.source.root)

    def read(self, log: Log) -> None:
        page = parse_markdown(log.text)
        out = log.transcript()
        occurrences = Occurrences()
        out.session.native_id = os.path.relpath(log.path, log.source.path).replace(os.sep, "/")
        out.session.title = page.field("subject", "title", "name") or page.heading
        is_digest = log.stem == "memory_summary" or os.path.basename(log.folder) == "rollout_summaries"
        text = page.field("statement", "content", "text") or page.body
        is_collection = log.stem in _COLLECTIONS or len(text) > _LONGEST_WHOLE_NOTE
        origin: dict[str, str] = {}
        for section in _sections(text) if is_collection else [text]:
            if thread := _THREAD_HEADING.search(section):
                origin = {"thread_id": thread[1]}
            elif log.stem == "MEMORY":  # its sections draw on many sessions
                origin = {}
            origin |= dict(reversed(_ORIGIN.findall(section)))  # reversed, so that a field's first value wins
            written = page.field("created", "date", "updated") or origin.get("updated_at")
            meta = {"session": origin.get("thread_id", ""), "log": origin.get("rollout_path", "")}
            pieces = [Piece(Part.SUMMARY if is_digest else Part.MESSAGE, section)]
            key = occurrences.key(section.partition("\n")[0])
            time = moment(written) if written else log.modified
            out.add(Message(key, page.field("type"), time, pieces, meta=meta))
        if log.stem not in _COLLECTIONS:
            out.session.cwd = origin.get("cwd", "")


def _sections(text: str) -> Iterator[str]:
    """Yield the text cut at headings outside code. A heading with nothing under it stays with the next."""
    start = 0
    body_start = 0
    is_code = False
    for found in _FENCE_OR_HEADING.finditer(text):
        is_fence = not found[1]
        if is_fence:
            is_code = not is_code
        elif not is_code:
            if text[body_start : found.start()].strip():
                yield text[start : found.start()].strip()
                start = found.start()
            body_start = found.end()
    yield text[start:].strip()


def _places(caller: Caller) -> tuple[str, ...]:
    moved = caller.variable_path("CODEX_HOME")
    return ("$CODEX_HOME/memories",) if moved else ("~/.CodexData/memories", "~/.codex/memories")


AGENT = Agent(
    roots=(
        Root(
            "codex-notes",
            (),
            "markdown",
            replace(FOLDER_LAYOUTS["markdown"], depth=5),
            kind="note",
            agent="codex",
            more_places=_places,
        ),
    ),
    readers=(CodexNotesReader,),
)
