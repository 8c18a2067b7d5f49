"""The plain data that every layer speaks.

Readers produce `Message`, `Usage` and `SessionFacts`. Queries return `Record` and `Session`.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from backtrail_service.facts import Edit, Outcome, State

KINDS = ("session", "memory", "note", "log")
FORMATS = ("jsonl", "json", "sqlite", "markdown", "binary")
INJECTING_ROLES = ("system", "developer")


class Part(StrEnum):
    """What a piece of a message is."""

    MESSAGE = "message"
    TOOL_CALL = "tool_call"
    TOOL_RESULT = "tool_result"
    SUMMARY = "summary"
    REASONING = "reasoning"
    INJECTED = "injected"
    """Context that the harness put in the user's or the system's mouth."""


SEARCHED_PARTS = (Part.MESSAGE, Part.TOOL_CALL, Part.TOOL_RESULT, Part.SUMMARY)


class Time(NamedTuple):
    """A time as the log wrote it, and the instant that it means."""

    written: str = ""
    instant: int = 0
    """Milliseconds since the epoch; 0 if unknown."""
    guessed: bool = False
    """Taken from the file or the session, because the message has none."""


NO_TIME = Time()


@dataclass(slots=True)
class Piece:
    """The share of a message that becomes one record."""

    part: Part
    text: str
    tool: str = ""
    call_id: str = ""
    files: tuple[str, ...] = ()
    """The files that a tool call names."""
    edits: bool = False
    """The call changes those files."""
    echo: bool = False
    """The call runs backtrail."""
    command: str = ""
    """The shell command that a call runs."""
    workdir: str = ""
    """The folder in which a call runs, if it names one."""
    changes: tuple[Edit, ...] = ()
    """What a call does to files, where the log tells that exactly."""
    question: str = ""
    """What a call asks the user."""
    outcome: Outcome | None = None
    """Set it on a result, and its call gets it too."""
    header: int = 0
    """How many characters of a result the harness put before the tool's own output."""


@dataclass(slots=True)
class Message:
    """One entry of a session, as a reader yields it."""

    key: str
    """Names the message within its session, however often the log is read. The last of a key wins."""
    role: str
    time: Time
    pieces: list[Piece]
    line: int = 0
    model: str = ""
    copyable: bool = False
    """A fork's copy has the same key, and no other message of a related session has."""
    counted: bool = True
    """False for what the log keeps between messages, such as bare reasoning or the end of a turn."""
    ends_turn: bool = False
    number: int = -1
    """The log's own number for the message, if it has one."""
    meta: dict[str, str] | None = None
    state: State | None = None
    """Where the session stands after it, if that is not what its role, pieces and `ends_turn` imply."""
    state_detail: str = ""
    """The error, or what the agent waits for."""


@dataclass(slots=True)
class Usage:
    """One model request. Of several with one key, the one with the most output counts."""

    key: str
    time: Time
    model: str
    tokens_in: int = 0
    """Neither read from a cache nor written to one."""
    tokens_out: int = 0
    """With reasoning."""
    cache_read: int = 0
    cache_write: int = 0
    cost: float = 0.0
    """US dollars as the log recorded them; 0 if it did not."""
    copyable: bool = False
    cache_write_1h: int = 0
    """The share of `cache_write` that is kept for an hour, at a higher price."""
    provider: str = ""
    """Who served the request, as the log names it, such as `openrouter` or `ollama`."""
    service_tier: str = ""
    """Empty for the standard tier; else as the log names it, such as `fast`, `priority` or `flex`."""


@dataclass(slots=True)
class SessionFacts:
    """What a log says of its session."""

    name: str
    """The id that users see: the file's stem where that identifies the session, else the native id."""
    native_id: str = ""
    title: str = ""
    cwd: str = ""
    branch: str = ""
    model: str = ""
    parent: str = ""
    """The parent's native id."""
    relation: str = ""
    """`fork` or `subagent`."""
    resume: list[str] = field(default_factory=list)
    """The words of the command that resumes it."""
    started: Time = NO_TIME
    """When the session itself was made. A fork is younger than the history that it copied."""
    remote: str = ""
    """The repository's URL, if the log names it."""


class Label(NamedTuple):
    """What an index beside the logs says of a session, named by its native id."""

    session: str
    title: str = ""
    alias: str = ""
    cwd: str = ""


class Project(NamedTuple):
    """The repository that a session ran in, as it was when the session was first read."""

    id: str = ""
    """Its remote as `host/owner/name`, else `commit:` and its first commit, else its folder. Empty if unknown."""
    root: str = ""
    """The top folder of the session's checkout, which may be a worktree. Outside a repository, the working folder."""
    folder: str = ""
    """The working folder, relative to `root`."""
    main: str = ""
    """The top folder of the main checkout; empty if none was seen."""

    @property
    def has_remote(self) -> bool:
        return "/" in self.id and not self.id.startswith("/")

    @property
    def folder_in_main(self) -> str:
        """The working folder's counterpart in the main checkout; empty if none was seen."""
        return f"{self.main}/{self.folder}".removesuffix("/") if self.main else ""

    @property
    def name(self) -> str:
        """A short name to show, which need not be unique."""
        path = self.id if self.has_remote else self.main or self.root
        return path.replace("\\", "/").rstrip("/").rpartition("/")[2] or path


NO_PROJECT = Project()


class Pointer(NamedTuple):
    """A citation of a record: its session, its message's number, and a digest of its role, time and text."""

    session: str
    number: int
    digest: str = ""

    def __str__(self) -> str:
        return spell_pointer(*self)


def spell_pointer(session: str, number: int, digest: str) -> str:
    return f"log:{session}#seq={number}@{digest}" if digest else f"log:{session}#seq={number}"


def digest_of(role: str, time: Time, text: bytes) -> int:
    """Return a record's digest. `store/write/packing.py` spells the same out, for speed."""
    written = "" if time.guessed else time.written
    return xxh3_64_intdigest(text, xxh3_64_intdigest(f"{role}\0{written}".encode())) >> 1


def short_digest(digest: int) -> str:
    """Return the part of a record's digest that a pointer quotes."""
    return f"{digest >> 31:08x}"


@dataclass(slots=True)
class Record:
    """One stored piece of a message, as a query returns it."""

    source: int
    """The source's number in the store. Its name, kind and format are the caller's."""
    session: str
    agent: str
    path: str
    place: int
    piece: int
    line: int
    role: str
    part: Part
    time: Time
    text: str
    pointer: Pointer
    meta: dict[str, str]
    inherited: bool
    echo: bool
    counted: bool
    ends_turn: bool
    outcome: Outcome | None = None
    """Of a tool call or its result."""
    header: int = 0
    """How many characters of a result's text come before the tool's own output."""
    session_id: int = 0
    """Its session's id in the index; 0 for a record that was removed."""


class StoredRecord(NamedTuple):
    """A record before masking, with its text still in UTF-8, the form in which it is searched and masked."""

    record: Record
    text: bytes


@dataclass(slots=True)
class Session:
    """A stored session, as a query returns it."""

    id: int
    source: int
    name: str
    native_id: str
    agent: str
    alias: str
    title: str
    cwd: str
    branch: str
    model: str
    parent: str
    relation: str
    resume: str
    archived: bool
    path: str
    size: int
    mtime_ns: int
    started: Time
    first_instant: int
    last_instant: int
    messages: int
    inherited: int
    invalid: int
    project: Project = NO_PROJECT

    @property
    def last_active(self) -> int:
        """The instant of the last message, or else of the file's last change."""
        return self.last_instant or self.mtime_ns // 1_000_000

    @property
    def other_folders(self) -> list[str]:
        """Where its work can go on if its folder is gone, the best first."""
        in_main = dict.fromkeys((self.project.folder_in_main, self.project.main))
        return [folder for folder in in_main if folder and folder != self.cwd]


class Problem(NamedTuple):
    """Why a file or folder is missing from an answer, whole or in part."""

    path: str
    reason: str
