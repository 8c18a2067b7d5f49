"""A block's signature: bits for the hashed grams of its case-folded text.

Grams of 4 bytes do most of the work. Pairs of bytes serve shorter queries. The 8 bytes after each space tell
a phrase of common words from those words apart.

A block with escape codes or separate accents does not look as it is written. It is also signed for its outline,
in which every way to write a phrase is the same.
"""

import re
import sys
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import stringzilla
from numpy.typing import NDArray

from backtrail_service.matching.visible import ESCAPE, is_composed, without_escapes

_BITS_LOG = 15
BITS = 1 << _BITS_LOG

Bits = NDArray[np.intp]

_MULTIPLIER = np.uint32(2654435761)
_LONG_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_LONGEST_GRAM = 9
_MOST_BITS = 64  # more grams of one kind exclude nothing further
_FOURS_WITHOUT_PAIRS = 12
_SPACE = ord(" ")
DOT_ABOVE, _DOTLESS_I = "\u0307".encode(), "ı".encode()
_STRIDE = 1 << 16  # keeps numpy's temporaries in the processor's cache
_END_OF_ESCAPE_CODE = re.compile(rb"\[?[0-?]*[ -/]*[ -~]?")
_LAST_ACCENT = 0x1FFFF

HAS_OUTLINE = b"\xf8\xf9\xfa\xfb\xfc"
"""Signed along with each outline. No UTF-8 has these bytes."""


class Grams(NamedTuple):
    """The bits of each kind."""

    fours: Bits
    pairs: Bits
    eights: Bits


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


def outline(text: bytes) -> bytes:
    """Return the text loosely folded, with no escape codes and no accents.

    Accents are dropped, not joined, since one at the start of a record would join the record before it.
    """
    folded = loosely_folded(without_escapes(text))
    if folded.isascii():
        return folded
    decomposed = stringzilla.utf8_norm(folded, "NFD").decode(errors="replace")
    codes = np.frombuffer(decomposed.encode("utf-32-le"), "<u4")
    kept: bytes = codes[~_is_accent()[codes]].tobytes()
    return kept.decode("utf-32-le").encode()


def outline_of_query(query: bytes) -> bytes:
    """Return what a block's outline holds if one of its records looks as if it held the query.

    Records lie end to end, so one that is cut inside an escape code takes the start of the next for the rest of
    that code. As much of the query as could be taken so is left out.
    """
    return _END_OF_ESCAPE_CODE.sub(b"", outline(query), count=1)


@cache
def _is_accent() -> NDArray[np.bool_]:
    """Return, by code point, whether normalising can move the character past another."""
    table = np.zeros(sys.maxunicode + 1, np.bool_)
    table[[code for code in range(_LAST_ACCENT) if unicodedata.combining(chr(code))]] = True
    return table


def gram_bits(folded: bytes | memoryview) -> Grams:
    """Those of a text are among those of any text that holds it."""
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
    """Those that are worth testing."""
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
    """As numbers, one at each offset, without copying."""
    return np.ndarray((max(len(text) - size + 1, 0),), f"<u{size}", text, 0, (1,))
