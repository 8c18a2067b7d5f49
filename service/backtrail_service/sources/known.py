"""Turning roots into a caller's sources."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import takewhile
from pathlib import PurePath

from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Root, Source

_REMEMBERED = 4096


def places_of(root: Root, caller: Caller) -> list[str]:
    places = (*root.places, *(root.more_places(caller) if root.more_places else ()))
    return list(_expanded(places, caller))


def known_sources(roots: Iterable[Root], caller: Caller, stored: Mapping[str, list[str]]) -> Iterator[Source]:
    """A source for each place that exists, or that did: `stored` has the paths in the store, by root."""
    is_there = _presence()
    for root in roots:
        for place in places_of(root, caller):
            may_match = is_there(_fixed_start(place))
            present = set(glob.glob(place, recursive=True, include_hidden=True)) if may_match else set()
            gone = {path for path in stored.get(root.name, ()) if path not in present and _fits(path, place)}
            for path in sorted(present | gone):
                yield source_at(root, place, path)


def _presence() -> Callable[[str], bool]:
    """Hundreds of places are tried on each call, and most lie under the same few absent folders."""

    @cache
    def is_there(path: str) -> bool:
        parent = path.rpartition(os.sep)[0]
        return (os.sep not in parent or is_there(parent)) and os.access(path, os.F_OK)

    return is_there


@lru_cache(_REMEMBERED)
def _expanded(places: tuple[str, ...], caller: Caller) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(caller.expand, places))))


@lru_cache(_REMEMBERED)
def _fixed_start(place: str) -> str:
    """The longest path without a wildcard that a place lies in."""
    return os.sep.join(takewhile(lambda segment: not glob.has_magic(segment), place.split(os.sep))) or os.sep


@lru_cache(_REMEMBERED)
def _fits(path: str, place: str) -> bool:
    return PurePath(path).match(place)


@lru_cache(_REMEMBERED)
def source_at(root: Root, place: str, path: str) -> Source:
    name = root.name
    if "{}" in name:
        pairs = zip(place.split(os.sep), path.split(os.sep), strict=True)
        name = name.format(next((found for pattern, found in pairs if pattern == "*"), ""))
    return Source(name, root.kind, root.format, path, root.layout, root.agent, root.name)
