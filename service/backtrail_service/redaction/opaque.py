"""Telling a long random string from a git hash, a UUID, a path or an identifier."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

import stringzilla

from backtrail_service.redaction.model import Span

LONG = 40

_SEGMENT = re.compile(rb"[A-Za-z0-9]+")
_GIT_HASH = re.compile(rb"[0-9a-f]{40}|[0-9a-f]{64}|[0-9A-F]{40}")
_WORD = re.compile(rb"[A-Z]?[a-z]{3,20}")
_URL_BEFORE = re.compile(rb"https?:(?:/[^\s\"'<>]*)?\Z")
_LONGEST_URL = 2000
# A run is masked whole if so much of it is jumbled.
_LEAST_JUMBLED_SHARE = 0.6
_LEAST_JUMBLED_BYTES = 24
# A segment reads as words if they cover this share of it, with so many of its bytes to each word.
_LEAST_WORD_SHARE = 0.7
_LEAST_BYTES_PER_WORD = 4
_RUN_BYTES_AS_X = bytes(ord("x") if re.match(rb"[\w+/-]", bytes([byte])) else ord(" ") for byte in range(256))
_LONG_RUN = b"x" * LONG
_JOINTS_AS_SPACES = bytes.maketrans(b"_+/-", b"    ")


def has_long_run(text: bytes) -> bool:
    """Tell whether the text has `LONG` letters, digits and `_+/-` in a row."""
    return _LONG_RUN in text.translate(_RUN_BYTES_AS_X)


def may_hold_opaque_run(texts: Sequence[bytes]) -> Iterator[int]:
    """Yield the index of each text in which `opaque_parts` may find something. One pass goes over them all."""
    joined = b" ".join([*texts, b""])
    ends = list(accumulate(len(text) + 1 for text in texts))
    runs = stringzilla.translate(joined, _RUN_BYTES_AS_X)
    position = 0
    while (start := runs.find(_LONG_RUN, position)) >= 0:
        position = runs.find(b" ", start + LONG)
        if _may_be_opaque(joined[start:position]):
            index = bisect_right(ends, start)
            yield index
            position = ends[index]


def _may_be_opaque(run: bytes) -> bool:
    """Rule out most paths and names: they have no long segment, and too little that could be jumbled."""
    not_lower_case = 0
    for segment in run.translate(_JOINTS_AS_SPACES).split():
        if len(segment) >= LONG:
            return True
        if not segment.islower():
            not_lower_case += len(segment)
    return not_lower_case >= _LEAST_JUMBLED_BYTES


def opaque_parts(text: bytes, start: int, end: int) -> Iterator[Span]:
    """Yield the spans to mask in a run of letters, digits and `_+/-=`."""
    segments = list(_SEGMENT.finditer(text, start, end))
    jumbled = sum(len(segment[0]) for segment in segments if _is_jumbled(segment[0]))
    is_mostly_jumbled = jumbled >= max(_LEAST_JUMBLED_SHARE * (end - start), _LEAST_JUMBLED_BYTES)
    if is_mostly_jumbled and not _is_path(text, start, segments):
        found = [Span(start, end)]
    else:
        found = [Span(*segment.span()) for segment in segments if _is_long_and_opaque(segment[0])]
    if found and not _is_in_url(text, start):
        yield from found


def _is_path(text: bytes, start: int, segments: list[re.Match[bytes]]) -> bool:
    """Tell whether the run begins with a slash and has several lower-case words."""
    if not text.startswith(b"/", start):
        return False
    words = [segment for segment in segments if segment[0].islower() and segment[0].isalpha()]
    return len(words) > 1


def _is_jumbled(segment: bytes) -> bool:
    """Tell whether it has both cases and no words, as base64 does."""
    return not (segment.islower() or segment.isupper() or segment.isdigit() or _reads_as_words(segment))


def _is_long_and_opaque(segment: bytes) -> bool:
    return len(segment) >= LONG and not _GIT_HASH.fullmatch(segment) and not _reads_as_words(segment)


def _reads_as_words(segment: bytes) -> bool:
    """Tell whether it is a name in camel case."""
    if segment.islower() or segment.isupper():
        return False
    words = _WORD.findall(segment)
    is_mostly_words = sum(map(len, words)) >= _LEAST_WORD_SHARE * len(segment)
    return is_mostly_words and _LEAST_BYTES_PER_WORD * len(words) <= len(segment)


def _is_in_url(text: bytes, start: int) -> bool:
    before = text[max(start - _LONGEST_URL, 0) : start]
    scheme = max(before.rfind(b"http:"), before.rfind(b"https:"))
    return scheme >= 0 and _URL_BEFORE.match(before, scheme) is not None
