"""What ingest hands to the store. A batch is applied whole or not at all."""

from dataclasses import dataclass, field, fields
from enum import Enum, IntEnum, auto
from operator import attrgetter
from typing import Any, NamedTuple

from backtrail_service.facts import State
from backtrail_service.records import Label, Project
from backtrail_service.sources.stamps import SideFiles, Stamp
from backtrail_service.store.blocks import Block


class RecordRow(NamedTuple):
    """A record's columns. The text itself lies in a block."""

    key: int
    piece: int
    place: int
    line: int
    block: int
    """Counts from 1 within the batch; 0 for a record without text."""
    start: int
    size: int
    digest: int
    part: int
    role: str
    time: str
    instant: int
    flags: int
    number: int
    tool: str
    call_id: str
    model: str
    files: str
    meta: str
    exit_code: int | None = None
    facts: str = ""
    """See `store/call_facts.py`."""


class UsageRow(NamedTuple):
    key: int
    time: str
    instant: int
    model: str
    tokens_in: int
    tokens_out: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    cost: int
    provider: str
    service_tier: str


class OutcomeRow(NamedTuple):
    call_id: str
    status_flag: int
    exit_code: int | None


# The fields of records and usage as plain tuples, which pickle several times faster.
PackedRecord = tuple[Any, ...]
PackedUsage = tuple[Any, ...]


class Cue(IntEnum):
    """The kinds of message that bear on a state."""

    STATED = auto()
    """The reader gave the state."""
    PROMPT = auto()
    QUESTION = auto()
    STEP = auto()
    """The agent called a tool, reasoned, or made a remark on its way."""
    RESULT = auto()
    REPLY = auto()
    """A remark or a final answer: the reader cannot tell which."""
    ANSWER = auto()
    BARE_END = auto()
    """The end of a turn, logged apart from its last message."""


@dataclass(slots=True)
class Signal:
    """A message, with those after it that only go on with its work."""

    cue: Cue
    first_key: int
    last_key: int
    time: str
    instant: int
    state: State = State.UNKNOWN
    detail: str = ""
    question_call: str | None = None
    results: tuple[str, ...] = ()
    """The ids of the calls that it answers."""

    def __reduce__(self) -> tuple[type["Signal"], tuple[Any, ...]]:
        """Pickle it as its fields' values, which is several times faster than as their names and values."""
        return Signal, _values_of_signal(self)


_values_of_signal = attrgetter(*(each.name for each in fields(Signal)))


class Upkeep(Enum):
    """How an agent writes a file, which tells what a missing message means."""

    APPENDED = auto()
    """Lines are only ever added, and each stays true."""
    JOURNAL = auto()
    """Lines are only ever added, but one can take back earlier messages."""
    SAVED = auto()
    """The whole file is written again."""
    DATABASE = auto()


class SessionRow(NamedTuple):
    slot: str
    identity: int
    parent_identity: int
    name: str
    native_id: str
    agent: str
    title: str
    opening: str
    cwd: str
    branch: str
    model: str
    parent: str
    relation: str
    resume: str
    started: str
    started_instant: int
    fingerprint: str
    invalid: int
    remote: str


@dataclass
class SessionUpdate:
    row: SessionRow
    records: list[PackedRecord]
    """By message, then by piece. Places count from 1 within this update."""
    usage: list[PackedUsage]
    links: list[int]
    restarts: bool
    """The session is being read from its start."""
    is_complete: bool
    """It has been read to its end, so what was not seen since the restart is gone."""
    is_excluded: bool = False
    has_stable_keys: bool = False
    """Keys are ids. Else they may be positions, which name other messages once the log is cut."""
    late_outcomes: list[OutcomeRow] = field(default_factory=list)
    """Of calls that came in an earlier update."""
    signals: list[Signal] = field(default_factory=list)
    project: Project | None = None
    """None if it was not looked up."""


@dataclass
class FileUpdate:
    path: str
    stamp: Stamp
    readers: str
    """A hash of the versions of all the readers that could have read it."""
    reader_mark: str = ""
    """The name and version of the one that did."""
    is_index: bool = False
    side_files: SideFiles | None = None
    """Set once there is nothing more to be had from the file as it is."""
    checkpoint: str = ""
    invalid: int = 0
    problem: str = ""
    sessions: list[SessionUpdate] = field(default_factory=list)
    slots: list[str] | None = None
    """Every session that the file holds. Set when it was read to its end without failure."""
    upkeep: Upkeep = Upkeep.APPENDED
    revision: int = 0
    """A database's own count of its changes."""
    labels: list[Label] | None = None
    is_generic: bool = False


class KnownFile(NamedTuple):
    """What a file is compared with, to tell whether it has to be read."""

    stamp: Stamp | None
    """None if it has to be read, whatever its stamp."""
    side_files: SideFiles
    is_index: bool


class UnchangedFile(NamedTuple):
    """A file that needed no reading after an upgrade, since neither it nor its own reader has changed."""

    path: str
    reader_mark: str
    known: KnownFile


@dataclass
class Batch:
    files: list[FileUpdate]
    blocks: list[Block]
    log_bytes: int
    """How much of the files this covers, for showing progress."""
    unchanged: list[UnchangedFile] = field(default_factory=list)

    @property
    def finished_paths(self) -> list[str]:
        """The files that no later batch of this reading adds to."""
        ended = [file.path for file in self.files if file.side_files is not None or file.problem]
        return ended + [file.path for file in self.unchanged]
