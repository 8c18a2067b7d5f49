"""The literal text that a regex cannot match without."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby, takewhile
from re import _constants as op  # type: ignore[attr-defined]
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from backtrail_service.matching.folding import loosely_folded
from backtrail_service.matching.required import AllOf, AnyOf, RequiredText

Node = tuple[Any, Any]

REPEATS = (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT)
_PARSED_KEPT = 4  # one search asks for its tree several times


@lru_cache(_PARSED_KEPT)
def parsed(pattern: str) -> Any:
    """Return the tree that `re` itself compiles, so that nothing is read differently."""
    return _parser.parse(pattern, re.IGNORECASE)


def required_by(pattern: str) -> RequiredText:
    """Return the text that every match of a regex contains."""
    return _sequence(parsed(pattern))


def prefix_of(pattern: str) -> bytes:
    """Return the text with which every match of a regex begins, loosely folded."""
    return _text_of(takewhile(_is_literal, parsed(pattern)))


def _is_literal(node: Node) -> bool:
    return node[0] is op.LITERAL


def _text_of(literals: Iterable[Node]) -> bytes:
    return loosely_folded("".join(chr(code) for _, code in literals).encode(errors="replace"))


def _sequence(nodes: Iterable[Node]) -> RequiredText:
    parts: list[RequiredText] = []
    for is_literal, run in groupby(nodes, _is_literal):
        if is_literal:
            parts.append(_text_of(run))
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
