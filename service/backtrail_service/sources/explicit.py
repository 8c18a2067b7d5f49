"""Turning a path that the caller named into sources."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache

from backtrail_service.errors import InvalidArgumentError, NotFoundError
from backtrail_service.sources.formats import ALIAS_INDEX, FOLDER_LAYOUTS, head_text, sniff, stem
from backtrail_service.sources.known import source_at
from backtrail_service.sources.listing import holds_logs
from backtrail_service.sources.model import Root, Source
from backtrail_service.sources.refusals import cause_of

Recognises = Callable[[Source], bool]
"""Whether a source's files have the shape that its agent writes."""


def explicit_sources(path: str, roots: Iterable[Root], recognises: Recognises, may_be_empty: bool) -> list[Source]:
    """Return one source for a file; for a folder, one for each format or agent in it."""
    if os.path.isfile(path):
        try:
            return [_file_source(path)]
        except OSError as error:
            raise InvalidArgumentError(f"cannot read {path}: {cause_of(error)}", "BAD_PATH") from None
    if not os.path.exists(path):
        raise NotFoundError(f"no such file or folder: {path}", "BAD_PATH")
    found = list(filter(recognises, _agent_folders(path, roots))) or list(_plain_folders(path))
    if not found and not (may_be_empty and os.path.isdir(path)):
        formats = "JSONL, SQLite, JSON or Markdown"
        raise InvalidArgumentError(f"{path} is no log, and holds no {formats} files", "BAD_PATH")
    found = found or [Source("", "session", "jsonl", path, FOLDER_LAYOUTS["jsonl"])]
    return [replace(source, name=os.path.basename(path), transient=True) for source in found]


def _file_source(path: str) -> Source:
    file_format = sniff(path)
    kind = "log" if file_format == "binary" else "session"
    if file_format == "markdown":
        kind = "memory" if head_text(path).startswith("---") else "note"
    return Source(stem(path), kind, file_format, path, transient=True)


def _agent_folders(folder: str, roots: Iterable[Root]) -> Iterator[Source]:
    """Yield where agents' logs would be if the folder were a copy of a home folder, or of one of theirs.

    Such a copy also holds credentials and repeats of the logs, so only the known patterns are opened.
    """
    seen = set()

    @cache  # hundreds of tails are tried on each call, and few begin with anything that is there
    def may_have(name: str) -> bool:
        return glob.has_magic(name) or os.access(os.path.join(folder, name), os.F_OK)

    for root in roots:
        for tail in _tails(root):
            first_segment, _, _ = tail.partition("/")
            if not may_have(first_segment):
                continue
            place = os.path.normpath(os.path.join(glob.escape(folder), tail))
            for path in sorted(glob.glob(place, include_hidden=True)):
                if (root.name, path) not in seen:
                    seen.add((root.name, path))
                    yield replace(source_at(root, place, path), transient=True)


def _tails(root: Root) -> Iterator[str]:
    """Yield the ends of a root's places that are too particular to occur by chance."""
    for place in root.places:
        segments = place.split("/")[1:] if place.startswith("~/") else []
        for start, first in enumerate(segments):
            is_lone_file = not root.layout.logs and start == len(segments) - 1
            if "*" not in first and not is_lone_file:
                yield "/".join(segments[start:])
    if root.layout.logs and all("/" in pattern.removeprefix("**/") for pattern in root.layout.logs):
        yield ""


def _plain_folders(folder: str) -> Iterator[Source]:
    """Yield a source for each format of which the folder holds a file."""
    has_jsonl = False
    for file_format in ("jsonl", "sqlite", "json", "markdown"):
        layout = FOLDER_LAYOUTS[file_format]
        if file_format == "json" and has_jsonl:
            layout = replace(layout, skip=(*layout.skip, ALIAS_INDEX, "*.meta.json", "sessions-index.json"))
        kind = _markdown_kind(os.path.basename(folder)) if file_format == "markdown" else "session"
        source = Source("", kind, file_format, folder, layout)
        if holds_logs(source):
            if file_format == "jsonl":
                has_jsonl = True
            yield source


def _markdown_kind(name: str) -> str:
    if re.search("fact|private|memory|记忆", name, re.IGNORECASE):
        return "memory"
    return "note" if re.search("note|笔记|memories", name, re.IGNORECASE) else "session"
