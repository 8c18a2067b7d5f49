"""What a masking rule is, and what it finds."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

STARS = b"***"
PRIVATE_KEY = b"[PRIVATE KEY REDACTED]"
MASKS = (STARS, PRIVATE_KEY)
"""A text in which a secret was masked holds one of these."""


class Span(NamedTuple):
    """The bytes of a secret in a text, and what is shown in their place."""

    start: int
    end: int
    replacement: bytes = STARS
    kind: str = ""
    """The kind of the rule that found it. The masker fills it in."""


Refine = Callable[[bytes, int, int], Iterator[Span]]
"""Given the text and where a rule's pattern matched, the spans to mask.

To stay linear, it may read far beyond the match only what it then masks.
"""


def whole_match(text: bytes, start: int, end: int) -> Iterator[Span]:
    yield Span(start, end)


class Rule(NamedTuple):
    kind: str
    """What it finds, such as `github-token`. Several rules can share a kind."""
    pattern: bytes
    """In RE2's syntax, over bytes."""
    refine: Refine = whole_match
    cue: bytes = b""
    """A simpler pattern that matches wherever `pattern` does. It keeps the sieve of all rules small."""
