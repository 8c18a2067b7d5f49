"""Finding a query in UTF-8 text, ignoring case."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import stringzilla

from backtrail_service.errors import InvalidArgumentError
from backtrail_service.matching import visible
from backtrail_service.matching.regex_needs import needs_of
from backtrail_service.matching.regex_sieve import sieve_for
from backtrail_service.redaction.masking import Masker
from backtrail_service.store.exact import grams
from backtrail_service.store.exact.grams import DOT_ABOVE, AllOf, AnyOf, Need, fold, loosely_folded

LONGEST_QUERY = 100_000
LONGEST_REGEX = 10_000
_BLOCKS_WORTH_A_SIEVE = 100

Reach = tuple[int, int]
"""The first and the last offset in a block."""


class Matcher(Protocol):
    need: Need

    def reach(self, block: bytes) -> Reach | None:
        """Every record in the block that matches overlaps this. None if none matches."""

    def matches(self, text: bytes) -> bool: ...

    def span(self, text: bytes) -> tuple[int, int]:
        """The first occurrence in a text that matches, in bytes."""


@dataclass(frozen=True)
class Pattern:
    """What to find, in a form that can be sent to a worker."""

    query: str
    regex: bool = False
    outside_secrets: bool = False

    def __post_init__(self) -> None:
        longest = LONGEST_REGEX if self.regex else LONGEST_QUERY
        if len(self.query) > longest:
            raise InvalidArgumentError(f"the query has {len(self.query)} characters; the limit is {longest}")
        if self.regex:
            with _regex_errors():
                needs_of(self.query)

    @property
    def need(self) -> Need:
        """A regex is only parsed for this. Compiling one can take a minute, so that is left to the worker."""
        return needs_of(self.query) if self.regex else Literal(self.query).need

    @property
    def as_typed(self) -> str | None:
        return None if self.regex else self.query

    def matcher(self, masker: Masker) -> Matcher:
        matcher = Regex(self.query) if self.regex else Literal(self.query)
        return OutsideSecrets(matcher, masker) if self.outside_secrets else matcher


class Literal:
    """Finds a query in a text as it is written, or as it looks: without escape codes, and in either Unicode form.

    A query with an escape or a bell in it asks about the codes themselves, and is found only as written.
    """

    def __init__(self, query: str) -> None:
        typed = query.encode()
        self._typed = _Substring(typed)
        self._goes_by_looks = bool(typed) and visible.ESCAPE not in typed and visible.BELL not in typed
        self._has_other_forms = not query.isascii()
        self._composed = self._typed
        self._outline = b""
        self.need: Need = self._typed.need
        if self._goes_by_looks:
            if not visible.is_composed(typed):
                self._composed = _Substring(visible.composed(typed))
            self._outline = grams.outline_of_query(typed)
            spellings = dict.fromkeys((self._typed.need, self._composed.need))
            self.need = AnyOf((*spellings, AllOf((grams.HAS_OUTLINE, self._outline))))

    def reach(self, block: bytes) -> Reach | None:
        whole = (0, len(block))
        if self._looks_different(block) and self._outline in grams.outline(block):
            return whole
        if self._composed is not self._typed and self._composed.matches(block):
            return whole
        return self._typed.reach(block)

    def matches(self, text: bytes) -> bool:
        return self._typed.matches(text) or self._matches_by_looks(text)

    def span(self, text: bytes) -> tuple[int, int]:
        if not self._matches_by_looks(text):
            return self._typed.span(text)
        stripped = visible.without_escapes(text)
        if self._has_other_forms:
            span = visible.span_before_composing(stripped, *self._composed.span(visible.composed(stripped)))
        else:
            span = self._composed.span(stripped)
        span = visible.span_with_escapes(text, *span)
        return min(span, self._typed.span(text)) if self._typed.matches(text) else span

    def _looks_different(self, text: bytes) -> bool:
        """Tell, cheaply, whether the text is written in a way that could hide the query."""
        if not self._goes_by_looks:
            return False
        return visible.ESCAPE in text or (self._has_other_forms and not visible.is_composed(text))

    def _matches_by_looks(self, text: bytes) -> bool:
        if self._composed is self._typed and not self._looks_different(text):
            return False
        stripped = visible.without_escapes(text)
        return self._composed.matches(visible.composed(stripped) if self._has_other_forms else stripped)


class _Substring:
    """Finds a query as it is written, in any letter case."""

    def __init__(self, query: bytes) -> None:
        self._folded = fold(query)
        self.need = loosely_folded(query)

    def reach(self, block: bytes) -> Reach | None:
        return _reach(block, fold, self._folded)

    def matches(self, text: bytes) -> bool:
        return self._find(fold(text)) >= 0

    def span(self, text: bytes) -> tuple[int, int]:
        start = self._find(fold(text))
        end = start + len(self._folded)
        if text.isascii() or (_is_unmoved(text, start, fold) and _is_unmoved(text, end, fold)):
            return start, end
        # Folding changes lengths, so the offsets are searched for among the text's own.
        characters = text.decode()
        offsets = range(len(characters) + 1)

        def folded_length(count: int) -> int:
            return len(fold(characters[:count].encode()))

        first, last = (
            bisect_right(offsets, start, key=folded_length) - 1,
            bisect_left(offsets, end, key=folded_length),
        )
        return len(characters[:first].encode()), len(characters[:last].encode())

    def _find(self, folded: bytes) -> int:
        return int(stringzilla.find(folded, self._folded)) if self._folded else 0


class Regex:
    """Python's `re` has the last word. It can run for ever, so this is used only in a worker process."""

    def __init__(self, query: str) -> None:
        with _regex_errors():
            self._pattern = re.compile(query, re.IGNORECASE)
            self.need = needs_of(query)
        needs = self.need.needs if isinstance(self.need, AllOf) else (self.need,)
        self._literal = max((need for need in needs if isinstance(need, bytes)), key=len, default=b"")
        self._blocks_let_through = 0

    def reach(self, block: bytes) -> Reach | None:
        if self._literal:
            reach = _reach(block, loosely_folded, self._literal)
        else:
            reach = (0, len(block)) if self.need == b"" or _meets(loosely_folded(block), self.need) else None
        self._blocks_let_through += reach is not None
        return reach if reach and self._may_match(block) else None

    def matches(self, text: bytes) -> bool:
        is_possible = _meets(loosely_folded(text), self.need) and self._may_match(text)
        return is_possible and self._pattern.search(text.decode()) is not None

    def _may_match(self, text: bytes) -> bool:
        sieve = self._blocks_let_through > _BLOCKS_WORTH_A_SIEVE and sieve_for(self._pattern.pattern)
        return not sieve or sieve.search(text) is not None

    def span(self, text: bytes) -> tuple[int, int]:
        characters = text.decode()
        found = self._pattern.search(characters)
        assert found is not None
        start = len(characters[: found.start()].encode())
        return start, start + len(found[0].encode())


class OutsideSecrets:
    """Sees each stretch between secrets as a text of its own, so that no answer depends on a secret."""

    def __init__(self, matcher: Matcher, masker: Masker) -> None:
        self._matcher = matcher
        self._masker = masker
        self.need = matcher.need

    def reach(self, block: bytes) -> Reach | None:
        return self._matcher.reach(block)

    def matches(self, text: bytes) -> bool:
        return self.reach(text) is not None and any(self._matcher.matches(each) for _, each in self._stretches(text))

    def span(self, text: bytes) -> tuple[int, int]:
        offset, stretch = next(pair for pair in self._stretches(text) if self._matcher.matches(pair[1]))
        start, end = self._matcher.span(stretch)
        return offset + start, offset + end

    def _stretches(self, text: bytes) -> Iterator[tuple[int, bytes]]:
        start = 0
        for secret in self._masker.spans(text):
            yield start, text[start : secret.start].decode(errors="ignore").encode()
            start = secret.end
        yield start, text[start:].decode(errors="ignore").encode()


@contextmanager
def _regex_errors() -> Iterator[None]:
    try:
        yield
    except (re.error, RecursionError, OverflowError, ValueError) as error:
        raise InvalidArgumentError(f"bad regex: {error}", "BAD_REGEX") from None


def _reach(block: bytes, folding: Callable[[bytes], bytes], needle: bytes) -> Reach | None:
    if not needle:
        return 0, len(block)
    folded = folding(block)
    if (first := stringzilla.find(folded, needle)) < 0:
        return None
    last = stringzilla.rfind(folded, needle)
    if block.isascii() or all(_is_unmoved(block, offset, folding) for offset in {first, last}):
        return first, last
    return 0, len(block)


def _is_unmoved(text: bytes, offset: int, folding: Callable[[bytes], bytes]) -> bool:
    """Whether an offset means the same before and after folding, which seldom changes a length."""
    is_between_characters = offset == len(text) or (offset < len(text) and text[offset] & 0xC0 != 0x80)
    return is_between_characters and len(folding(text[:offset])) == offset and not text.startswith(DOT_ABOVE, offset)


def _meets(folded: bytes, need: Need) -> bool:
    if isinstance(need, bytes):
        return not need or stringzilla.find(folded, need) >= 0
    return (all if isinstance(need, AllOf) else any)(_meets(folded, each) for each in need.needs)
