"""What the config keeps out of the store."""

import fnmatch
import json
import os
from dataclasses import astuple, dataclass

from backtrail_service.sources.spellings import comparable


@dataclass(frozen=True)
class Exclusions:
    paths: tuple[str, ...] = ()
    """Absolute files, folders or globs of logs."""
    projects: tuple[str, ...] = ()
    """Absolute folders in which sessions ran."""
    agents: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return any(astuple(self))

    def __str__(self) -> str:
        return json.dumps(astuple(self)) if self else ""

    def hides_file(self, path: str) -> bool:
        """Whether a log is excluded, by its path or by its real path."""
        if not self.paths:
            return False
        return any(_lies_in_any_spelling(each, self.paths) for each in {path, os.path.realpath(path)})

    def hides_session(self, agent: str, cwd: str) -> bool:
        if agent in self.agents:
            return True
        if not cwd or not self.projects:
            return False
        return _lies_in_any_spelling(cwd, self.projects)


def _lies_in_any_spelling(path: str, places: tuple[str, ...]) -> bool:
    return _lies_in(path, places, os.sep) or _lies_in(comparable(path), tuple(map(comparable, places)), "/")


def _lies_in(path: str, places: tuple[str, ...], separator: str) -> bool:
    return any(
        (path + separator).startswith(place.rstrip(separator) + separator)
        or fnmatch.fnmatch(path, place)
        or fnmatch.fnmatch(path, os.path.join(place, "*"))
        for place in places
    )
