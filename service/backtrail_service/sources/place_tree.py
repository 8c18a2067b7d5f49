"""Ruling out hundreds of places in one walk. Most lie under a few absent folders, and many share a wildcard."""

import fnmatch
import glob
import os
import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache


@dataclass
class _Node:
    """What the places have in common up to one segment."""

    below: set[str] = field(default_factory=set)
    """The places that go through it."""
    ending: set[str] = field(default_factory=set)
    """Those that may match if it exists."""
    named: dict[str, "_Node"] = field(default_factory=lambda: defaultdict(_Node))
    wild: dict[str, "_Node"] = field(default_factory=lambda: defaultdict(_Node))


class PlaceTree:
    def __init__(self, places: Iterable[str]) -> None:
        self._top = _Node()
        for place in places:
            self._add(place)

    def possible(self, unlisted: Container[str]) -> set[str]:
        """Return the places that may match something. The `unlisted` folders are taken to hold any name."""
        found = set(self._top.ending)
        for drive, node in self._top.named.items():
            _walk(drive, node, unlisted, found)
        return found

    def _add(self, place: str) -> None:
        node = self._top
        drive, path = os.path.splitdrive(place)
        if path.startswith(os.sep):
            node = node.named[drive]
            for segment in _telling(path.split(os.sep)[1:]):
                node.below.add(place)
                node = node.wild[segment] if glob.has_magic(segment) else node.named[segment]
        node.below.add(place)
        node.ending.add(place)


def _telling(segments: list[str]) -> list[str]:
    """Return the first segments, as far as they are worth a look."""
    if "**" in segments:
        return segments[: segments.index("**")]
    return segments[:-1] if segments[-1:] == ["*"] else segments


def _walk(path: str, node: _Node, unlisted: Container[str], found: set[str]) -> None:
    found |= node.ending
    folder = path + os.sep
    for name, child in node.named.items():
        if os.access(folder + name, os.F_OK):
            _walk(folder + name, child, unlisted, found)
    if not node.wild:
        return
    names: list[str] = []
    if path not in unlisted:
        with suppress(OSError):
            names = os.listdir(folder)
    for pattern, child in node.wild.items():
        if path in unlisted:
            found |= child.below
        for name in filter(_name_test(pattern), names):
            _walk(folder + name, child, unlisted, found)
            if child.below <= found:
                break


@cache
def _name_test(pattern: str) -> Callable[[str], object]:
    return re.compile(fnmatch.translate(pattern), re.IGNORECASE).match
