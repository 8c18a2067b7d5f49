"""What a machine sends to a hub. Every text in it is masked.

A session goes by a key that its machine gives it, and has a revision that rises with each change to it. A delta
takes the hub's copy from one revision to a later one.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from backtrail_service.facts import Edit, Outcome, State
from backtrail_service.records import NO_PROJECT, NO_TIME, Part, Problem, Project, Time


class PushedSource(NamedTuple):
    """A source, as its machine describes it. With the machine, its name and path identify it."""

    name: str
    kind: str
    format: str
    path: str
    agent: str = ""
    default_on: bool = True


@dataclass(slots=True, kw_only=True)
class SessionHead:
    """All that is known of a session besides its records, as the machine lists it."""

    source: PushedSource
    identity: int
    """The same on every machine that holds a copy of its log."""
    parent_identity: int = 0
    origin: int = 0
    """The identity of the session that it copied most from."""
    name: str
    native_id: str
    agent: str
    alias: str = ""
    title: str = ""
    cwd: str = ""
    branch: str = ""
    model: str = ""
    parent: str = ""
    relation: str = ""
    resume: str = ""
    archived: bool = False
    path: str = ""
    size: int = 0
    mtime_ns: int = 0
    started: Time = NO_TIME
    invalid: int = 0
    project: Project = NO_PROJECT
    remnant_of: str = ""
    """For a remnant, the key of the session whose log once held its messages."""
    state: State | None = None
    state_detail: str = ""


@dataclass(slots=True, kw_only=True)
class PushedRecord:
    key: int
    piece: int
    stamp: int
    """Differs whenever anything else here does. It tells nothing of the text."""
    change: int
    """The machine's change number. While it stays the same, a new stamp is no news to watchers."""
    place: int
    line: int = 0
    number: int = -1
    """The log's own number for the message, if it has one."""
    role: str
    part: Part | None
    """None for a message that has no text."""
    time: Time
    text: str
    digest: int
    """Of the text as it is here, so it is the machine's own only where nothing was masked."""
    tool: str = ""
    call_id: str = ""
    model: str = ""
    files: str = ""
    """One a line."""
    meta: dict[str, str] = field(default_factory=dict)
    inherited: bool = False
    """Another session on its machine said it first."""
    counted: bool = False
    echo: bool = False
    ends_turn: bool = False
    edits: bool = False
    is_cut: bool = False
    outcome: Outcome | None = None
    header: int = 0
    command: str = ""
    workdir: str = ""
    changes: tuple[Edit, ...] = ()


class PushedUsage(NamedTuple):
    """One model request."""

    key: int
    stamp: int
    time: Time
    model: str
    provider: str
    service_tier: str
    tokens_in: int
    tokens_out: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    cost: int
    """In nanodollars."""
    inherited: bool


class Slot(NamedTuple):
    """Names a record within its session."""

    key: int
    piece: int


class PushedTransition(NamedTuple):
    change: int
    """The machine's change number."""
    key: int
    """Of the message that caused it, or 0."""
    time: Time
    state: State
    detail: str


class PushedClash(NamedTuple):
    change: int
    """The machine's change number."""
    path: str
    edit: Slot
    other_session: str
    """The key of the session that edited the file first."""
    other_edit: Slot


@dataclass(slots=True, kw_only=True)
class SessionDelta:
    """A change to one session. A large one comes as several, which have the same two revisions."""

    key: str
    base: int
    """The revision that the hub must hold; 0 for a session that it lacks, or holds only the beginning of."""
    revision: int
    is_last: bool = True
    """With this one, the hub's copy reaches `revision`."""
    head: SessionHead
    records: list[PushedRecord] = field(default_factory=list)
    """New or changed, by place and piece."""
    removed: list[Slot] = field(default_factory=list)
    usage: list[PushedUsage] = field(default_factory=list)
    removed_usage: list[int] = field(default_factory=list)
    transitions: list[PushedTransition] = field(default_factory=list)
    clashes: list[PushedClash] = field(default_factory=list)


class HeldSession(NamedTuple):
    """What a hub has of a machine's session."""

    key: str
    identity: int
    revision: int
    """0 until a first delta has come whole."""


@dataclass(slots=True)
class Stamps:
    """What a hub has of a session in detail, from which its machine works out a delta."""

    revision: int = 0
    records: dict[Slot, int] = field(default_factory=dict)
    usage: dict[int, int] = field(default_factory=dict)
    last_event: int = 0
    """The machine's change number of the last transition or clash."""


class SourceReport(NamedTuple):
    """What a machine could and could not read of a source."""

    source: PushedSource
    files: int
    bad_lines: int
    """Those outside any session."""
    problems: tuple[Problem, ...] = ()
