"""The list of masking rules, and how their patterns are compiled."""

from collections.abc import Iterator
from typing import Any

import re2

from backtrail_service.redaction.assignments import ASSIGNMENT_RULES
from backtrail_service.redaction.commands import COMMAND_RULES
from backtrail_service.redaction.keys import KEY_RULES
from backtrail_service.redaction.labels import LABEL_RULES
from backtrail_service.redaction.model import STARS, Refine, Rule, Span
from backtrail_service.redaction.opaque import opaque_parts
from backtrail_service.redaction.web import WEB_RULES

__all__ = [
    "OWN_KIND",
    "RANDOM_STRING",
    "RULES",
    "SIEVED_RULES",
    "STARS",
    "Refine",
    "Span",
    "byte_options",
    "compile_pattern",
    "own_rule",
]

OWN_KIND = "own-pattern"
"""The kind of what a user's `mask_patterns` match."""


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


def _opaque(text: bytes, start: int, end: int) -> Iterator[Span]:
    return (Span(*part) for part in opaque_parts(text, start, end))


SIEVED_RULES = (*KEY_RULES, *WEB_RULES, *ASSIGNMENT_RULES, *COMMAND_RULES, *LABEL_RULES)
"""The rules that are all tried in one pass."""

RANDOM_STRING = Rule("random-string", rb"[\w+/-]{40,}={0,2}", _opaque)
"""Apart from the others, since counting to 40 would multiply the states of their automaton."""

RULES = (*SIEVED_RULES, RANDOM_STRING)
"""The most telling first: a secret that several rules find has the kind of the earliest."""
