"""Replacing the secrets in a text."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import re2

from backtrail_service.redaction.rules import RULES, Refine, Span, byte_options, compile_pattern, own_rule

_SHORTEST_SECRET = 6


class Masker:
    """One pass tells which rules match at all. Most texts need no second."""

    def __init__(self, enabled: bool, patterns: tuple[str, ...]) -> None:
        """`patterns` are the user's own, in RE2's syntax."""
        self.is_enabled = enabled
        self.settings = (enabled, patterns)
        self._rules: list[tuple[Any, Refine]] = [
            (compile_pattern(pattern), refine) for pattern, refine in RULES if enabled
        ]
        self._sieve = re2.Set.SearchSet(byte_options())
        self._own_rules = [own_rule(pattern) for pattern in patterns if enabled]
        for pattern, _ in RULES:
            self._sieve.Add(pattern)
        self._sieve.Compile()

    def __reduce__(self) -> tuple[Any, ...]:
        return masker, self.settings

    def spans(self, text: bytes) -> list[Span]:
        """In order, and apart from each other."""
        matching = self._sieve.Match(text) if self._rules and text else None
        if not matching and not self._own_rules:
            return []
        found = [Span(*match.span()) for rule in self._own_rules for match in rule.finditer(text) if match[0]]
        for pattern, refine in map(self._rules.__getitem__, matching or ()):
            covered = 0  # a rule can mask past its match, and must not go over that again
            for match in pattern.finditer(text):
                if match.end() > covered:
                    for span in refine(text, *match.span()):
                        found.append(span)
                        covered = span.end
        merged: list[Span] = []
        for span in sorted(found, key=lambda span: (span.start, -span.end, -len(span.replacement))):
            if merged and span.start < merged[-1].end:
                merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end))
            else:
                merged.append(span)
        return merged

    def mask_bytes(self, text: bytes) -> bytes:
        return replaced(text, self.spans(text))

    def mask(self, text: str) -> str:
        return (
            self.mask_bytes(text.encode()).decode(errors="replace")
            if self._own_rules or len(text) >= _SHORTEST_SECRET
            else text
        )


@lru_cache(16)
def masker(enabled: bool = True, patterns: tuple[str, ...] = ()) -> Masker:
    return Masker(enabled, patterns)


def replaced(text: bytes, spans: Sequence[Span]) -> bytes:
    if not spans:
        return text
    parts: list[bytes] = []
    position = 0
    for span in spans:
        parts += (text[position : span.start], span.replacement)
        position = span.end
    return b"".join((*parts, text[position:]))


def moved(start: int, end: int, spans: Sequence[Span]) -> tuple[int, int]:
    """Where a stretch of a text is after masking, widened to the whole of any mask that it touches."""
    new_start, new_end = start, end
    for span in spans:
        growth = len(span.replacement) - (span.end - span.start)
        if span.end <= start:
            new_start += growth
        elif span.start < start:
            new_start -= start - span.start
        if span.start < end or span.start < start:
            new_end += growth + max(span.end - end, 0)
    return new_start, new_end
