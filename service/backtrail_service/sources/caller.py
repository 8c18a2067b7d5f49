"""A caller's view of the disk: its working directory and the variables that name places."""

import glob
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

_BASE = re.compile(r"~|\$\w+|\.(?=/|$)")
_HOME = re.compile(r"(~|\$HOME|\$\{HOME\})(?=[/\\]|\Z)")


@dataclass(frozen=True)
class Caller:
    cwd: str
    variables: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, cwd: str = "", environment: Mapping[str, str] | None = None) -> Self:
        """Return a caller. Without variables of its own, it has the daemon's."""
        return cls(cwd, tuple(sorted((environment or os.environ).items())))

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.cwd, self.variables))

    @cached_property
    def environment(self) -> dict[str, str]:
        return dict(self.variables)

    @cached_property
    def home(self) -> str:
        return self.environment.get("HOME") or self.environment.get("USERPROFILE") or os.path.expanduser("~")

    def absolute(self, path: str, base: str = "") -> str:
        """Make a path, as a person would write it, absolute against `base` or the working directory."""
        if home := _HOME.match(path):
            path = self.home + path[home.end() :]
        return os.path.normpath(os.path.join(base or self.cwd or self.home, path))

    def variable_path(self, name: str) -> str:
        """Return the absolute path that a variable names; empty if it is not set."""
        value = self.environment.get(name)
        return self.absolute(value) if value else ""

    def expand(self, place: str) -> str:
        """Return the glob for a place that starts at `~`, `$VARIABLE` or `.`; empty if that base is not set."""
        base = _BASE.match(place)
        if base is None:
            return place
        folder = self._folder_of(base[0])
        if not folder:
            return ""
        return os.path.normpath(glob.escape(folder) + place[base.end() :])

    def _folder_of(self, base: str) -> str:
        if base == "~":
            return self.home
        if base == ".":
            return self.cwd
        return self.variable_path(base.removeprefix("$"))
