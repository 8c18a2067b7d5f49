"""An RE2 pattern over bytes that matches wherever a Python regex does, and ten times as fast.

It may match more: assertions are dropped, long counts are loosened, and characters beyond ASCII are told
apart by their first byte only. Which characters a class takes is asked of `re` itself.
"""

import re
import sys
from collections.abc import Iterable
from functools import cache, lru_cache
from re import _compiler, _parser  # type: ignore[attr-defined]
from re import _constants as op  # type: ignore[attr-defined]
from typing import Any

import numpy as np
import re2

from backtrail_service.matching.regex_needs import REPEATS, Node, parsed
from backtrail_service.redaction.rules import compile_pattern

_LONGEST_COUNT = 64
_ANYTHING = r"[\x00-\xff]*"
_ONE_CHARACTER = (op.LITERAL, op.NOT_LITERAL, op.ANY, op.IN)
_ASSERTIONS = (op.AT, op.ASSERT, op.ASSERT_NOT, op.FAILURE)
_CHARACTER_FLAGS = re.IGNORECASE | re.DOTALL | re.ASCII | re.UNICODE


@lru_cache(16)
def sieve_for(pattern: str) -> Any:
    """Return the compiled sieve for a Python regex, or None if RE2 cannot hold it."""
    tree = parsed(pattern)
    try:
        return compile_pattern(_sequence(tree, tree.state.flags).encode())
    except (re2.error, RecursionError):
        return None


def _sequence(nodes: Iterable[Node], flags: int) -> str:
    return "".join(_node(kind, value, flags) for kind, value in nodes)


def _node(kind: Any, value: Any, flags: int) -> str:
    if kind in _ONE_CHARACTER:
        return _character(kind, tuple(value) if kind is op.IN else value, flags & _CHARACTER_FLAGS)
    if kind in _ASSERTIONS:
        return ""
    if kind is op.SUBPATTERN:
        return _sequence(value[3], _compiler._combine_flags(flags, value[1], value[2]))
    if kind is op.ATOMIC_GROUP:
        return _sequence(value, flags)
    if kind is op.BRANCH:
        return f"(?:{'|'.join(_sequence(choice, flags) for choice in value[1])})"
    if kind in REPEATS:
        least, most, body = value
        return f"(?:{_sequence(body, flags)}){{{min(least, _LONGEST_COUNT)},{most if most <= _LONGEST_COUNT else ''}}}"
    return _ANYTHING


@lru_cache(1024)
def _character(kind: Any, value: Any, flags: int) -> str:
    state = _parser.State()
    state.flags = flags
    takes = _compiler.compile(_parser.SubPattern(state, [(kind, value)])).search
    narrow = "".join(f"\\x{code:02x}" for code in range(128) if takes(chr(code)))
    others = _by_first_byte(only_cased=kind is op.LITERAL and value < 128)
    wide = "".join(f"\\x{first:02x}" for first, characters in others.items() if takes(characters))
    choices = []
    if narrow:
        choices.append(f"[{narrow}]")
    if wide:
        choices.append(f"[{wide}][\\x80-\\xbf]+")
    return f"(?:{'|'.join(choices)})"


@cache
def _by_first_byte(only_cased: bool) -> dict[int, str]:
    """Group by first byte every character beyond ASCII, or only those that may be another case of a letter in it."""
    codes = np.arange(0x80, 0x3000 if only_cased else sys.maxunicode + 1, dtype="<u4")
    codes = codes[(codes < 0xD800) | (codes > 0xDFFF)]
    firsts = np.select([codes < 0x800, codes < 0x10000], [0xC0 | codes >> 6, 0xE0 | codes >> 12], 0xF0 | codes >> 18)
    starts = np.flatnonzero(np.diff(firsts)) + 1
    groups = (group.tobytes().decode("utf-32-le") for group in np.split(codes, starts))
    return {group[0].encode()[0]: group for group in groups}
