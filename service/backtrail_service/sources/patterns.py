"""The patterns of a layout, prepared for matching one folder's entries at a time."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

Pattern = tuple[str, ...]
"""The segments of a glob that are still to be matched."""
NameTest = Callable[[str], object]

_WILDCARD = re.compile(r"[*?\[{]")
_MATCHES_NOTHING = "(?!)"


class Descent(NamedTuple):
    leads_in: NameTest
    """Tests the name of a subfolder."""
    rest: Pattern
    """What is left to match inside it."""


class Step(NamedTuple):
    """What a set of patterns asks of the entries of one folder."""

    is_wanted: NameTest
    descents: list[Descent]


@cache
def name_test(*globs: str) -> NameTest:
    """Return a test of a file name against any of the globs."""
    plain = [name for pattern in globs for name in _without_braces(pattern)]
    regex = "|".join(map(fnmatch.translate, plain))
    return re.compile(regex or _MATCHES_NOTHING, re.IGNORECASE).match


def starting_points(folder: str, patterns: Iterable[str]) -> dict[str, frozenset[Pattern]]:
    """Group patterns by the folder that their leading, literal segments name."""
    points: dict[str, frozenset[Pattern]] = {}
    for prefix, rest in map(_split, patterns):
        start = os.path.normpath(os.path.join(folder, prefix))
        points[start] = points.get(start, frozenset()) | {rest}
    return points


@cache
def step_of(patterns: frozenset[Pattern]) -> Step:
    past_no_folder = {pattern[1:] for pattern in patterns if pattern[0] == "**"}
    names = []
    descents = []
    for pattern in patterns | past_no_folder:
        first = pattern[0]
        if len(pattern) == 1:
            names.append(first)
        else:
            rest = pattern if first == "**" else pattern[1:]
            descents.append(Descent(name_test(first), rest))
    return Step(name_test(*sorted(names)), descents)


def _without_braces(pattern: str) -> list[str]:
    """Spell out `{a,b}`, which fnmatch does not know."""
    braces = re.search(r"\{([^{}]*)\}", pattern)
    if braces is None:
        return [pattern]
    spelled = (pattern[: braces.start()] + choice + pattern[braces.end() :] for choice in braces[1].split(","))
    return [name for each in spelled for name in _without_braces(each)]


@cache
def _split(pattern: str) -> tuple[str, Pattern]:
    """Divide a pattern into its leading, literal folders and the rest."""
    segments = pattern.split("/")
    literal = 0
    while literal < len(segments) - 1 and not _WILDCARD.search(segments[literal]):
        literal += 1
    return "/".join(segments[:literal]), tuple(segments[literal:])
