"""What a text must contain if it is to match. An index uses this to rule text out without reading it."""

from dataclasses import dataclass

import stringzilla


@dataclass(frozen=True)
class AllOf:
    parts: tuple["RequiredText", ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple["RequiredText", ...]


RequiredText = bytes | AllOf | AnyOf
"""Its strings are `loosely_folded`. An empty one requires nothing."""


def is_held(required: RequiredText, folded: bytes) -> bool:
    """Tell whether a loosely folded text has what is required."""
    if isinstance(required, bytes):
        return not required or stringzilla.find(folded, required) >= 0
    verdicts = (is_held(part, folded) for part in required.parts)
    return all(verdicts) if isinstance(required, AllOf) else any(verdicts)
