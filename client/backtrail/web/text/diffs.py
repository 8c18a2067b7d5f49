"""An edit as the lines of a diff."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from markupsafe import Markup
from rapidfuzz.distance import Indel

from backtrail.v1.transcripts_pb2 import FileEdit
from backtrail.web.text.code import coloured_lines

Change = Literal["same", "added", "removed", "gap"]

_CHANGES: dict[str, Change] = {"+": "added", "-": "removed", "@": "gap"}


class DiffLine(NamedTuple):
    change: Change
    html: Markup


class Diff(NamedTuple):
    path: str
    note: str
    lines: list[DiffLine]

    @property
    def added(self) -> int:
        return sum(line.change == "added" for line in self.lines)

    @property
    def removed(self) -> int:
        return sum(line.change == "removed" for line in self.lines)


def diff_of(edit: FileEdit) -> Diff:
    if edit.kind == "move":
        return Diff(edit.path, f"moved to {edit.new_text}", [])
    if edit.kind == "delete":
        return Diff(edit.path, "deleted", [])
    is_patch = edit.kind in ("patch", "create_by_patch")
    changes = list(_patched(edit.new_text) if is_patch else _compared(edit.old_text, edit.new_text))
    lines = coloured_lines([text for _, text in changes], edit.path)
    note = "written whole" if edit.kind in ("write", "create_by_patch") else ""
    return Diff(edit.path, note, [DiffLine(change, html) for (change, _), html in zip(changes, lines, strict=True)])


def _patched(patch: str) -> Iterator[tuple[Change, str]]:
    for number, line in enumerate(patch.splitlines()):
        change = _CHANGES.get(line[:1], "same")
        if change != "gap":
            yield change, line[1:]
        elif number:
            yield change, ""


def _compared(old: str, new: str) -> Iterator[tuple[Change, str]]:
    before = old.splitlines()
    after = new.splitlines()
    added: list[tuple[Change, str]] = []  # held back, since what goes is shown before what comes
    for step in Indel.opcodes(before, after):
        if step.tag == "equal":
            yield from added
            added = []
            yield from (("same", line) for line in before[step.src_start : step.src_end])
        else:
            yield from (("removed", line) for line in before[step.src_start : step.src_end])
            added += (("added", line) for line in after[step.dest_start : step.dest_end])
    yield from added
