"""What lets the cluster rule a record out of an exact search without reading its text.

Both kinds of evidence are made here, from folded bytes, so the cluster's own idea of letters plays no part. A text has
all the evidence of any part of it.

- A joint is a hash of the eight bytes around a gap between two words. Joints are indexed terms. They are few, and take
  a phrase straight to its records.
- A signature is a Bloom filter of a record's triples of bytes and its two-byte letters, which a script tests.
  Indexing those grams as terms would take the cluster about twice as long.
"""

import base64
import string
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail_service.matching.folding import loosely_folded, outline
from backtrail_service.matching.visible import ESCAPE, is_composed

Numbers = NDArray[np.intp]

OUTLINED = "outlined"

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_STRIDE = 1 << 16
_OVERLAP = 8

_HASH_BITS = 18
_MOST_BITS = 1 << _HASH_BITS
_FEWEST_BITS = 64
_BITS_A_BYTE = 4
_FULLEST = 0.22
"""A signature with no greater share of its bits set is halved."""
_LEADS_TWO_BYTES = bytes(byte >> 5 == 0b110 for byte in range(256))

_IS_LETTER = bytes(chr(byte) in string.ascii_lowercase for byte in range(256))
_IS_GAP = bytes(chr(byte) in string.whitespace + string.punctuation for byte in range(256))
_JOINT_BITS = 15
_JOINT_TERMS = np.frombuffer(
    b"".join(base64.b32encode((number << 1).to_bytes(2))[:3] + b" " for number in range(1 << _JOINT_BITS)), "S4"
)


class Evidence(NamedTuple):
    terms: str
    """Its joints, and `OUTLINED` if it has an outline."""
    signature: bytes


def evidence(text: bytes) -> Evidence:
    """Return a record's evidence. With escape codes or separate accents, that of its outline is added."""
    folded = loosely_folded(text)
    if ESCAPE not in text and is_composed(text):
        return Evidence(joints(folded), _signature(folded))
    folded += outline(text)
    return Evidence(f"{OUTLINED} {joints(folded)}", _signature(folded))


def joints(folded: bytes) -> str:
    """Return the terms of a text's joints, each once, with spaces between them."""
    numbers: set[int] = set()
    for stretch in _stretches(folded):
        numbers.update(_joint_numbers(stretch).tolist())
    return _JOINT_TERMS[list(numbers)].tobytes().decode()


def query_hashes(folded: bytes, most: int) -> list[int]:
    """Return up to `most` hashes whose bits are set in the signature of each text that holds these bytes."""
    distinct = list(dict.fromkeys((_gram_hashes(folded) & _MOST_BITS - 1).tolist()))
    return distinct[:: len(distinct) // (most + 1) + 1]


def _signature(folded: bytes) -> bytes:
    """Return a text's Bloom filter. Its size is a power of two, and a gram's bit is its hash modulo that size."""
    size = min(1 << (_BITS_A_BYTE * len(folded) + _FEWEST_BITS - 1).bit_length(), _MOST_BITS)
    present = np.zeros(size, np.bool_)
    for stretch in _stretches(folded):
        present[_gram_hashes(stretch) & size - 1] = True
    while size > _FEWEST_BITS and np.count_nonzero(present) <= _FULLEST * size:
        size //= 2
        present = present[:size] | present[size:]
    return np.packbits(present, bitorder="little").tobytes()


def _stretches(folded: bytes) -> list[bytes]:
    """Cut a text so that numpy's temporaries stay small. Each gram and joint is whole in some stretch."""
    return [folded[start : start + _STRIDE + _OVERLAP] for start in range(0, len(folded), _STRIDE)]


def _gram_hashes(folded: bytes) -> Numbers:
    """Return two hashes for each gram. Only their lowest `_HASH_BITS` count."""
    grams = _at_each_offset(folded + b"\0", 4).astype(np.uint64)
    grams &= 0xFFFFFF
    if not folded.isascii():
        is_letter = np.frombuffer(folded[:-1].translate(_LEADS_TWO_BYTES), np.bool_)
        grams = np.concatenate([grams, _at_each_offset(folded, 2)[is_letter]])
    grams *= _MULTIPLIER
    return np.concatenate([grams >> 64 - _HASH_BITS, grams >> 64 - 2 * _HASH_BITS]).view(np.intp)


def _joint_numbers(folded: bytes) -> Numbers:
    """A joint is a space or a punctuation mark with two letters on each side, in the middle of eight bytes."""
    eights = _at_each_offset(folded, 8)
    is_letter = np.frombuffer(folded.translate(_IS_LETTER), np.bool_)
    is_gap = np.frombuffer(folded.translate(_IS_GAP), np.bool_)
    begins_two_letters = is_letter[:-1] & is_letter[1:]
    count = len(eights)
    is_joint = begins_two_letters[1:][:count] & is_gap[3:][:count] & begins_two_letters[4:][:count]
    numbers: Numbers = (eights[is_joint] * _MULTIPLIER >> 64 - _JOINT_BITS).view(np.intp)
    return numbers


def _at_each_offset(text: bytes, size: int) -> NDArray[Any]:
    """Return so many bytes as a number, at each offset, without copying."""
    return np.ndarray((max(len(text) - size + 1, 0),), f"<u{size}", text, 0, (1,))
