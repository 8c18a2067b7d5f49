"""A memory, its history, and what its fields may hold."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from backtrail_service.memory.errors import InvalidError

GLOBAL = ""
OPERATIONS = ("write", "update", "confirm", "merge", "void", "revert", "import")
LARGEST_NUMBER = 2**53 - 1
"""Of ids and revisions: the last integer that JavaScript reads from JSON exactly."""

# Whatever the settings, these keep any one memory well inside a gRPC message.
LONGEST_TEXT = 100_000
LONGEST_NAME = 1000
_LONGEST_TAGS = 10_000
_MOST_EVIDENCE = 100


class Memory(NamedTuple):
    """One revision of a memory. Times are milliseconds since the epoch."""

    id: int
    revision: int
    scope: str
    text: str
    tags: tuple[str, ...]
    evidence: tuple[str, ...]
    """Pointers. Quotes are never stored, so purging a session leaves none behind."""
    pinned: bool
    summary: bool
    void: bool
    merged_into: int
    created_at: int
    updated_at: int
    confirmed_at: int


class Revision(NamedTuple):
    operation: str
    at: int
    memory: Memory


History = list[Revision]
"""The oldest first; the last is the memory as it is."""


def now() -> int:
    return time.time_ns() // 1_000_000


def checked_text(text: str, longest: int) -> str:
    """Return the text without the space around it. Refuse an empty or a long one."""
    text = text.strip()
    if not text:
        raise InvalidError("the text is empty")
    if len(text) > longest:
        raise InvalidError(f"the text has {len(text):,} characters; the limit is {longest:,}")
    return text


def checked_tags(tags: Iterable[str]) -> tuple[str, ...]:
    """Return the tags in lower case, with `-` for inner space, and without empty ones and repeats."""
    normalized = ("-".join(tag.lower().split()) for tag in tags)
    unique = tuple(dict.fromkeys(tag for tag in normalized if tag))
    if sum(map(len, unique)) > _LONGEST_TAGS:
        raise InvalidError(f"the tags have more than {_LONGEST_TAGS:,} characters in all")
    return unique


def checked_evidence(pointers: Iterable[str], summary: bool = False) -> tuple[str, ...]:
    """Return the pointers without repeats. Refuse too many, and none for a summary."""
    unique = tuple(dict.fromkeys(pointers))
    if summary and not unique:
        raise InvalidError("a summary needs evidence: give pointers to what it sums up")
    if len(unique) > _MOST_EVIDENCE or any(len(pointer) > LONGEST_NAME for pointer in unique):
        raise InvalidError(f"a memory takes {_MOST_EVIDENCE} pointers of {LONGEST_NAME:,} characters at most")
    return unique


def checked_number(number: int, what: str) -> int:
    if not 1 <= number <= LARGEST_NUMBER:
        raise InvalidError(f"{what} must be a whole number from 1 to {LARGEST_NUMBER}")
    return number
