"""Home folders other than the caller's: those that the config lists, and those that history has come from."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from backtrail_service.sources.caller import Caller
from backtrail_service.sources.known import source_at
from backtrail_service.sources.model import Root, Source
from backtrail_service.sources.spellings import relative_to


class OtherHome(NamedTuple):
    """An entry of the config's `homes`."""

    path: str
    label: str
    """What follows `@` in the names of its sources."""

    @property
    def caller(self) -> Caller:
        """Who would find its agents: someone with that home, and no other variable or working folder."""
        return Caller("", (("HOME", self.path),))


class Move(NamedTuple):
    """A home folder's change of path."""

    old: str
    new: str

    def apply(self, path: str) -> str:
        """Return the same place in the new home. A path outside the old one stays as it is."""
        inside = None if self.old == os.sep else relative_to(self.old, path)
        if inside is None:
            return path
        return os.path.normpath(os.path.join(self.new, inside))

    def undo(self, path: str) -> str:
        return Move(old=self.new, new=self.old).apply(path)


def labelled_homes(paths: Iterable[str]) -> tuple[OtherHome, ...]:
    """Label each home with its folder's name, and with as many folders above as tell it from the others."""
    parts = {path: PurePath(path).parts[1:] for path in paths}
    homes = []
    for path, own in parts.items():
        others = [theirs for other, theirs in parts.items() if other != path]
        length = 1
        while length < len(own) and any(theirs[-length:] == own[-length:] for theirs in others):
            length += 1
        homes.append(OtherHome(path, label="/".join(own[-length:]) or path))
    return tuple(homes)


def is_away(home: str) -> bool:
    """Whether a home cannot be seen just now. An unmounted volume leaves no folder, or an empty one."""
    try:
        with os.scandir(home) as entries:
            return next(entries, None) is None
    except (OSError, ValueError):
        return True


def lies_in_absent_home(path: str, homes: Iterable[OtherHome]) -> bool:
    return any(relative_to(home.path, path) is not None and is_away(home.path) for home in homes)


def in_other_home(source: Source, home: OtherHome) -> Source:
    return replace(source, name=f"{source.name}@{home.label}", is_foreign=True)


def home_of(root: Root, path: str) -> str:
    """Return the home under which a root would find this path; empty if none would."""
    place = _place_in_home(root, path)
    if not place:
        return ""
    return str(PurePath(path).parents[place.count("/") - 1])


def stored_source_at(root: Root, path: str) -> Source:
    """Return the source that a root would make of a stored path, wherever that lies."""
    if place := _place_in_home(root, path):
        return source_at(root, os.path.join(home_of(root, path), place.removeprefix("~/")), path)
    return source_at(root, path, path)


def _place_in_home(root: Root, path: str) -> str:
    """Return the longest of a root's places under `~` that the end of a path fits."""
    fitting = [place for place in root.places if place.startswith("~/") and PurePath(path).match(place[2:])]
    return max(fitting, key=len, default="")
