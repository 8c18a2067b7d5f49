"""Identifiers as terms of their own, so that `retry_budget` and `RetryBudget` are one word as well as two."""

import re
from typing import NamedTuple

from backtrail_service.matching.terms import LONGEST_IDENTIFIER, indexed_text, question_terms

_WORD = re.compile(r"[A-Za-z0-9]++(?:_++[A-Za-z0-9]++)*+")
# An underscore, a hump, a run of capitals as in ECONNRESET, or a code such as E0308.
_LOOKS_LIKE_CODE = re.compile(r"_|[a-z][A-Z]|[A-Z][A-Z0-9]")


class Identifier(NamedTuple):
    """An identifier in a question, by the numbers of its terms."""

    whole: int
    parts: list[int]


class Terms(NamedTuple):
    words: list[str]
    identifiers: list[Identifier]


def with_whole_identifiers(text: str) -> str:
    """Return the text to index, with each `snake_case` identifier added as one word, as `camelCase` already is."""
    indexed = indexed_text(text)
    if "_" not in indexed:
        return indexed
    # Splitting first is several times faster than a regex over all of the text.
    around_underscores = " ".join(chunk for chunk in indexed.split() if "_" in chunk)
    words = _WORD.findall(around_underscores)
    wholes = (joined(word) for word in words if "_" in word and len(word) <= LONGEST_IDENTIFIER)
    return " ".join((indexed, *wholes))


def terms_with_identifiers(question: str) -> Terms:
    """Return a question's terms, and which of them make up its identifiers."""
    plain_terms = question_terms(question)
    known = set(plain_terms)
    parts_by_whole: dict[str, list[str]] = {}
    for word in identifiers_in(question)[: len(plain_terms)]:
        whole = joined(word)
        if parts := [term for term in question_terms(word) if term != whole and term in known]:
            parts_by_whole[whole] = parts
    words = list(dict.fromkeys((*parts_by_whole, *plain_terms)))
    identifiers = [
        Identifier(words.index(whole), [words.index(part) for part in parts]) for whole, parts in parts_by_whole.items()
    ]
    return Terms(words, identifiers)


def identifiers_in(text: str) -> list[str]:
    """Return the words that look like code, in order and without repeats."""
    words = dict.fromkeys(_WORD.findall(text))
    return [word for word in words if _LOOKS_LIKE_CODE.search(word) and len(word) <= LONGEST_IDENTIFIER]


def joined(identifier: str) -> str:
    """Return the term of a whole identifier."""
    return identifier.replace("_", "").lower()
