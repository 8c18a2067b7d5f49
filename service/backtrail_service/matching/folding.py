"""Text without the differences that a search ignores: letter case, escape codes and the form of accents."""

import re
import sys
import unicodedata
from functools import cache

import numpy as np
import stringzilla
from numpy.typing import NDArray

from backtrail_service.matching.visible import without_escapes

DOT_ABOVE = "\u0307".encode()
HAS_OUTLINE = b"\xf8\xf9\xfa\xfb\xfc"
"""Indexed along with each outline. No UTF-8 has these bytes."""

_DOTLESS_I = "ı".encode()
_END_OF_ESCAPE_CODE = re.compile(rb"\[?[0-?]*[ -/]*[ -~]?")
_LAST_ACCENT = 0x1FFFF


def fold(text: bytes) -> bytes:
    """Return the text case-folded, as Unicode defines it."""
    folded: bytes = stringzilla.utf8_uncased_fold(text)
    return folded


def loosely_folded(text: bytes) -> bytes:
    """Fold the text, and also merge i, İ and ı, which Unicode folding keeps apart and Python's `re` does not."""
    folded = fold(text)
    for mark, merged in ((DOT_ABOVE, b""), (_DOTLESS_I, b"i")):
        if mark[0] in folded and stringzilla.find(folded, mark) >= 0:  # one byte is ruled out several times faster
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
