"""The credentials in a text, each spelled the same wherever it stands, so that repeats can be told."""

import re
from collections.abc import Iterator
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

from backtrail_service.redaction.colours import COLOUR_CODE
from backtrail_service.redaction.keys import KEY_RULES
from backtrail_service.redaction.masking import Masker
from backtrail_service.redaction.model import Span
from backtrail_service.redaction.rules import OWN_KIND, RANDOM_STRING, RULES, compile_pattern

_LOOSE_KEY_KIND = "api-key"
_SURE_KINDS = [*(rule.kind for rule in KEY_RULES if rule.kind != _LOOSE_KEY_KIND), OWN_KIND]

KINDS = tuple(dict.fromkeys([*_SURE_KINDS, *(rule.kind for rule in RULES)]))
"""The surest first."""

_COLOUR_CODE = re.compile(COLOUR_CODE)
_SEPARATOR = re.compile(rb"\A[^:=]*[:=]+>?\s*")
_ESCAPED_BREAK = re.compile(rb"\\+[nr]")
_KEY_LINE = re.compile(rb"[A-Za-z0-9+/]{16,}")
_QUOTES = b"\\\"'` "


class Confidence(StrEnum):
    SURE = "sure"
    """It has the shape of a provider's key, or fits a pattern of the user's."""
    LIKELY = "likely"
    """It stands where a credential does."""
    GUESS = "guess"
    """It only looks random."""


class Credential(NamedTuple):
    kind: str
    value: bytes


def confidence_of(kind: str) -> Confidence:
    if kind in _SURE_KINDS:
        return Confidence.SURE
    return Confidence.GUESS if kind == RANDOM_STRING.kind else Confidence.LIKELY


def credentials_in(text: bytes, masker: Masker) -> Iterator[Credential]:
    """Yield what the masker would hide, without the quotes, separators and colours that it hides with it."""
    for span in masker.spans(text):
        for value in _values(span, _COLOUR_CODE.sub(b"", text[span.start : span.end])):
            yield Credential(span.kind, value)


def _values(span: Span, hidden: bytes) -> list[bytes]:
    if span.kind == "private-key":  # line numbers, indents and escapes differ from one copy to the next
        lines = _KEY_LINE.findall(_ESCAPED_BREAK.sub(b"\n", hidden))
        return [b"".join(line.lstrip(b"+") for line in lines) or hidden]
    shape = _key_shapes().get(span.kind)
    if shape and (keys := shape.findall(hidden)):
        return list(keys)
    if span.replacement.startswith(b"="):
        hidden = _SEPARATOR.sub(b"", hidden)
    return [hidden.strip(_QUOTES)]


@cache
def _key_shapes() -> dict[str, Any]:
    return {rule.kind: compile_pattern(rule.pattern) for rule in KEY_RULES}
