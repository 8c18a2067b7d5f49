"""Turning roots into a caller's sources."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath

from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Root, Source


def places_of(root: Root, caller: Caller) -> list[str]:
    places = (*root.places, *(root.more_places(caller) if root.more_places else ()))
    return list(dict.fromkeys(filter(None, map(caller.expand, places))))


def known_sources(roots: Iterable[Root], caller: Caller, stored: Mapping[str, list[str]]) -> Iterator[Source]:
    """A source for each place that exists, or that did: `stored` has the paths in the store, by root."""
    for root in roots:
        for place in places_of(root, caller):
            present = set(glob.glob(place, recursive=True, include_hidden=True))
            gone = {path for path in stored.get(root.name, ()) if path not in present and PurePath(path).match(place)}
            for path in sorted(present | gone):
                yield source_at(root, place, path)


def source_at(root: Root, place: str, path: str) -> Source:
    name = root.name
    if "{}" in name:
        pairs = zip(place.split(os.sep), path.split(os.sep), strict=True)
        name = name.format(next((found for pattern, found in pairs if pattern == "*"), ""))
    return Source(name, root.kind, root.format, path, root.layout, root.agent, root.name)
