"""Telling which lines of two texts are the same lines.

Lines that both texts have once are paired wherever they stand, and their equal neighbours with them (Heckel's
method), which follows moves in linear time. What is left between the pairs goes to a diff of bounded size.
"""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import groupby

from rapidfuzz.distance import LCSseq

Pairs = dict[int, int]
"""For a line of the new text, the index of the same line in the old one."""

_LARGEST_DIFF = 100_000_000
"""Old lines times new lines. A diff takes a bit of memory for each."""
_FEWEST_TELLING_CHARACTERS = 6
_LONGEST_CHANGED_BLOCK = 50


def split_lines(text: str) -> list[str]:
    """Return a text's lines, without their ends. As for git, only a line feed ends one."""
    if not text:
        return []
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n")


def is_telling(line: str) -> bool:
    """Return whether a line says enough to be known without its neighbours, unlike `}` or `else:`."""
    return len(line.strip()) >= _FEWEST_TELLING_CHARACTERS and any(map(str.isalnum, line))


def landmarks(lines: Sequence[str]) -> dict[str, int]:
    """Return the index of each telling line that occurs once."""
    indexes: dict[str, int | None] = {}
    for index, line in enumerate(lines):
        indexes[line] = None if line in indexes else index
    return {line: index for line, index in indexes.items() if index is not None and is_telling(line)}


def align(old: Sequence[str], new: Sequence[str]) -> Pairs:
    """Pair the lines of two versions of one text."""
    pairing = _Pairing(old, new)
    has_text_put_before = new[len(new) - len(old) :] == old and new[: len(old)] != old
    if not has_text_put_before:
        pairing.extend(0, 0, 1)
    # A `}` at the top of the shared ending may close other blocks in the two texts, so the landmarks choose first.
    certain = pairing.shared_ending()
    while certain and not has_text_put_before and not is_telling(new[-certain]):
        certain -= 1
    pairing.extend(len(old) - certain, len(new) - certain, 1)
    if len(pairing.pairs) == min(len(old), len(new)):
        return pairing.pairs
    anchors = pairing.shared_landmarks()
    pairing.grow_down(anchors)
    pairing.extend(len(old) - certain - 1, len(new) - certain - 1, -1)
    pairing.grow_up(anchors)
    pairing.fill_gaps()
    return pairing.pairs


def place(excerpt: Sequence[str], whole: Sequence[str], marks: Mapping[str, int]) -> Pairs:
    """Pair an excerpt's lines with those of a whole text, whose `landmarks` are given, where they still stand."""
    pairing = _Pairing(excerpt, whole)
    anchors = {marks[line]: index for line, index in landmarks(excerpt).items() if line in marks}
    pairing.grow_down(anchors)
    pairing.grow_up(anchors)
    return pairing.pairs


class _Pairing:
    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self._old = old
        self._new = new
        self._taken: set[int] = set()
        self.pairs: Pairs = {}

    def extend(self, old_index: int, new_index: int, step: int) -> None:
        """Pair lines from here on, up or down, while they are equal and free."""
        while 0 <= old_index < len(self._old) and 0 <= new_index < len(self._new):
            if self._old[old_index] != self._new[new_index] or old_index in self._taken or new_index in self.pairs:
                return
            self._pair(old_index, new_index)
            old_index += step
            new_index += step

    def shared_ending(self) -> int:
        """Return how many free lines at the ends of both texts are equal. Only their beginnings are paired so far."""
        most = min(len(self._old), len(self._new)) - len(self.pairs)
        return next((count for count in range(most) if self._old[-count - 1] != self._new[-count - 1]), most)

    def shared_landmarks(self) -> Pairs:
        in_old = landmarks(self._old)
        anchors = {index: in_old[line] for line, index in landmarks(self._new).items() if line in in_old}
        return {new: old for new, old in anchors.items() if new not in self.pairs and old not in self._taken}

    def grow_down(self, anchors: Pairs) -> None:
        """Pair the anchors and what follows them. That comes first, since a closing line goes with what is above."""
        for new_index, old_index in anchors.items():
            self._pair(old_index, new_index)
        for new_index, old_index in anchors.items():
            self.extend(old_index + 1, new_index + 1, 1)
        for new_index, old_index in list(self.pairs.items()):
            old_end = _end_of_block(self._old, old_index + 1, self._taken)
            new_end = _end_of_block(self._new, new_index + 1, self.pairs)
            if old_end and new_end:
                self.extend(old_end, new_end, 1)

    def grow_up(self, anchors: Pairs) -> None:
        for new_index, old_index in anchors.items():
            self.extend(old_index - 1, new_index - 1, -1)

    def fill_gaps(self) -> None:
        """Diff each stretch of free new lines with the free old lines that follow the same neighbour."""
        for gap in list(self._free_stretches()):
            start = self.pairs[gap.start - 1] + 1 if gap.start else 0
            stop = start
            while stop < len(self._old) and stop not in self._taken:
                stop += 1
            if 0 < (stop - start) * len(gap) <= _LARGEST_DIFF:
                self._diff(range(start, stop), gap)

    def _free_stretches(self) -> Iterator[range]:
        for is_paired, stretch in groupby(range(len(self._new)), key=self.pairs.__contains__):
            if not is_paired:
                indexes = list(stretch)
                yield range(indexes[0], indexes[-1] + 1)

    def _diff(self, old: range, new: range) -> None:
        numbers: dict[str, int] = {}
        old_numbers = [numbers.setdefault(self._old[index], len(numbers)) for index in old]
        new_numbers = [numbers.setdefault(self._new[index], len(numbers)) for index in new]
        for block in LCSseq.editops(old_numbers, new_numbers).as_matching_blocks():
            indexes = new[block.b : block.b + block.size]
            # A bare `}` among changed lines is a chance match, unless it has kept its place.
            is_in_place = len(old) == len(new) and block.a == block.b
            if is_in_place or block.size > 2 or any(is_telling(self._new[index]) for index in indexes):
                for offset, index in enumerate(indexes):
                    self._pair(old[block.a + offset], index)

    def _pair(self, old_index: int, new_index: int) -> None:
        self.pairs[new_index] = old_index
        self._taken.add(old_index)


def _end_of_block(lines: Sequence[str], start: int, paired: Container[int]) -> int | None:
    """Return the line that closes the block in which some free lines stand, if it is near."""
    depth = math.inf
    for index in range(start, min(start + _LONGEST_CHANGED_BLOCK, len(lines))):
        if index in paired:
            return None
        content = lines[index].lstrip()
        if content:
            indent = len(lines[index]) - len(content)
            if indent < depth and content.startswith(("}", ")", "]")):
                return index
            depth = min(depth, indent)
    return None
