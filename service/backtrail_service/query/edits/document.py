"""A text whose lines keep their marks while it is edited."""

from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from backtrail_service.query.edits.alignment import align, split_lines
from backtrail_service.query.edits.hunks import Splice, spliced

Mark = TypeVar("Mark")


class Removed(NamedTuple, Generic[Mark]):
    line: str
    mark: Mark


class _Region(NamedTuple):
    """Whole lines, and the splices within them."""

    start: int
    end: int
    splices: list[Splice]


def normalised(text: str) -> str:
    """Return a text with a line feed, and nothing else, at the end of each line."""
    text = text.replace("\r\n", "\n")
    return text if text.endswith("\n") or not text else f"{text}\n"


class Document(Generic[Mark]):
    """The text must be `normalised`, and have a mark for each line."""

    def __init__(self, text: str, marks: list[Mark]) -> None:
        self.text = text
        self.marks = marks

    def rewrite(self, text: str, mark: Mark) -> list[Removed[Mark]]:
        """Take another text. Lines that both have keep their marks."""
        return self.apply([Splice(0, len(self.text), text)], mark)

    def apply(self, splices: Sequence[Splice], mark: Mark) -> list[Removed[Mark]]:
        """Make the changes, give `mark` to the lines that are new, and return those that are gone."""
        removed: list[Removed[Mark]] = []
        marks: list[Mark] = []
        changes: list[Splice] = []
        position = 0
        line = 0
        for start, end, inner in self._regions(splices):
            kept = self.text.count("\n", position, start)
            marks += self.marks[line : line + kept]
            line += kept

            old = self.text[start:end]
            new = normalised(spliced(old, [Splice(each.start - start, each.end - start, each.new) for each in inner]))
            old_lines = split_lines(old)
            new_lines = split_lines(new)
            pairs = align(old_lines, new_lines)
            marks += (self.marks[line + pairs[index]] if index in pairs else mark for index in range(len(new_lines)))
            gone = set(range(len(old_lines))) - set(pairs.values())
            removed += (Removed(old_lines[index], self.marks[line + index]) for index in sorted(gone))

            changes.append(Splice(start, end, new))
            line += len(old_lines)
            position = end
        self.text = spliced(self.text, changes)
        self.marks = marks + self.marks[line:]
        return removed

    def _regions(self, splices: Sequence[Splice]) -> Iterator[_Region]:
        """Widen splices to whole lines, and join those that share one."""
        region = None
        for splice in splices:
            if region and splice.start < region.end:
                region.splices.append(splice)
                if splice.end >= region.end:
                    region = region._replace(end=self._end_of_lines(splice))
                continue
            if region:
                yield region
            region = _Region(self.text.rfind("\n", 0, splice.start) + 1, self._end_of_lines(splice), [splice])
        if region:
            yield region

    def _end_of_lines(self, splice: Splice) -> int:
        leaves_line_end = splice.new.endswith("\n") if splice.new else self._starts_line(splice.start)
        if self._starts_line(splice.end) and leaves_line_end:
            return splice.end
        return self.text.find("\n", splice.end) + 1 or len(self.text)

    def _starts_line(self, position: int) -> bool:
        return position == 0 or self.text[position - 1] == "\n"
