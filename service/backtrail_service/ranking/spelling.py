"""Choosing the word that was meant, among those of some masked texts."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from rapidfuzz import process
from rapidfuzz.distance import OSA

from backtrail_service.matching.terms import indexed_text

LARGEST_RECORD = 100_000
"""In bytes. A larger one is not read for a spelling."""
_SHORTEST_WITH_TWO_SLIPS = 8
_WORD = re.compile(r"\w+")


def most_slips(word: str) -> int:
    return 2 if len(word) >= _SHORTEST_WITH_TWO_SLIPS else 1


def near_words(word: str, text: str) -> Iterator[str]:
    """Yield the other words of a text, and the parts of its identifiers, that are within a slip or two of this one."""
    indexed = indexed_text(text)
    written = {*_WORD.findall(indexed), *_WORD.findall(indexed.replace("_", " "))}
    near = process.extract_iter(word, written, scorer=OSA.distance, processor=str.lower, score_cutoff=most_slips(word))
    return (each for each, slips, _ in near if slips)


def likeliest(word: str, popularity: Counter[str]) -> str:
    """Choose by the fewest slips, then by the most records, then by the letter case that was typed."""

    def unlikeliness(near: str) -> tuple[int, int, int, str]:
        return OSA.distance(word.lower(), near.lower()), -popularity[near], OSA.distance(word, near), near

    return min(popularity, key=unlikeliness)


def plain(word: str) -> str:
    """Return a Latin word without its accents, as the index has it, and any other as it is."""
    bare = "".join(each for each in unicodedata.normalize("NFD", word) if not unicodedata.combining(each))
    return bare if bare.isascii() else word
