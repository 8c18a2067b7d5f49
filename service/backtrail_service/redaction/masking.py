"""Replacing the secrets in a text."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import compress
from typing import Any

import re2

from backtrail_service.redaction.colours import COLOUR_CODE, Uncoloured
from backtrail_service.redaction.model import Rule, Span
from backtrail_service.redaction.opaque import has_long_run, may_hold_opaque_run
from backtrail_service.redaction.rules import (
    OWN_KIND,
    RANDOM_STRING,
    RULES,
    SIEVED_RULES,
    byte_options,
    compile_pattern,
    own_rule,
)

_SHORTEST_SECRET = 6
_COLOUR_INDEX = len(SIEVED_RULES)
_KINDS = list(dict.fromkeys([*(rule.kind for rule in RULES), OWN_KIND]))


class Masker:
    """Finds and replaces secrets. One pass tells which rules match at all, and most texts need no second."""

    def __init__(self, enabled: bool, patterns: tuple[str, ...]) -> None:
        """`patterns` are the user's own, in RE2's syntax."""
        self.is_enabled = enabled
        self.settings = (enabled, patterns)
        self._own_rules = [own_rule(pattern) for pattern in patterns if enabled]

    def __reduce__(self) -> tuple[Any, ...]:
        return masker, self.settings

    def spans(self, text: bytes) -> list[Span]:
        """Return the secrets of the text, in order and apart from each other."""
        if not self.is_enabled or not text:
            return []
        matching = _sieve().Match(text) or ()
        if not matching and not self._own_rules and not has_long_run(text):
            return []
        found = self._own_spans(text)
        if _COLOUR_INDEX in matching:
            uncoloured = Uncoloured(text)
            matching = _sieve().Match(uncoloured.text) or ()
            visible = [*self._own_spans(uncoloured.text), *_built_in_spans(uncoloured.text, matching)]
            found += map(uncoloured.in_original, visible)
        else:
            found += _built_in_spans(text, matching)
        return _merged(found)

    def _own_spans(self, text: bytes) -> list[Span]:
        matches = (match for rule in self._own_rules for match in rule.finditer(text))
        return [Span(match.start(), match.end(), kind=OWN_KIND) for match in matches if match[0]]

    def mask_bytes(self, text: bytes) -> bytes:
        return replaced(text, self.spans(text))

    def mask(self, text: str) -> str:
        if len(text) < _SHORTEST_SECRET and not self._own_rules:
            return text
        return self.mask_bytes(text.encode()).decode(errors="replace")

    def mask_among(self, texts: Sequence[bytes]) -> dict[int, bytes]:
        """Return those of many texts that masking changes, masked, by their index."""
        masked = ((index, self.mask_bytes(texts[index])) for index in self._suspects(texts))
        return {index: text for index, text in masked if text != texts[index]}

    def mask_each(self, texts: Sequence[str]) -> list[str]:
        """Mask many short texts, of which most are repeats."""
        distinct = list(set(texts))
        masked = {distinct[index]: self.mask(distinct[index]) for index in self._suspects([*map(str.encode, distinct)])}
        return list(map(masked.get, texts, texts))

    def _suspects(self, texts: Sequence[bytes]) -> Iterable[int]:
        """Return the indexes of the texts that may hold a secret. The others are ruled out all together."""
        if not self.is_enabled:
            return ()
        if self._own_rules:
            return range(len(texts))
        sieved = compress(range(len(texts)), map(_sieve().Match, texts))
        return {*sieved, *may_hold_opaque_run(texts)}


@lru_cache(16)
def masker(enabled: bool = True, patterns: tuple[str, ...] = ()) -> Masker:
    """Return the shared masker of these settings, whose patterns are compiled once."""
    return Masker(enabled, patterns)


@cache
def _sieve() -> Any:
    """Compile the rules' patterns, and then that of a colour code, into one RE2 set."""
    sieve = re2.Set.SearchSet(byte_options())
    for rule in SIEVED_RULES:
        sieve.Add(rule.cue or rule.pattern)
    sieve.Add(COLOUR_CODE)
    sieve.Compile()
    return sieve


@cache
def _compiled(pattern: bytes) -> Any:
    return compile_pattern(pattern)


def _built_in_spans(text: bytes, matching: Iterable[int]) -> Iterator[Span]:
    """Apply the rules that the sieve found to match, and the one that it leaves out."""
    for index in matching:
        if index != _COLOUR_INDEX:
            yield from _spans_of(SIEVED_RULES[index], text)
    if has_long_run(text):
        yield from _spans_of(RANDOM_STRING, text)


def _spans_of(rule: Rule, text: bytes) -> Iterator[Span]:
    covered = 0  # a rule can mask past its match, and must not go over that again
    for match in _compiled(rule.pattern).finditer(text):
        start, end = match.span()
        if end > covered:
            for span in rule.refine(text, start, end):
                yield Span(span.start, span.end, span.replacement, rule.kind)
                covered = span.end


def _merged(spans: list[Span]) -> list[Span]:
    """Join the spans that overlap. Each keeps the replacement of its first part, and the most telling kind."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end, -len(span.replacement))):
        if merged and span.start < merged[-1].end:
            last = merged[-1]
            kind = min(last.kind, span.kind, key=_KINDS.index)
            merged[-1] = last._replace(end=max(span.end, last.end), kind=kind)
        else:
            merged.append(span)
    return merged


def replaced(text: bytes, spans: Sequence[Span]) -> bytes:
    """Return the text with each span replaced. The spans must be in order and apart."""
    if not spans:
        return text
    parts: list[bytes] = []
    position = 0
    for span in spans:
        parts += (text[position : span.start], span.replacement)
        position = span.end
    return b"".join((*parts, text[position:]))


def moved(start: int, end: int, spans: Sequence[Span]) -> tuple[int, int]:
    """Return where a stretch of a text is after masking, widened to the whole of any mask that it touches."""
    new_start = start
    new_end = end
    for span in spans:
        growth = len(span.replacement) - (span.end - span.start)
        if span.end <= start:  # the mask lies before the stretch
            new_start += growth
        elif span.start < start:  # the stretch begins inside the mask
            new_start -= start - span.start
        if span.start < end or span.start < start:
            overhang = max(span.end - end, 0)
            new_end += growth + overhang
    return new_start, new_end
