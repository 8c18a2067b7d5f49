"""A block's signature: bits for the hashed grams of its case-folded text.

Grams of 4 bytes do most of the work. Pairs of bytes serve shorter queries. Joints, which are the bytes around each
gap between two words, tell a phrase of common words from those words apart.

A block with escape codes or separate accents does not look as it is written. It is also signed for its outline,
in which every way to write a phrase is the same.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple, SupportsInt

import numpy as np
from numpy.typing import NDArray

from backtrail_service.matching.folding import HAS_OUTLINE, loosely_folded, outline
from backtrail_service.matching.visible import ESCAPE, is_composed

_BITS_LOG = 15
BITS = 1 << _BITS_LOG

Bits = NDArray[np.intp]

_MULTIPLIER = np.uint32(2654435761)
_LONG_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_LONGEST_GRAM = 8
_MOST_BITS = 64  # more grams of one kind exclude nothing further
_FOURS_WITHOUT_PAIRS = 12
_SPACE = ord(" ")
_GAP = re.compile(rb" (?=[^ ])")
_JOINTS = np.dtype({"names": ["wide", "narrow"], "formats": ["<u8", "<u8"], "offsets": [0, 3], "itemsize": 16})
_STRIDE = 1 << 16  # keeps numpy's temporaries in the processor's cache


class Grams(NamedTuple):
    """The bits of each kind."""

    fours: Bits
    pairs: Bits
    joints: Bits


def gram_bits(folded: bytes | memoryview) -> Grams:
    """Return the bits of a text's grams. They are among those of any text that holds it."""
    fours = _grams(folded, 4)
    fours *= _MULTIPLIER
    fours >>= 32 - _BITS_LOG
    is_pair = np.zeros(1 << 16, np.bool_)
    is_pair[_grams(folded, 2).astype(np.intp)] = True
    pairs = np.flatnonzero(is_pair).astype(np.uint64) * _LONG_MULTIPLIER
    return Grams(fours.astype(np.intp), _two_bits(pairs), _joint_bits(folded))


def query_bits(folded: bytes) -> list[int]:
    """Return those of a query's `gram_bits` that are worth testing. For so few, numpy would take ten times as long."""
    fours = [folded[at : at + 4] for at in _some(range(len(folded) - 3))]
    bits = [_hash(four, _MULTIPLIER, 32) >> 32 - _BITS_LOG for four in fours]
    gaps = _some([gap.start() for gap in _GAP.finditer(folded)])
    joints = [folded[at - 5 : at + 3] for at in gaps if 5 <= at <= len(folded) - 3]
    joints += [b"\0\0" + folded[at - 2 : at + 4] for at in gaps if 2 <= at <= len(folded) - 4]
    bits += [_hash(joint, _LONG_MULTIPLIER, 64) >> 64 - _BITS_LOG for joint in joints]
    if len(fours) < _FOURS_WITHOUT_PAIRS:
        for at in range(len(folded) - 1):
            hashed = _hash(folded[at : at + 2], _LONG_MULTIPLIER, 64)
            bits += divmod(hashed >> 64 - 2 * _BITS_LOG, BITS)
    return bits


def _some(offsets: Sequence[int]) -> Sequence[int]:
    return offsets[:: len(offsets) // _MOST_BITS + 1]


def _hash(gram: bytes, multiplier: SupportsInt, width: int) -> int:
    return int.from_bytes(gram, "little") * int(multiplier) % (1 << width)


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


def _joint_bits(folded: bytes | memoryview) -> Bits:
    """Return two bits for each space that a word follows: of `abcde fg`, and of `de fgh`.

    The wide joint often spans three short words. The narrow one fits at the ends of a query.
    """
    is_space = np.frombuffer(folded, np.uint8) == _SPACE
    gaps = np.flatnonzero(is_space[:-1] > is_space[1:])
    # Both joints are gathered at once, from the 16 bytes that begin 5 before the gap.
    padded = b"".join((bytes(5), folded, bytes(10)))
    joints = np.ndarray((len(folded),), "V16", padded, 0, (1,))[gaps].view(_JOINTS)
    # Those that reach into the padding are left out.
    first_wide, end_wide, first_narrow, end_narrow = gaps.searchsorted((5, len(folded) - 2, 2, len(folded) - 3))
    wide = joints["wide"][first_wide:end_wide]
    narrow = joints["narrow"][first_narrow:end_narrow] << 16  # drops the last two of its 8 bytes
    hashes = np.concatenate([wide, narrow])
    hashes *= _LONG_MULTIPLIER
    hashes >>= 64 - _BITS_LOG
    return hashes.view(np.intp)


def _two_bits(hashes: NDArray[np.uint64]) -> Bits:
    return np.concatenate([hashes >> 64 - _BITS_LOG, hashes >> 64 - 2 * _BITS_LOG & BITS - 1]).view(np.intp)


def _grams(text: bytes | memoryview, size: int) -> NDArray[Any]:
    """Return the grams as numbers, in no order. They are copied in runs, since numpy is slow on overlapping ones."""
    offsets = range(min(size, len(text) + 1))
    return np.concatenate([np.frombuffer(text, f"<u{size}", (len(text) - at) // size, at) for at in offsets])
