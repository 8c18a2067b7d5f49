"""Memory stores that keep one memory in each Markdown file."""

import os
import re
from collections.abc import Callable, Iterable

from backtrail_service.readers.base import DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.frontmatter import Markdown, parse_markdown
from backtrail_service.readers.times import moment
from backtrail_service.readers.values import as_row
from backtrail_service.records import Message, Part, Piece, SessionFacts
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.formats import FOLDER_LAYOUTS
from backtrail_service.sources.model import Layout, Root

_TEXT_FIELDS = ("statement", "content", "text")
_META_FIELDS = ("updated", "tags", "scope", "owner", "author", "source", "confidence", "immutable", "model")
_INDEX_LINE = re.compile(r"\s*(#.*|[-*] \[.*\]\(.*\.md\).*)?")


class MemoryPageReader(DocumentReader):
    """Reads a page as one memory. Any Markdown file has this shape, so it reads only under its agent's roots."""

    files = ("*.{md,markdown,mdown}",)
    global_ids = False

    @classmethod
    def claims(cls, log: Log) -> bool:
        return bool(log.source.root)

    def read(self, log: Log) -> None:
        page = parse_markdown(log.text)
        out = log.transcript()
        page = page._replace(fields=as_row(page.fields.get("metadata")) | page.fields)
        out.session.title = page.field("subject", "title", "name", "label") or page.heading
        out.session.cwd = _project(page, log)
        self.identify(log, out.session)
        role = page.field("type") or ("memory" if page.has_frontmatter else "")
        written = page.field("created", "created_at", "date", "updated")
        time = moment(written) if written else log.modified
        out.add(Message("text", role, time, _pieces(page, log), meta=_meta(page)))

    def identify(self, log: Log, session: SessionFacts) -> None:
        """Set the session's ids, in a store where the file's stem is not enough."""


def memory_root(
    name: str, agent: str, places: Callable[[Caller], Iterable[str]], layout: Layout = FOLDER_LAYOUTS["markdown"]
) -> Root:
    """Return the root of a store of pages.

    Its places are not plain globs, or any folder named `memory` in an explicit path would pass for one.
    """
    return Root(name, places=(), format="markdown", layout=layout, kind="memory", agent=agent, more_places=places)


def _pieces(page: Markdown, log: Log) -> list[Piece]:
    statement = page.field(*_TEXT_FIELDS)
    body = page.body
    if log.stem == "MEMORY" and "](" in body and all(map(_INDEX_LINE.fullmatch, body.splitlines())):
        return [Piece(Part.INJECTED, body)]  # an index that only points to the memories
    is_repeated = " ".join(statement.split()) in " ".join(body.split())
    text = body if is_repeated else f"{statement}\n\n{body}".strip()
    pieces = [Piece(Part.MESSAGE, text)]
    description = page.field("description")
    if description not in text:
        pieces.append(Piece(Part.SUMMARY, description))
    return pieces


def _meta(page: Markdown) -> dict[str, str]:
    meta = {name: page.field(name) for name in _META_FIELDS}
    meta["session"] = page.field("originSessionId", "originsessionid", "session_id")
    tags = page.fields.get("tags")
    if isinstance(tags, list):
        meta["tags"] = "\n".join(tag for tag in tags if isinstance(tag, str))
    return meta


def _project(page: Markdown, log: Log) -> str:
    """Return the project that the page names, or else the repository two folders above its store."""
    named = page.field("project")
    if os.path.isabs(named):
        return named
    above = os.path.dirname(os.path.dirname(log.source.path))
    return above if os.path.exists(os.path.join(above, ".git")) else ""
