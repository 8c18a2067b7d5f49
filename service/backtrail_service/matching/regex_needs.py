"""The literal text that a regex cannot match without."""

import re
from collections.abc import Iterable
from itertools import groupby
from re import _constants as op  # type: ignore[attr-defined]
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from backtrail_service.matching.folding import loosely_folded
from backtrail_service.matching.required import AllOf, AnyOf, RequiredText

Node = tuple[Any, Any]

REPEATS = (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT)


def parsed(pattern: str) -> Any:
    """Return the tree that `re` itself compiles, so that nothing is read differently."""
    return _parser.parse(pattern, re.IGNORECASE)


def required_by(pattern: str) -> RequiredText:
    """Return the text that every match of a regex contains."""
    return _sequence(parsed(pattern))


def _sequence(nodes: Iterable[Node]) -> RequiredText:
    parts: list[RequiredText] = []
    for is_literal, run in groupby(nodes, lambda node: node[0] is op.LITERAL):
        if is_literal:
            parts.append(loosely_folded("".join(chr(code) for _, code in run).encode(errors="replace")))
        else:
            parts += (_node(*node) for node in run)
    parts = [part for part in parts if part != b""]
    if len(parts) > 1:
        return AllOf(tuple(parts))
    return parts[0] if parts else b""


def _node(kind: Any, value: Any) -> RequiredText:
    if kind is op.SUBPATTERN:
        return _sequence(value[3])
    if kind is op.ATOMIC_GROUP:
        return _sequence(value)
    if kind is op.ASSERT:
        return _sequence(value[1])
    if kind in REPEATS and value[0] > 0:
        return _sequence(value[2])
    if kind is op.BRANCH:
        choices = tuple(map(_sequence, value[1]))
        return b"" if b"" in choices else AnyOf(choices)
    return b""
