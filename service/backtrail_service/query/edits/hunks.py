"""Finding where an edit goes in a text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple, Self

from backtrail_service.facts import Edit, EditKind
from backtrail_service.query.edits.alignment import split_lines

WHOLE_WRITES = (EditKind.WRITE, EditKind.CREATE_BY_PATCH)

_NUMBERED_HEADER = re.compile(r"@@ -(\d{1,9})(,\d+)? \+\d+(?:,\d+)? @@")
_SWAPPED_SIGNS = {"+": "-", "-": "+", " ": " "}


class Splice(NamedTuple):
    """Puts `new` in the place of a text's characters from `start` to `end`."""

    start: int
    end: int
    new: str


class PatchLine(NamedTuple):
    sign: str
    text: str


@dataclass
class Hunk:
    headings: list[str] = field(default_factory=list)
    """Lines that it comes after, such as that of its function."""
    lines_before: int | None = None
    """How many lines come before it, if the patch says."""
    lines: list[PatchLine] = field(default_factory=list)

    @property
    def old(self) -> list[str]:
        return [line.text for line in self.lines if line.sign != "+"]

    @property
    def new(self) -> list[str]:
        return [line.text for line in self.lines if line.sign != "-"]

    def inverse(self) -> Self:
        """Return the hunk that undoes this one."""
        swapped = [PatchLine(_SWAPPED_SIGNS[line.sign], line.text) for line in self.lines]
        return replace(self, lines=swapped, lines_before=None)


def written_text(edit: Edit) -> str:
    """Return the file that one of the `WHOLE_WRITES` leaves."""
    if edit.kind == EditKind.WRITE:
        return edit.new
    return "".join(f"{line[1:]}\n" for line in edit.new.split("\n") if line.startswith("+"))


def hunks_of(patch: str) -> list[Hunk]:
    hunks = [Hunk()]
    for line in split_lines(patch):
        if line.startswith("@@"):
            if hunks[-1].lines:
                hunks.append(Hunk())
            _read_header(line, hunks[-1])
        elif not line:  # models leave out the space of an empty line of context
            hunks[-1].lines.append(PatchLine(" ", ""))
        elif line[0] in _SWAPPED_SIGNS:
            hunks[-1].lines.append(PatchLine(line[0], line[1:]))
    return [hunk for hunk in hunks if hunk.lines]


def fit(text: str, edit: Edit) -> list[Splice] | None:
    """Return what a replacement or a patch does to a text, in order. None if it does not fit."""
    if edit.kind == EditKind.PATCH:
        return fit_hunks(text, hunks_of(edit.new))
    old = edit.old
    new = edit.new
    if _line_end(text) == "\r\n" and "\r" not in old + new:  # the tools keep a file's line ends
        old = old.replace("\n", "\r\n")
        new = new.replace("\n", "\r\n")
    starts = occurrences(text, old)
    splices = [Splice(start, start + len(old), new) for start in starts]
    return (splices if edit.everywhere else splices[:1]) or None


def fit_hunks(text: str, hunks: Sequence[Hunk]) -> list[Splice] | None:
    """Return what hunks do to a text, each at the first place after the last. None if one does not fit."""
    line_end = _line_end(text)
    ended = text if text.endswith("\n") or not text else text + line_end
    splices: list[Splice] = []
    position = 0
    for hunk in hunks:
        start = _start_of(hunk, ended, position, line_end)
        if start is None:
            return None
        splices += _changes(hunk, start, line_end)
        position = start + len(_joined(hunk.old, line_end))
    if ended != text:  # a patch ends the last line
        splices.append(Splice(len(text), len(text), line_end))
        splices = _within(splices, len(text))
    return splices


def spliced(text: str, splices: Sequence[Splice]) -> str:
    parts: list[str] = []
    position = 0
    for splice in splices:
        parts += (text[position : splice.start], splice.new)
        position = splice.end
    return "".join((*parts, text[position:]))


def occurrences(text: str, part: str) -> list[int]:
    """Return where a part starts, without overlaps. An empty part occurs nowhere."""
    starts = []
    start = text.find(part) if part else -1
    while start >= 0:
        starts.append(start)
        start = text.find(part, start + len(part))
    return starts


def _read_header(line: str, hunk: Hunk) -> None:
    if numbered := _NUMBERED_HEADER.match(line):
        is_insertion = numbered[2] == ",0"
        hunk.lines_before = int(numbered[1]) if is_insertion else max(int(numbered[1]) - 1, 0)
    elif heading := line.strip("@ "):
        hunk.headings.append(heading)


def _start_of(hunk: Hunk, text: str, position: int, line_end: str) -> int | None:
    old = _joined(hunk.old, line_end)
    if hunk.lines_before is not None:
        numbered = len(text) - len(text.split("\n", hunk.lines_before)[-1])
        if numbered >= position and text.startswith(old, numbered):
            return numbered
    if not old:
        return len(text)
    for heading in hunk.headings:
        position = max(position, text.find(heading, position))
    if position == 0 and text.startswith(old):
        return 0
    found = text.find("\n" + old, max(position - 1, 0))
    return found + 1 if found >= 0 else None


def _changes(hunk: Hunk, start: int, line_end: str) -> Iterator[Splice]:
    """Yield a splice for each run of changed lines."""
    for is_context, group in groupby(hunk.lines, key=lambda line: line.sign == " "):
        run = Hunk(lines=list(group))
        end = start + len(_joined(run.old, line_end))
        if not is_context:
            yield Splice(start, end, _joined(run.new, line_end))
        start = end


def _within(splices: list[Splice], length: int) -> list[Splice]:
    """Cut splices that count on a last line end down to a text without one. The last splice adds that line end."""
    *changes, ending = splices
    cut = [Splice(min(each.start, length), min(each.end, length), each.new) for each in changes]
    if any(each.start <= length < each.end for each in changes):  # the last line is replaced anyway
        return cut
    before = sum(each.start <= length for each in changes)
    return [*cut[:before], ending, *cut[before:]]


def _joined(lines: Sequence[str], line_end: str) -> str:
    return "".join(line + line_end for line in lines)


def _line_end(text: str) -> str:
    """Return how a text's first line ends."""
    return "\r\n" if text.endswith("\r\n", 0, text.find("\n") + 1) else "\n"
