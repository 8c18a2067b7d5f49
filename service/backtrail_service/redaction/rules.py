"""The list of masking rules, and how their patterns are compiled."""

from typing import Any

import re2

from backtrail_service.redaction.assignments import ASSIGNMENT_RULES
from backtrail_service.redaction.commands import COMMAND_RULES
from backtrail_service.redaction.keys import KEY_RULES
from backtrail_service.redaction.labels import LABEL_RULES
from backtrail_service.redaction.model import Rule
from backtrail_service.redaction.opaque import opaque_parts
from backtrail_service.redaction.web import WEB_RULES

OWN_KIND = "own-pattern"
"""The kind of what a user's `mask_patterns` match."""


def compile_pattern(pattern: bytes) -> Any:
    return re2.compile(pattern, byte_options())


def own_rule(pattern: str) -> Any:
    """Compile a user's pattern, which speaks of characters and not of bytes."""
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


SIEVED_RULES = (*KEY_RULES, *WEB_RULES, *ASSIGNMENT_RULES, *COMMAND_RULES, *LABEL_RULES)
"""The rules that are all tried in one pass."""

RANDOM_STRING = Rule("random-string", rb"[\w+/-]{40,}={0,2}", opaque_parts)
"""Apart from the others, since counting to 40 would multiply the states of their automaton."""

RULES = (*SIEVED_RULES, RANDOM_STRING)
"""The most telling first: a secret that several rules find has the kind of the earliest."""
