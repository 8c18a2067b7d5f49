"""Finding the memories of a scope that say nearly the same as a text.

Inverted lists of words and of n-grams, kept in RAM, give a text's exact overlap with every memory at once.
"""

import re
from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from backtrail_service.matching.terms import indexed_text
from backtrail_service.memory.model import Memory
from backtrail_service.memory.search.grams import Floats, count_grams
from backtrail_service.memory.settings import Settings

_WORD = re.compile(r"\w+")
_TEXTS_AT_ONCE = 1000
_TOLERATED_HOLES = 256
_ROUNDING = 1e-12  # a cosine that is exactly at the threshold may be computed just under it


class Likeness(NamedTuple):
    id: int
    similarity: float
    measure: str


class Likenesses(NamedTuple):
    closest: list[Likeness]
    """The best first, then by id."""
    total: int


class DuplicateIndex:
    """Each text has a slot. A removed one leaves a hole, which matches nothing."""

    def __init__(self, memories: Sequence[Memory]) -> None:
        self._slots: dict[int, int] = {}
        self._ids = array("q")
        self._word_counts = array("d")
        self._norms = array("d")
        self._by_word: defaultdict[str, array[int]] = defaultdict(partial(array, "I"))
        self._by_gram: defaultdict[int, bytearray] = defaultdict(bytearray)
        """A slot is listed as often as its text has the gram."""
        for start in range(0, len(memories), _TEXTS_AT_ONCE):
            self.add(memories[start : start + _TEXTS_AT_ONCE])

    @property
    def is_worn(self) -> bool:
        return len(self._ids) > 2 * len(self._slots) + _TOLERATED_HOLES

    def add(self, memories: Sequence[Memory]) -> None:
        first, counted = len(self._ids), count_grams([memory.text for memory in memories])
        for slot, memory in enumerate(memories, first):
            words = _words(memory.text)
            self._slots[memory.id] = slot
            self._ids.append(memory.id)
            self._word_counts.append(len(words) or np.inf)
            for word in words:
                self._by_word[word].append(slot)
        self._norms.extend(counted.norms.tolist())
        grams, starts = np.unique(np.repeat(counted.grams, counted.counts), return_index=True)
        slots = np.repeat(counted.owners + first, counted.counts).astype(np.uintc)
        data, bounds = slots.tobytes(), [*(starts * slots.itemsize).tolist(), slots.nbytes]
        for gram, (start, end) in zip(grams.tolist(), pairwise(bounds), strict=True):
            self._by_gram[gram] += data[start:end]

    def remove(self, memory_id: int) -> None:
        if (slot := self._slots.pop(memory_id, None)) is not None:
            self._word_counts[slot] = self._norms[slot] = np.inf

    def near(self, text: str, settings: Settings, most: int) -> Likenesses:
        jaccard = self._jaccard(text)
        by_words = jaccard >= settings.duplicate_jaccard
        cosine = self._cosine(text) if settings.duplicate_cosine < 1 else np.zeros(len(jaccard))
        slots = np.flatnonzero(by_words | (cosine >= settings.duplicate_cosine - _ROUNDING))
        similarity, ids = np.where(by_words, jaccard, np.minimum(cosine, 1)), np.array(self._ids)
        best = slots[np.lexsort((ids[slots], -similarity[slots]))[:most]]
        closest = [Likeness(int(ids[n]), float(similarity[n]), "jaccard" if by_words[n] else "cosine") for n in best]
        return Likenesses(closest, len(slots))

    def _jaccard(self, text: str) -> Floats:
        words = _words(text)
        shared = self._tally(b"".join(self._by_word[word] for word in words if word in self._by_word))
        return cast(Floats, shared / (np.array(self._word_counts) + len(words) - shared))

    def _cosine(self, text: str) -> Floats:
        asked, products = count_grams([text]), np.zeros(len(self._ids))
        by_count = defaultdict(list)
        for gram, count in zip(asked.grams.tolist(), asked.counts.tolist(), strict=True):
            if gram in self._by_gram:
                by_count[count].append(self._by_gram[gram])
        for count, lists in by_count.items():
            products += count * self._tally(b"".join(lists))
        return cast(Floats, products / (np.array(self._norms) * asked.norms[0]))

    def _tally(self, slots: bytes) -> Floats:
        return np.bincount(np.frombuffer(slots, np.uintc), minlength=len(self._ids)).astype(np.float64)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(indexed_text(text).lower()))
