"""What a secret looks like."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import re2

from backtrail_service.redaction.opaque import opaque_parts

STARS = b"***"


class Span(NamedTuple):
    start: int
    end: int
    replacement: bytes = STARS


Refine = Callable[[bytes, int, int], Iterator[Span]]
"""Given the text and where a rule's pattern matched, the spans to mask."""


def compile_pattern(pattern: bytes) -> Any:
    return re2.compile(pattern, byte_options())


def own_rule(pattern: str) -> Any:
    """A user's pattern, which speaks of characters and not of bytes."""
    options = byte_options()
    options.encoding = re2.Options.Encoding.UTF8
    return re2.compile(pattern.encode(), options)


def byte_options() -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # bytes as they are, so `\b` sees Chinese as no word
    options.never_capture = True  # capturing would leave the DFA
    options.log_errors = False
    options.max_mem = 32 << 20
    return options


def _whole(text: bytes, start: int, end: int) -> Iterator[Span]:
    yield Span(start, end)


def _private_key(text: bytes, start: int, end: int) -> Iterator[Span]:
    yield Span(start, end, b"[PRIVATE KEY REDACTED]")


def _after_word_start(text: bytes, start: int, end: int) -> Iterator[Span]:
    """`task-list` holds `sk-list`. A written `\\n` is a line break, not a letter."""
    before = text[max(start - 2, 0) : start]
    if not before[-1:].isalnum() or before in (b"\\n", b"\\t", b"\\r"):
        yield Span(start, end)
    elif inner := _KEY_AFTER_DASH.search(text, start, end):
        yield Span(inner.start(), end)


def _url_password(text: bytes, start: int, end: int) -> Iterator[Span]:
    colon = text.index(b":", start + 3)
    if not re.match(rb"\d+[?#]", text[colon + 1 : end]):  # a port, and an address in the query
        yield Span(colon + 1, end - 1)


def _credential(text: bytes, start: int, end: int) -> Iterator[Span]:
    scheme, value = text[start:end].rsplit(None, 1)
    word = value.rstrip(b".")
    is_prose = len(word) < 20 and re.fullmatch(rb"[A-Za-z][a-z]*(?:[-/][A-Za-z][a-z]*)*", word)
    if not is_prose or scheme.lower().startswith(b"authorization"):
        yield Span(end - len(value), end - len(value) + len(word))


def _assignment(text: bytes, start: int, end: int) -> Iterator[Span]:
    parts = _ASSIGNMENT_PARTS.match(text, start, end)
    assert parts is not None
    is_parameter = _PARAMETER_START.search(text, max(start - 40, 0), start)
    value = _QUOTED_VALUE.match(text, end) or (_PARAMETER_VALUE if is_parameter else _BARE_VALUE).match(text, end)
    if value and len(value[value.lastindex or 0][:24].decode(errors="ignore")) >= _SHORTEST_VALUE:
        is_member = parts["quote"]  # JSON keeps its shape
        yield Span(*value.span(value.lastindex or 0)) if is_member else Span(parts.end("name"), value.end(), b"=***")


def _opaque(text: bytes, start: int, end: int) -> Iterator[Span]:
    return (Span(*part) for part in opaque_parts(text, start, end))


_SECRET_NAME = rb"token|passw(?:or)?d|passphrase|secret|(?:api|access|secret|private)[_-]?key"
_SEPARATOR = rb"[ \t]*(?:=>|:=|=|:|\xef\xbc\x9a)[ \t]*"
_QUOTE = rb"""\\?["'`]"""
_ASSIGNMENT = rb"(?i)(?P<name>%s)(?P<quote>%s)?%s" % (_SECRET_NAME, _QUOTE, _SEPARATOR)
_ASSIGNMENT_PARTS = re.compile(_ASSIGNMENT)
_SHORTEST_VALUE = 6
_QUOTED_VALUE = re.compile(rb"""\\"((?:[^"\\\n]|\\[^"])*+)\\"|"((?:[^"\\\n]|\\.)*+)"|'([^'\n]*+)'|`([^`\n]*+)`""")
_CHINESE_STOP = "，|。|；|、".encode()
_BARE_VALUE = re.compile(rb"""(?!=)(?:(?!%s|,\\?"|[,}]{1,8}(?:\s|\Z))\S)++""" % _CHINESE_STOP)
_PARAMETER_VALUE = re.compile(rb"""(?:(?!%s)[^\s&#"')>])++""" % _CHINESE_STOP)
_PARAMETER_START = re.compile(rb"[?&][\w.-]*\Z")
_KEY_AFTER_DASH = re.compile(rb"(?<=[-_])[srp]k-[\w-]{8}")
_PEM_LINE = rb"-----%s [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
# Five dashes in a row cannot be inside, so an unclosed block never sends the search to the text's end twice.
_PEM_BODY = rb"(?:-{0,4}[^-])*"
_BASE64_LINES = rb"(?:(?:\s|\\[nr])+[A-Za-z0-9+/=]{16,})+"

_VENDOR_KEYS = (
    rb"gh[pousr]_[A-Za-z0-9_]{20,}",
    rb"github_pat_\w{20,}",
    rb"gl(?:pat|dt|rt|rtr|cbt|ptt|ft|imt|agent|oas|soat|ffct|wt)-[\w.-]{19,}[\w-]",
    rb"xox[baprsedc][-.][A-Za-z0-9.-]{9,}[A-Za-z0-9]",
    rb"xapp-\d-[A-Za-z0-9-]{10,}",
    rb"(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    rb"AIza[\w-]{30,}",
    rb"ya29\.[\w.-]{20,}",
    rb"GOCSPX-[\w-]{20,}",
    rb"\b1//0[\w-]{30,}",
    rb"\bAQ\.Ab[\w-]{30,}",
    rb"(?:[sr]k|pk)_(?:live|test|prod)_[A-Za-z0-9]{10,}",
    rb"whsec_[A-Za-z0-9+/=]{16,}",
    rb"npm_[A-Za-z0-9]{30,}",
    rb"(?:hf|api_org)_[A-Za-z0-9]{30,}",
    rb"pypi-AgE[\w-]{30,}",
    rb"hooks\.slack\.com/services/[A-Za-z0-9/]{20,}",
)

RULES: tuple[tuple[bytes, Refine], ...] = (
    (_PEM_LINE % b"BEGIN" + rb"(?:%s%s|%s)" % (_PEM_BODY, _PEM_LINE % b"END", _BASE64_LINES), _private_key),
    (rb"""://[^\s:/@"'<>]*:[^\s/"'<>]+@""", _url_password),
    (b"|".join(_VENDOR_KEYS), _whole),
    # Apart from those: it can fail only at a word's end, so each key inside the word would be searched to there.
    (rb"eyJ[\w-]{5,}\.[\w-]{5,}\.[\w-]*", _whole),
    (rb"[srp]k-[\w-]{8,}", _after_word_start),
    (rb"""(?i)(?:authorization["']?: ?["']?(?:basic|bearer|token)|bearer)[ \t]+[\w.~+/=-]{8,}""", _credential),
    (_ASSIGNMENT, _assignment),
    (rb"[\w+/-]{40,}={0,2}", _opaque),
)
