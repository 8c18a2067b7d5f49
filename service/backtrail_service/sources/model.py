"""Roots, which say where an agent may keep logs, and sources, which are where it does."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from backtrail_service.sources.caller import Caller


@dataclass(frozen=True)
class Layout:
    """Which files of a folder are opened. Patterns ignore case; `{a,b}` is either, `**` any subfolders."""

    logs: tuple[str, ...] = ()
    """Empty when the source is one file."""
    indexes: tuple[str, ...] = ()
    """Files that only label sessions with titles or aliases. They may lie above the folder (`../`)."""
    skip: tuple[str, ...] = ()
    """Names of files and folders to leave alone."""
    depth: int = 5
    """How many folders deep `**` goes."""
    rank: Callable[[str], tuple[str, int]] | None = None
    """Gives a path its (group, rank). Of each group, only the file of highest rank is read."""
    time_key: str = ""
    """The JSON key under which its `.jsonl` logs have every record's time. It lets the newest be read first."""


@dataclass(frozen=True)
class Root:
    """Where an agent may keep logs, and how they lie there."""

    name: str
    """The name of its sources. `{}` stands for the path segment that the place's first wildcard matched."""
    places: tuple[str, ...]
    """Globs that start at `~`, `$VARIABLE` or `.`, the caller's directory. Each match is a source."""
    format: str
    layout: Layout = Layout()
    kind: str = "session"
    agent: str = ""
    more_places: Callable[[Caller], Iterable[str]] | None = None
    """For places that a settings file names, or that one variable's absence decides."""
    in_projects: str = ""
    """A relative path that is also looked for in each project where one of the caller's sessions ran."""
    more_places_if: tuple[str, ...] = ()
    """Places of which one must exist for `more_places` to name any. They spare every call a slow search."""


@dataclass(frozen=True)
class Source:
    """A file or a folder that is read in one way."""

    name: str
    kind: str
    format: str
    path: str
    layout: Layout = Layout()
    agent: str = ""
    root: str = ""
    """The name of the Root that it comes from; empty for configured and explicit paths."""
    options: tuple[tuple[str, str], ...] = ()
    """Settings for its reader, such as column names."""
    default_on: bool = True
    transient: bool = False
    """Named for one call: what is read from it is neither archived nor kept."""
    found_in: str = field(default="", compare=False)
    """The folder among whose entries its place's `*` found it, if any."""
    is_foreign: bool = False
    """It lies in another home, or only the store has it: the caller's agents neither read it nor run there."""
    machine: str = ""
    """On a hub, the machine that it lies on."""

    @cached_property
    def read_key(self) -> str:
        """How the path is read. With the path, this identifies the source in the store."""
        return json.dumps([self.root, self.format, self.kind, self.options, self.transient])

    @property
    def reading(self) -> str:
        """The earlier name of `read_key`."""
        return self.read_key
