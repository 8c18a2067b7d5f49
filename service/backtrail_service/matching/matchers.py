"""Finding a query in UTF-8 text, ignoring case."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import stringzilla

from backtrail_service.errors import InvalidArgumentError
from backtrail_service.matching import visible
from backtrail_service.matching.folding import DOT_ABOVE, HAS_OUTLINE, fold, loosely_folded, outline, outline_of_query
from backtrail_service.matching.regex_needs import prefix_of, required_by
from backtrail_service.matching.regex_sieve import sieve_for
from backtrail_service.matching.required import AllOf, AnyOf, RequiredText, is_held
from backtrail_service.redaction.masking import Masker

LONGEST_QUERY = 100_000
LONGEST_REGEX = 10_000
MOST_WORDS = 64
_BLOCKS_WORTH_A_SIEVE = 100
_WORDS_SHOWN_WITHIN = 200
"""In bytes from the first word."""


class Reach(NamedTuple):
    """A stretch of a block, by its first and last offset."""

    first: int
    last: int


class Matcher(Protocol):
    required: RequiredText

    def reach(self, block: bytes) -> Reach | None:
        """Return a stretch that every matching record of the block overlaps, or None if none matches."""

    def matches(self, text: bytes) -> bool: ...

    def span(self, text: bytes) -> tuple[int, int]:
        """Return the first occurrence in a text that matches, in bytes."""


@dataclass(frozen=True)
class Pattern:
    """What to find, in a form that can be sent to a worker."""

    query: str
    regex: bool = False
    outside_secrets: bool = False
    words: tuple[str, ...] = ()
    """More substrings or regexes. A text must hold them all, and the query, in any order."""

    def __post_init__(self) -> None:
        longest = LONGEST_REGEX if self.regex else LONGEST_QUERY
        if len(self.words) > MOST_WORDS:
            raise InvalidArgumentError(f"the query has {len(self.words)} words; the limit is {MOST_WORDS}")
        if self.length > longest:
            raise InvalidArgumentError(f"the query has {self.length} characters; the limit is {longest}")
        if self.regex:
            with _regex_errors():
                for text in self.texts:
                    required_by(text)

    @property
    def texts(self) -> tuple[str, ...]:
        """The query and the words, without repeats and empty ones. At least one, which may be empty."""
        return tuple(dict.fromkeys(filter(None, (self.query, *self.words)))) or ("",)

    @property
    def length(self) -> int:
        return len(self.query) + sum(map(len, self.words))

    @property
    def required(self) -> RequiredText:
        """What a match must contain. A regex is only parsed for this, since compiling one can take a minute."""
        parts = tuple(required_by(text) if self.regex else Literal(text).required for text in self.texts)
        return AllOf(parts) if len(parts) > 1 else parts[0]

    @property
    def as_typed(self) -> str | None:
        return None if self.regex or len(self.texts) > 1 else self.texts[0]

    def matcher(self, masker: Masker) -> Matcher:
        matchers: list[Matcher] = [Regex(text) if self.regex else Literal(text) for text in self.texts]
        if self.outside_secrets:
            matchers = [OutsideSecrets(matcher, masker) for matcher in matchers]
        return AllWords(matchers) if len(matchers) > 1 else matchers[0]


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
        self.required: RequiredText = self._typed.required
        if self._goes_by_looks:
            if not visible.is_composed(typed):
                self._composed = _Substring(visible.composed(typed))
            self._outline = outline_of_query(typed)
            spellings = dict.fromkeys((self._typed.required, self._composed.required))
            self.required = AnyOf((*spellings, AllOf((HAS_OUTLINE, self._outline))))

    def reach(self, block: bytes) -> Reach | None:
        whole = Reach(0, len(block))
        if self._looks_different(block) and self._outline in outline(block):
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
        self.required = loosely_folded(query)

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

        first = bisect_right(offsets, start, key=folded_length) - 1
        last = bisect_left(offsets, end, key=folded_length)
        return len(characters[:first].encode()), len(characters[:last].encode())

    def _find(self, folded: bytes) -> int:
        return int(stringzilla.find(folded, self._folded)) if self._folded else 0


class Regex:
    """Finds a regex as Python's `re` does. That can run for ever, so this is used only in a worker process."""

    def __init__(self, query: str) -> None:
        with _regex_errors():
            self._pattern = re.compile(query, re.IGNORECASE)
            self.required = required_by(query)
            self._prefix = prefix_of(query)
        parts = self.required.parts if isinstance(self.required, AllOf) else (self.required,)
        self._literal = max((part for part in parts if isinstance(part, bytes)), key=len, default=b"")
        self._blocks_let_through = 0

    def reach(self, block: bytes) -> Reach | None:
        if self._literal:
            reach = _reach(block, loosely_folded, self._literal)
        elif self.required == b"" or is_held(self.required, loosely_folded(block)):
            reach = Reach(0, len(block))
        else:
            reach = None
        if reach is None:
            return None
        self._blocks_let_through += 1
        return reach if self._may_match(block) else None

    def matches(self, text: bytes) -> bool:
        is_possible = is_held(self.required, loosely_folded(text)) and self._may_match(text)
        return is_possible and self._pattern.search(text.decode(), self._earliest_start(text)) is not None

    def _earliest_start(self, text: bytes) -> int:
        """Return a character before which no match begins. Ignoring case, `re` would try each one in turn."""
        if not self._prefix:
            return 0
        offset = max(stringzilla.find(loosely_folded(text), self._prefix), 0)
        return offset if text[:offset].isascii() else 0

    def _may_match(self, text: bytes) -> bool:
        if self._blocks_let_through <= _BLOCKS_WORTH_A_SIEVE:
            return True
        sieve = sieve_for(self._pattern.pattern)
        return sieve is None or sieve.search(text) is not None

    def span(self, text: bytes) -> tuple[int, int]:
        characters = text.decode()
        found = self._pattern.search(characters, self._earliest_start(text))
        assert found is not None
        start = len(characters[: found.start()].encode())
        return start, start + len(found[0].encode())


class AllWords:
    """Finds the texts that each of several matchers finds."""

    def __init__(self, matchers: Sequence[Matcher]) -> None:
        self._matchers = matchers
        self.required: RequiredText = AllOf(tuple(matcher.required for matcher in matchers))

    def reach(self, block: bytes) -> Reach | None:
        reaches = []
        for matcher in self._matchers:
            reach = matcher.reach(block)
            if reach is None:
                return None
            reaches.append(reach)
        return min(reaches, key=lambda each: each.last - each.first)

    def matches(self, text: bytes) -> bool:
        return all(matcher.matches(text) for matcher in self._matchers)

    def span(self, text: bytes) -> tuple[int, int]:
        """Return the stretch from the first word through those whose first occurrences are near it."""
        spans = [matcher.span(text) for matcher in self._matchers]
        first = min(start for start, _ in spans)
        return first, max(end for start, end in spans if start - first <= _WORDS_SHOWN_WITHIN)


class OutsideSecrets:
    """Sees each stretch between secrets as a text of its own, so that no answer depends on a secret."""

    def __init__(self, matcher: Matcher, masker: Masker) -> None:
        self._matcher = matcher
        self._masker = masker
        self.required = matcher.required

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
        return Reach(0, len(block))
    folded = folding(block)
    first = stringzilla.find(folded, needle)
    if first < 0:
        return None
    last = stringzilla.rfind(folded, needle)
    if block.isascii() or all(_is_unmoved(block, offset, folding) for offset in {first, last}):
        return Reach(first, last)
    return Reach(0, len(block))


def _is_unmoved(text: bytes, offset: int, folding: Callable[[bytes], bytes]) -> bool:
    """Tell whether an offset means the same before and after folding, which seldom changes a length."""
    is_between_characters = offset == len(text) or (offset < len(text) and text[offset] & 0xC0 != 0x80)
    return is_between_characters and len(folding(text[:offset])) == offset and not text.startswith(DOT_ABOVE, offset)
