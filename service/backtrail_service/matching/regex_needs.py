"""The literal text that a regex cannot match without."""

import re
from collections.abc import Iterable
from itertools import groupby
from re import _constants as op  # type: ignore[attr-defined]
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from backtrail_service.store.exact.grams import AllOf, AnyOf, Need, loosely_folded

Node = tuple[Any, Any]

REPEATS = (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT)


def parsed(pattern: str) -> Any:
    """The tree that `re` itself compiles, so that nothing is read differently."""
    return _parser.parse(pattern, re.IGNORECASE)


def needs_of(pattern: str) -> Need:
    return _sequence(parsed(pattern))


def _sequence(nodes: Iterable[Node]) -> Need:
    needs: list[Need] = []
    for is_literal, run in groupby(nodes, lambda node: node[0] is op.LITERAL):
        if is_literal:
            needs.append(loosely_folded("".join(chr(code) for _, code in run).encode(errors="replace")))
        else:
            needs += (_node(*node) for node in run)
    needs = [need for need in needs if need != b""]
    return AllOf(tuple(needs)) if len(needs) > 1 else needs[0] if needs else b""


def _node(kind: Any, value: Any) -> Need:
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
