"""A block's signature: bits for the hashed grams of its case-folded text.

Grams of 4 bytes do most of the work. Pairs of bytes serve shorter queries. The 8 bytes after each space tell
a phrase of common words from those words apart.

A block with escape codes or separate accents does not look as it is written. It is also signed for its outline,
in which every way to write a phrase is the same.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail_service.matching.folding import HAS_OUTLINE, loosely_folded, outline
from backtrail_service.matching.visible import ESCAPE, is_composed

_BITS_LOG = 15
BITS = 1 << _BITS_LOG

Bits = NDArray[np.intp]

_MULTIPLIER = np.uint32(2654435761)
_LONG_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_LONGEST_GRAM = 9
_MOST_BITS = 64  # more grams of one kind exclude nothing further
_FOURS_WITHOUT_PAIRS = 12
_SPACE = ord(" ")
_STRIDE = 1 << 16  # keeps numpy's temporaries in the processor's cache


class Grams(NamedTuple):
    """The bits of each kind."""

    fours: Bits
    pairs: Bits
    eights: Bits


def gram_bits(folded: bytes | memoryview) -> Grams:
    """Return the bits of a text's grams. They are among those of any text that holds it."""
    fours = _grams(folded, 4) * _MULTIPLIER
    fours >>= 32 - _BITS_LOG
    is_pair = np.zeros(1 << 16, np.bool_)
    is_pair[_grams(folded, 2).astype(np.intp)] = True
    pairs = np.flatnonzero(is_pair).astype(np.uint64) * _LONG_MULTIPLIER
    is_space = _grams(folded, 1)[:-7] == _SPACE
    word_starts = np.flatnonzero(is_space[:-1] > is_space[1:]) + 1
    eights = _grams(folded, 8)[word_starts] * _LONG_MULTIPLIER
    return Grams(fours.astype(np.intp), _two_bits(pairs), _two_bits(eights))


def query_bits(folded: bytes) -> Bits:
    """Return those of a query's bits that are worth testing."""
    grams = gram_bits(folded)
    kinds = (grams.fours, grams.eights) if len(grams.fours) >= _FOURS_WITHOUT_PAIRS else grams
    return np.concatenate([kind[:: len(kind) // _MOST_BITS + 1] for kind in kinds])


def signature(text: bytes) -> bytes:
    """Return the bits of a block's text, packed."""
    present = np.zeros(BITS, np.bool_)
    _set_bits(present, loosely_folded(text))
    if ESCAPE in text or not is_composed(text):
        _set_bits(present, HAS_OUTLINE + outline(text))
    return np.packbits(present).tobytes()


def _set_bits(present: NDArray[np.bool_], folded: bytes) -> None:
    view = memoryview(folded)
    for start in range(0, len(view), _STRIDE):
        for bits in gram_bits(view[start : start + _STRIDE + _LONGEST_GRAM]):
            present[bits] = True


def _two_bits(hashes: NDArray[np.uint64]) -> Bits:
    return np.concatenate([hashes >> 64 - _BITS_LOG, hashes >> 64 - 2 * _BITS_LOG & BITS - 1]).astype(np.intp)


def _grams(text: bytes | memoryview, size: int) -> NDArray[Any]:
    """Return the grams as numbers, one at each offset, without copying."""
    return np.ndarray((max(len(text) - size + 1, 0),), f"<u{size}", text, 0, (1,))
