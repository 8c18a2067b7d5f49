"""Turning roots into a caller's sources."""

import glob
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import takewhile
from pathlib import PurePath
from typing import NamedTuple

from backtrail_service.records import Problem
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Root, Source
from backtrail_service.sources.place_tree import PlaceTree
from backtrail_service.sources.refusals import cause_of

_REMEMBERED = 4096
_REMEMBERED_PLACES = 256
_REMEMBERED_CALLERS = 32
_REMEMBERED_TREES = 8


class _Matches(NamedTuple):
    """What a place matches on the disk."""

    paths: Sequence[str] = ()
    real_start: str = ""
    """The real path of the place's fixed start."""
    links: Mapping[str, str] = {}
    """The real path of each match that does not follow from that."""


_NO_MATCHES = _Matches()


@dataclass(frozen=True, eq=False)
class PlaceSources:
    """The sources at one place. A place can have thousands, so this is the same object until they change."""

    sources: dict[str, Source] = field(default_factory=dict)
    """By path, in order."""
    real_paths: Sequence[str] = ()
    matches: _Matches = field(default_factory=_Matches)
    stored: Sequence[str] = ()


@dataclass
class _Remembered:
    last: PlaceSources


class _Look(NamedTuple):
    at: float
    matches: _Matches


class _Plan(NamedTuple):
    """Where to look for one caller's agents."""

    places: list[tuple[str, ...]]
    """For each root, those that tell whether it is there."""
    anywhere: PlaceTree
    in_cwd: PlaceTree


_looks: dict[str, _Look] = {}
"""The last look at each place that lies in a folder whose changes are reported."""


def places_of(root: Root, caller: Caller) -> list[str]:
    """Return a root's globs, with the caller's folders filled in."""
    places = (*root.places, *(root.more_places(caller) if root.more_places else ()))
    return list(_expanded(places, caller))


def closed_folders(places: Iterable[str]) -> Iterator[Problem]:
    """Yield the folders that the places' wildcards would look into, but that cannot be listed."""
    for start in dict.fromkeys(_fixed_start(place) for place in places if glob.has_magic(place)):
        try:
            os.scandir(start).close()
        except PermissionError as error:
            yield Problem(start, f"cannot be listed: {cause_of(error)}")
        except OSError:
            continue


def known_sources(roots: Iterable[Root], caller: Caller, stored: Mapping[str, Sequence[str]]) -> Iterator[Source]:
    """Yield a source for each place that exists, or that did: `stored` has the paths in the store, by root."""
    for place in sources_by_place(roots, caller, stored, quiet_since={}):
        yield from place.sources.values()


def sources_by_place(
    roots: Iterable[Root], caller: Caller, stored: Mapping[str, Sequence[str]], quiet_since: Mapping[str, float]
) -> Iterator[PlaceSources]:
    """Yield the known sources, a place at a time.

    `quiet_since` has folders under which nothing has come or gone since a monotonic time. A later look still holds.
    """
    is_there = _presence()
    roots = tuple(roots)
    plan = _plan(tuple((*root.places, *root.more_places_if) for root in roots), caller)
    possible = plan.anywhere.possible(quiet_since) | plan.in_cwd.possible(quiet_since)
    for root, telltales in zip(roots, plan.places, strict=True):
        stored_paths = stored.get(root.name, ())
        if stored_paths or not possible.isdisjoint(telltales):
            places = places_of(root, caller)
        elif root.more_places and not root.more_places_if:
            places = list(_expanded(tuple(root.more_places(caller)), caller))
        else:
            continue
        for place in places:
            may_match = place in possible if place in telltales else is_there(_fixed_start(place))
            matches = _recent_matches(place, quiet_since) if may_match else _NO_MATCHES
            if matches.paths or stored_paths:
                found = _place_sources(root, place, matches, stored_paths)
                if found.sources:
                    yield found


@lru_cache(_REMEMBERED_CALLERS)
def _plan(places_by_root: tuple[tuple[str, ...], ...], caller: Caller) -> _Plan:
    expanded = [_expanded(places, caller) for places in places_by_root]
    in_cwd = _expanded(tuple(place for places in places_by_root for place in places if place.startswith(".")), caller)
    anywhere = tuple(place for places in expanded for place in places if place not in in_cwd)
    return _Plan(expanded, anywhere=_shared_tree(anywhere), in_cwd=PlaceTree(in_cwd))


@lru_cache(_REMEMBERED_TREES)
def _shared_tree(places: tuple[str, ...]) -> PlaceTree:
    """Callers mostly differ only in their working directory."""
    return PlaceTree(places)


def _recent_matches(place: str, quiet_since: Mapping[str, float]) -> _Matches:
    """Return a place's matches, from the last look if nothing can have come or gone since."""
    since = quiet_since.get(_fixed_start(place), math.inf)
    look = _looks.get(place)
    if look is None or look.at <= since:
        look = _Look(time.monotonic(), _matches(place))
        if since < math.inf:
            if len(_looks) >= _REMEMBERED_PLACES:
                _looks.clear()
            _looks[place] = look
        else:
            _looks.pop(place, None)
    return look.matches


def _matches(place: str) -> _Matches:
    start = _fixed_start(place)
    real_start = os.path.realpath(start)
    if place == start:
        return _Matches([place], real_start)
    wildcard, separator, tail = place.removeprefix(os.path.join(start, "")).partition(os.sep)
    if wildcard == "*" and not glob.has_magic(tail):  # the usual case, several times quicker than by glob
        try:
            with os.scandir(start) as scan:
                entries = list(scan)
        except OSError:
            return _Matches()
        if not tail:
            links = {entry.path: os.path.realpath(entry.path) for entry in entries if entry.is_symlink()}
            return _Matches([entry.path for entry in entries], real_start, links)
        possible = (entry.path + separator + tail for entry in entries)
        paths = [path for path in possible if os.access(path, os.F_OK)]
    else:
        paths = glob.glob(place, recursive=True, include_hidden=True)
    links = {path: os.path.realpath(path) for path in paths if _has_link_below(start, path)}
    return _Matches(paths, real_start, links)


def _has_link_below(start: str, path: str) -> bool:
    while len(path) > len(start):
        if os.path.islink(path):
            return True
        path = path.rpartition(os.sep)[0]
    return False


def _place_sources(root: Root, place: str, matches: _Matches, stored: Sequence[str]) -> PlaceSources:
    """Return a source for each match, and for each stored path of this place that is gone."""
    remembered = _remembered(root, place)
    last = remembered.last
    has_same_matches = last.matches is matches or last.matches == matches  # `is` spares comparing thousands
    if has_same_matches and (last.stored is stored or last.stored == stored):
        return last
    start = _fixed_start(place)
    present = set(matches.paths)
    gone = {path for path in stored if path not in present and path.startswith(start) and _fits(path, place)}
    sources = {path: last.sources.get(path) or source_at(root, place, path) for path in sorted(present | gone)}
    real_start = matches.real_start or os.path.realpath(start)
    below = len(start.rstrip(os.sep))
    real_paths = [matches.links.get(path) or real_start.rstrip(os.sep) + path[below:] for path in sources]
    found = PlaceSources(sources, real_paths, matches, stored)
    remembered.last = found
    return found


@lru_cache(_REMEMBERED_PLACES)
def _remembered(root: Root, place: str) -> _Remembered:
    return _Remembered(PlaceSources())


def _presence() -> Callable[[str], bool]:
    """Return a cached test of whether a path exists. Most places lie under a few absent folders."""

    @cache
    def is_there(path: str) -> bool:
        parent, _, _ = path.rpartition(os.sep)
        if os.sep in parent and not is_there(parent):
            return False
        return os.access(path, os.F_OK)

    return is_there


@lru_cache(_REMEMBERED)
def _expanded(places: tuple[str, ...], caller: Caller) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(caller.expand, places))))


@lru_cache(_REMEMBERED)
def _fixed_start(place: str) -> str:
    """Return the longest path without a wildcard that a place lies in."""
    return os.sep.join(takewhile(lambda segment: not glob.has_magic(segment), place.split(os.sep))) or os.sep


def _fits(path: str, place: str) -> bool:
    return PurePath(path).match(place)


@lru_cache(_REMEMBERED)
def source_at(root: Root, place: str, path: str) -> Source:
    """Return the source at a path that one of a root's places has matched."""
    name = root.name
    if "{}" in name:
        pairs = zip(place.split(os.sep), path.split(os.sep), strict=True)
        name = name.format(next((found for pattern, found in pairs if pattern == "*"), ""))
    start = _fixed_start(place)
    found_in = start if (place + os.sep).startswith(os.path.join(start, "*", "")) else ""
    return Source(
        name=name,
        kind=root.kind,
        format=root.format,
        path=path,
        layout=root.layout,
        agent=root.agent,
        root=root.name,
        found_in=found_in,
    )
