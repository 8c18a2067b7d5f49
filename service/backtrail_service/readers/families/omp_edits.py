"""Oh My Pi's edits. A call names lines by number, so only its result tells what replaced what."""

import re
from collections.abc import Iterator

from backtrail_service.facts import Edit, EditKind
from backtrail_service.readers.values import Row, as_rows, as_text

_SECTION = re.compile(r"^(?:input: )?\[(?P<path>[^\n]+)#[0-9A-Fa-f]{4}\][ \t]*$", re.MULTILINE)
_CONTEXT_LINES = 3


def anchored_files(call_text: str) -> tuple[str, ...]:
    """Return the files that an edit's sections name, each as `[PATH#TAG]`."""
    return tuple(dict.fromkeys(_SECTION.findall(call_text)))


def edits_told_by(details: Row) -> list[Edit]:
    """Return the edits in a result's details, which hold each file's text before and after unless it is large."""
    files = as_rows(details.get("perFileResults")) or [details]
    return [edit for file in files if file.get("path") and not file.get("isError") for edit in _file_edits(file)]


def _file_edits(file: Row) -> Iterator[Edit]:
    path = as_text(file.get("sourcePath") or file["path"])
    before = file.get("oldText")
    after = file.get("newText")
    if file.get("op") == "delete":
        yield Edit(path, EditKind.DELETE)
    elif isinstance(before, str) and isinstance(after, str) and before != after:
        yield _replacement(path, before, after)
    if file.get("sourcePath"):
        yield Edit(path, EditKind.MOVE, new=as_text(file["path"]))


def _replacement(path: str, before: str, after: str) -> Edit:
    """Return the changed lines with a few around them, or the whole text if those few also occur earlier."""
    if not before:
        return Edit(path, EditKind.WRITE, new=after)
    old_lines = before.splitlines(keepends=True)
    new_lines = after.splitlines(keepends=True)
    same_start = _shared_lines(old_lines, new_lines)
    same_end = _shared_lines(old_lines[same_start:][::-1], new_lines[same_start:][::-1])
    start = max(same_start - _CONTEXT_LINES, 0)
    from_end = max(same_end - _CONTEXT_LINES, 0)
    old = "".join(old_lines[start : len(old_lines) - from_end])
    new = "".join(new_lines[start : len(new_lines) - from_end])
    if before.replace(old, new, 1) != after:
        return Edit(path, EditKind.REPLACE, before, after)
    return Edit(path, EditKind.REPLACE, old, new)


def _shared_lines(one: list[str], other: list[str]) -> int:
    """Return how many lines two texts have in common at their start."""
    differing = (number for number, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
