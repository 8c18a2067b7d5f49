"""A block's signature: one bit for each hashed 4-byte gram of its case-folded text."""

from dataclasses import dataclass

import numpy as np
import stringzilla
from numpy.typing import NDArray

BITS = 1 << 15
GRAM = 4

_MULTIPLIER = np.uint32(2654435761)
_SHIFT = 17
DOT_ABOVE, _DOTLESS_I = "\u0307".encode(), "ı".encode()
_STRIDE = 1 << 15  # keeps numpy's temporaries in the processor's cache


@dataclass(frozen=True)
class AllOf:
    needs: tuple["Need", ...]


@dataclass(frozen=True)
class AnyOf:
    needs: tuple["Need", ...]


Need = bytes | AllOf | AnyOf
"""What a text must contain if it is to match, as `loosely_folded` strings."""


def fold(text: bytes) -> bytes:
    folded: bytes = stringzilla.utf8_uncased_fold(text)
    return folded


def loosely_folded(text: bytes) -> bytes:
    """Also merges i, İ and ı, which Unicode folding keeps apart and Python's `re` does not."""
    folded = fold(text)
    for mark, merged in ((DOT_ABOVE, b""), (_DOTLESS_I, b"i")):
        if stringzilla.find(folded, mark) >= 0:
            folded = folded.replace(mark, merged)
    return folded


def gram_bits(folded: bytes | memoryview) -> NDArray[np.intp]:
    grams = np.ndarray((max(len(folded) - GRAM + 1, 0),), "<u4", folded, 0, (1,))
    hashes: NDArray[np.uint32] = grams * _MULTIPLIER
    hashes >>= _SHIFT
    return hashes.astype(np.intp)


def signature(text: bytes) -> bytes:
    folded, present = memoryview(loosely_folded(text)), np.zeros(BITS, np.bool_)
    for start in range(0, len(folded), _STRIDE):
        present[gram_bits(folded[start : start + _STRIDE + GRAM - 1])] = True
    return np.packbits(present).tobytes()
