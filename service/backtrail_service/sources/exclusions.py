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
        return any(_lies_in(each, self.paths) for each in {path, os.path.realpath(path)})

    def hides_session(self, agent: str, cwd: str) -> bool:
        if agent in self.agents:
            return True
        if not cwd or not self.projects:
            return False
        return _lies_in(cwd, self.projects) or _lies_in(comparable(cwd), tuple(map(comparable, self.projects)))


def _lies_in(path: str, places: tuple[str, ...]) -> bool:
    return any(
        (path + os.sep).startswith(place.rstrip(os.sep) + os.sep)
        or fnmatch.fnmatch(path, place)
        or fnmatch.fnmatch(path, os.path.join(place, "*"))
        for place in places
    )
