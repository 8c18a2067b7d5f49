"""What happened, as opposed to what was said: outcomes, edits and states. The same for every agent."""

from enum import StrEnum
from typing import NamedTuple


class State(StrEnum):
    """Where a session stands."""

    WORKING = "working"
    ASKING = "asking"
    """It waits for an answer or an approval."""
    DONE = "done"
    ERROR = "error"
    INTERRUPTED = "interrupted"
    UNKNOWN = "unknown"


class Status(StrEnum):
    """How a tool call ended."""

    SUCCEEDED = "succeeded"
    FAILED = "failed"
    DECLINED = "declined"
    """A person or a rule kept it from running."""
    INTERRUPTED = "interrupted"


class Outcome(NamedTuple):
    """What a log tells of a call's end. While it runs, or where the log does not tell, there is none."""

    status: Status
    exit_code: int | None = None

    @classmethod
    def of_exit(cls, code: int) -> "Outcome":
        return cls(Status.SUCCEEDED if code == 0 else Status.FAILED, code)


class EditKind(StrEnum):
    WRITE = "write"
    """`new` is the file's whole content."""
    REPLACE = "replace"
    """`new` takes the place of `old`."""
    PATCH = "patch"
    """`new` is hunks: lines that begin with a space, `-` or `+`, after `@@` lines that need no numbers."""
    CREATE_BY_PATCH = "create_by_patch"
    """`new` is the file's whole content, with a `+` before each line."""
    DELETE = "delete"
    MOVE = "move"
    """`new` is the file's new path."""


class Edit(NamedTuple):
    """A change that a call asks for. The call's outcome says whether it was applied."""

    path: str
    """As the call wrote it. Queries make it absolute."""
    kind: EditKind
    old: str = ""
    new: str = ""
    everywhere: bool = False
    """Every occurrence of `old` is replaced, not only the first."""
