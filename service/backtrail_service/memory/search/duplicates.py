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
    """The words and n-grams of one scope's memories.

    Each text has a slot. A removed one leaves a hole, whose infinite word count and norm make it match nothing.
    """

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
        """Whether it has so many holes that it should be rebuilt."""
        return len(self._ids) > 2 * len(self._slots) + _TOLERATED_HOLES

    def add(self, memories: Sequence[Memory]) -> None:
        first_slot = len(self._ids)
        for slot, memory in enumerate(memories, first_slot):
            words = _words(memory.text)
            self._slots[memory.id] = slot
            self._ids.append(memory.id)
            self._word_counts.append(len(words) or np.inf)
            for word in words:
                self._by_word[word].append(slot)
        self._add_grams([memory.text for memory in memories], first_slot)

    def _add_grams(self, texts: Sequence[str], first_slot: int) -> None:
        """Extend each gram's list by one slice of bytes, which is far quicker than a slot at a time."""
        counted = count_grams(texts)
        self._norms.extend(counted.norms.tolist())
        grams, starts = np.unique(np.repeat(counted.grams, counted.counts), return_index=True)
        slots = np.repeat(counted.owners + first_slot, counted.counts).astype(np.uintc)
        data = slots.tobytes()
        byte_bounds = [*(starts * slots.itemsize).tolist(), slots.nbytes]
        for gram, (start, end) in zip(grams.tolist(), pairwise(byte_bounds), strict=True):
            self._by_gram[gram] += data[start:end]

    def remove(self, memory_id: int) -> None:
        slot = self._slots.pop(memory_id, None)
        if slot is not None:
            self._word_counts[slot] = np.inf
            self._norms[slot] = np.inf

    def near(self, text: str, settings: Settings, limit: int) -> Likenesses:
        """Return the closest near-duplicates of the text, and how many there are in all."""
        jaccard = self._jaccard(text)
        cosine = self._cosine(text) if settings.duplicate_cosine < 1 else np.zeros(len(jaccard))
        near_by_words = jaccard >= settings.duplicate_jaccard
        near_by_grams = cosine >= settings.duplicate_cosine - _ROUNDING
        slots = np.flatnonzero(near_by_words | near_by_grams)
        similarity = np.where(near_by_words, jaccard, np.minimum(cosine, 1))
        ids = np.array(self._ids)
        best_first = np.lexsort((ids[slots], -similarity[slots]))
        closest = []
        for slot in slots[best_first[:limit]]:
            measure = "jaccard" if near_by_words[slot] else "cosine"
            closest.append(Likeness(int(ids[slot]), float(similarity[slot]), measure))
        return Likenesses(closest, total=len(slots))

    def _jaccard(self, text: str) -> Floats:
        words = _words(text)
        shared = self._tally(b"".join(self._by_word[word] for word in words if word in self._by_word))
        return cast(Floats, shared / (np.array(self._word_counts) + len(words) - shared))

    def _cosine(self, text: str) -> Floats:
        asked = count_grams([text])
        products = np.zeros(len(self._ids))
        # Grams that the text has equally often are tallied together.
        by_count = defaultdict(list)
        for gram, count in zip(asked.grams.tolist(), asked.counts.tolist(), strict=True):
            if gram in self._by_gram:
                by_count[count].append(self._by_gram[gram])
        for count, lists in by_count.items():
            products += count * self._tally(b"".join(lists))
        return cast(Floats, products / (np.array(self._norms) * asked.norms[0]))

    def _tally(self, slots: bytes) -> Floats:
        """Return how often each slot occurs in a packed list of slots."""
        return np.bincount(np.frombuffer(slots, np.uintc), minlength=len(self._ids)).astype(np.float64)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(indexed_text(text).lower()))
