"""The terms by which the cluster rules records out of an exact search. A text has all the terms of any part of it.

They are made here, from folded bytes, so the cluster's own idea of letters and their case plays no part. Each is three
printable characters, and is sent once for a record, however often it occurs there.

- A trigram begins at each pair of bytes that are not blank. A query of two bytes is the beginning of one.
- A joint is a hash of the eight bytes around the start of a word. Joints tell a phrase from its common words.
"""

import string
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backtrail_service.matching.folding import HAS_OUTLINE, loosely_folded, outline
from backtrail_service.matching.visible import ESCAPE, is_composed

Terms = NDArray[np.uint32]
"""Each is its three characters and a space, read as a little-endian number."""

_SPACE = ord(" ")
_TERM_END = np.uint32(_SPACE << 24)
_BLANK = "Z"
_JOINT_MARKS = "WXY"
_STAND_INS = "ABCDEFGHIJKLMNOPQRSTUV"
"""For bytes that are not printable in JSON. Folded text has no capitals, so those are free."""
_AS_THEY_ARE = string.ascii_lowercase + string.digits + string.punctuation.replace('"', "").replace("\\", "")
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_BEFORE_JOINT = 4
_STRIDE = 1 << 16
_OVERLAP = 8


def _symbol(byte: int) -> str:
    character = chr(byte)
    if character in _AS_THEY_ARE:
        return character
    if character in string.whitespace:
        return _BLANK
    return _STAND_INS[byte % len(_STAND_INS)]


def _joint_terms() -> Terms:
    symbols = _AS_THEY_ARE + _STAND_INS
    terms = "".join(f"{mark}{second}{third} " for mark in _JOINT_MARKS for second in symbols for third in symbols)
    return np.frombuffer(terms.encode(), "<u4")


_SYMBOLS = "".join(map(_symbol, range(256))).encode()
_IS_IN_WORD = bytes(chr(byte).isalnum() and byte < 0x80 for byte in range(256))
_JOINTS = _joint_terms()


def indexed_terms(text: bytes) -> str:
    """Return the terms of a record's text, with spaces between them."""
    folded = loosely_folded(text)
    if ESCAPE in text or not is_composed(text):
        folded += b" " + HAS_OUTLINE + outline(text)
    folded += b" "  # so that its last pair begins a trigram
    terms = _distinct_terms(folded[: _STRIDE + _OVERLAP])
    for start in range(_STRIDE, len(folded), _STRIDE):
        terms = np.union1d(terms, _distinct_terms(folded[start : start + _STRIDE + _OVERLAP]))
    return terms.tobytes().decode()


def query_terms(folded: bytes, most: int) -> list[str]:
    """Return up to `most` trigrams, and as many joints, that every text has which holds these bytes."""
    terms = []
    for kind in (_trigrams(folded), _joints(folded)):
        distinct = list(dict.fromkeys(kind.tobytes().decode().split()))
        terms += distinct[:: len(distinct) // (most + 1) + 1]
    return terms


def last_pair(folded: bytes) -> str:
    """Return how the trigram begins that the last two bytes begin, or nothing if they begin none."""
    pair = folded[-2:].translate(_SYMBOLS).decode()
    return pair if len(pair) == 2 and _BLANK not in pair else ""


def _distinct_terms(folded: bytes) -> Terms:
    terms = np.concatenate([_trigrams(folded), _joints(folded)])
    terms.sort()
    is_first = np.ones(len(terms), np.bool_)
    is_first[1:] = terms[1:] != terms[:-1]
    return terms[is_first]


def _trigrams(folded: bytes) -> Terms:
    symbols = folded.translate(_SYMBOLS) + b" "
    is_filled = np.frombuffer(symbols, np.uint8) != ord(_BLANK)
    fours = _at_each_offset(symbols, 4)[is_filled[:-3] & is_filled[1:-2]]
    trigrams: Terms = fours & np.uint32(0xFFFFFF) | _TERM_END
    return trigrams


def _joints(folded: bytes) -> Terms:
    eights = _at_each_offset(folded, 8)
    is_in_word = np.frombuffer(folded.translate(_IS_IN_WORD), np.bool_)
    is_word_start = is_in_word[_BEFORE_JOINT:] > is_in_word[_BEFORE_JOINT - 1 : -1]
    hashes = eights[is_word_start[: len(eights)]] * _MULTIPLIER >> np.uint64(32)
    joints: Terms = _JOINTS[hashes % np.uint64(len(_JOINTS))]
    return joints


def _at_each_offset(text: bytes, size: int) -> NDArray[Any]:
    """Return so many bytes as a number, at each offset, without copying."""
    return np.ndarray((max(len(text) - size + 1, 0),), f"<u{size}", text, 0, (1,))
