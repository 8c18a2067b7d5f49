"""What is put into an agent's files, and what came of it."""

from dataclasses import dataclass, field
from typing import Any, Literal

Keys = tuple[str | int, ...]
"""The way from a document's top to one of its values."""
Format = Literal["json", "toml", "text"]
Action = Literal["created", "changed", "removed", "unchanged", "refused"]

APPROVALS = "approval of read-only tools"


class UnusableFileError(Exception):
    """A file must be left alone. The message says why, and quotes nothing from it."""


@dataclass(frozen=True)
class Entry:
    """One value that backtrail needs in a file."""

    name: str
    """What it is to a person, such as "start hook"."""
    keys: Keys
    value: Any
    marker: str = ""
    """If set, `keys` name a list, and the value is an item of it. The regex finds it, also when edited."""


@dataclass(frozen=True)
class Target:
    """A file, and the entries that it should hold."""

    path: str
    format: Format
    entries: list[Entry]
    header: dict[str, Any] = field(default_factory=dict)
    """Top-level settings without which the agent ignores the file."""
    lock: str = ""
    """The folder that the agent creates while it writes the file."""


@dataclass(frozen=True)
class Edit:
    """An entry that was added, replaced or taken out. It holds only backtrail's own values."""

    name: str
    keys: Keys
    before: Any = None
    after: Any = None


@dataclass
class FileReport:
    path: str
    action: Action = "unchanged"
    edits: list[Edit] = field(default_factory=list)
    diff: str = ""
    notes: list[str] = field(default_factory=list)
    """Why the file, or an entry of it, was left alone."""


@dataclass
class AgentReport:
    agent: str
    title: str
    files: list[FileReport]
    next_steps: list[str]


def dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))


def entry_names(report: FileReport) -> list[str]:
    """Return what was edited in a file, in a person's words."""
    names = (APPROVALS if edit.name.startswith("approval of ") else edit.name for edit in report.edits if edit.name)
    return list(dict.fromkeys(names))
