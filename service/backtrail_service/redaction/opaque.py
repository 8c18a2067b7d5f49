"""Telling a long random string from a git hash, a UUID, a path or an identifier."""

import re
from collections.abc import Iterator

LONG = 40

_SEGMENT = re.compile(rb"[A-Za-z0-9]+")
_GIT_HASH = re.compile(rb"[0-9a-f]{40}|[0-9a-f]{64}|[0-9A-F]{40}")
_WORD = re.compile(rb"[A-Z]?[a-z]{3,20}")
_URL_BEFORE = re.compile(rb"https?:(?:/[^\s\"'<>]*)?\Z")
_LONGEST_URL = 2000
_RUN_BYTES_AS_X = bytes(ord("x") if re.match(rb"[\w+/-]", bytes([byte])) else ord(" ") for byte in range(256))
_LONG_RUN = b"x" * LONG


def has_long_run(text: bytes) -> bool:
    """Tell whether the text has `LONG` letters, digits and `_+/-` in a row."""
    return _LONG_RUN in text.translate(_RUN_BYTES_AS_X)


def opaque_parts(text: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The spans to mask in a run of letters, digits and `_+/-=`."""
    segments = list(_SEGMENT.finditer(text, start, end))
    mixed = sum(len(segment[0]) for segment in segments if _is_jumbled(segment[0]))
    is_path = (
        text[start : start + 1] == b"/"
        and sum(segment[0].islower() and segment[0].isalpha() for segment in segments) > 1
    )
    if mixed >= max(0.6 * (end - start), 24) and not is_path:
        found = [(start, end)]
    else:
        found = [segment.span() for segment in segments if _is_long_and_opaque(segment[0])]
    if found and not _is_in_url(text, start):
        yield from found


def _is_jumbled(segment: bytes) -> bool:
    """Both cases, and no words: as base64 is."""
    return not (segment.islower() or segment.isupper() or segment.isdigit() or _reads_as_words(segment))


def _is_long_and_opaque(segment: bytes) -> bool:
    return len(segment) >= LONG and not _GIT_HASH.fullmatch(segment) and not _reads_as_words(segment)


def _reads_as_words(segment: bytes) -> bool:
    words = _WORD.findall(segment)
    is_one_case = segment.islower() or segment.isupper()
    return not is_one_case and sum(map(len, words)) >= 0.7 * len(segment) and 4 * len(words) <= len(segment)


def _is_in_url(text: bytes, start: int) -> bool:
    before = text[max(start - _LONGEST_URL, 0) : start]
    scheme = max(before.rfind(b"http:"), before.rfind(b"https:"))
    return scheme >= 0 and _URL_BEFORE.match(before, scheme) is not None
