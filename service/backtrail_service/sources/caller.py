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
        """Without variables of its own, a caller has the daemon's."""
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
        """A path as a person would write it, made absolute against `base` or the working directory."""
        if home := _HOME.match(path):
            path = self.home + path[home.end() :]
        return os.path.normpath(os.path.join(base or self.cwd or self.home, path))

    def variable_path(self, name: str) -> str:
        value = self.environment.get(name)
        return self.absolute(value) if value else ""

    def expand(self, place: str) -> str:
        """The glob for a place that starts at `~`, `$VARIABLE` or `.`; empty if the caller has no such base."""
        base = _BASE.match(place)
        if base is None:
            return place
        folder = self.home if base[0] == "~" else self.cwd if base[0] == "." else self.variable_path(base[0][1:])
        return folder and os.path.normpath(glob.escape(folder) + place[base.end() :])
