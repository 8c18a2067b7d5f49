"""The plain data that an `Index` returns, besides records and sessions."""

from dataclasses import dataclass
from typing import NamedTuple

from backtrail_service.facts import Edit, Outcome, State
from backtrail_service.matching.snippets import Match
from backtrail_service.records import Pointer, Problem, Project, Record, Time

NANODOLLARS = 10**9
"""In a dollar. Costs are integers, so that sums do not depend on their order."""
QUARTER_MS = 15 * 60 * 1000
"""Every time zone's days start on a quarter of an hour."""
PRICE_TIERS = (524_288, 512_000, 272_000, 256_000, 200_000, 199_999, 128_000, 100_000, 32_000)
"""Prompt sizes above which some models charge more. Requests are summed apart on either side of each."""


class RecordId(NamedTuple):
    """Names a record for as long as its message is in the log, however often that is rewritten."""

    session: int
    key: int
    piece: int


class SessionName(NamedTuple):
    id: int
    identity: int
    name: str
    is_exact: bool
    """False if only its beginning was given."""


class Child(NamedTuple):
    """A sub-agent or a fork. Sessions are linked by their identities, which all copies of one share."""

    id: int
    identity: int
    parent_identity: int
    origin: int
    """The identity of the session that it copied most from."""
    parent: str


class Selectable(NamedTuple):
    """The facts by which a scope may select a session."""

    id: int
    name: str
    native_id: str
    parent_identity: int
    origin: int
    cwd: str


class Whereabouts(NamedTuple):
    """Where a session ran."""

    cwd: str
    project: Project


class FileUse(NamedTuple):
    session: int
    paths: list[str]
    """As the call wrote them."""


class Step(NamedTuple):
    """A record in which the user or the agent did something."""

    id: RecordId
    asks: bool
    answers: bool
    ends_turn: bool
    tool: str
    """Set for a call."""
    files: str
    """One a line."""
    edits: bool
    seq: int
    digest: int
    time: str
    instant: int


@dataclass
class Ending:
    """How a session ends so far."""

    asked: RecordId | None = None
    answered: RecordId | None = None
    last: RecordId | None = None
    is_answered: bool = False
    """`answered` came after `asked`."""
    last_instant: int = 0
    last_ends_turn: bool = False
    marks_turns: bool = False
    """Its log has marked the end of a turn."""


class Call(NamedTuple):
    """A tool call that ran a command or changed files. Its texts are not masked."""

    id: RecordId
    pointer: Pointer
    place: int
    time: Time
    tool: str
    cwd: str
    """Its session's working folder."""
    workdir: str
    """The folder that it named itself, which may be relative to `cwd`."""
    command: str
    changes: tuple[Edit, ...]
    edited_files: list[str]
    """As it wrote them. There may be more than `changes` tells of, as for a shell's redirection."""
    outcome: Outcome | None
    failure: RecordId | None = None
    """The result that tells of its failure, if it has one."""


class Prompt(NamedTuple):
    """A message of the user."""

    id: RecordId
    place: int


class Citable(NamedTuple):
    id: RecordId
    place: int
    seq: int
    """What pointers call its message: the log's own number, else its place."""
    digest: int


class MeaningUse(NamedTuple):
    """What the models did for a search."""

    used: bool = False
    vector_share: float = 0.0
    problem: str = ""
    """Why models that are installed could not be used."""


class SearchTotals(NamedTuple):
    matches: int
    sessions: int
    truncated: bool
    meaning: MeaningUse | None = None
    """Set for a ranked search."""


class SearchPage(NamedTuple):
    matches: list[Match]
    totals: SearchTotals | None = None
    """Set on the last page, so that both can leave in one message."""


class Overlap(NamedTuple):
    """How much of some terms a session holds in a few messages in a row."""

    record: RecordId
    """The message among them that holds the most."""
    terms: int
    share: float
    """Of the rarity of all the terms, from 0 to 1. One that no session holds counts half."""
    surprise: float
    """-ln of how many such stretches all the sessions would have by chance."""
    is_in_opening: bool
    """The session's first message holds one of these terms."""


class SessionGroups(NamedTuple):
    """What sessions can be grouped by."""

    source: int
    agent: str
    model: str


class Activity(NamedTuple):
    """The messages of one role in a stretch of a session."""

    session: int
    day: str
    first: int
    last: int
    role: str
    messages: int


class Spending(NamedTuple):
    """The requests at one price in a stretch of a session."""

    session: int
    day: str
    first: int
    last: int
    model: str
    provider: str
    service_tier: str
    tier: int
    has_cost: bool
    tokens_in: int
    tokens_out: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    cost: int


class Counts(NamedTuple):
    sessions: dict[int, SessionGroups]
    activity: list[Activity]
    spending: list[Spending]


class Revised(NamedTuple):
    """What has changed since an earlier mark."""

    mark: str = ""
    """Stands for the index's present state. Empty from an engine that keeps no track."""
    sessions: set[int] | None = None
    """Those whose counts may differ. None if any may."""


class Moment(NamedTuple):
    """An instant at which a session has a message."""

    instant: int
    session: int


class ToolCount(NamedTuple):
    name: str
    calls: int


class FileProblem(NamedTuple):
    source: int
    problem: Problem


class ReadErrors(NamedTuple):
    bad_lines: int
    cut_records: int
    files: list[FileProblem]


class CursorRange(NamedTuple):
    after: str
    through: str


class Standing(NamedTuple):
    """A session's state."""

    state: State
    detail: str = ""
    is_new: bool = False
    """It came about after the cursor that was asked about."""


class Clash(NamedTuple):
    path: str
    earlier: Record
    """The other session's edit."""


class LoggedClash(NamedTuple):
    path: str
    """Not masked."""
    later: RecordId
    earlier: RecordId


class Event(NamedTuple):
    cursor: str
    change: str
    """`added`, `replaced` or `removed`; `state` or `clash`."""
    key: str
    record: Record
    match: Match | None = None
    answer: Record | None = None
    """At the end of a turn: the last thing that the assistant said in it, unless that is `record`."""
    standing: Standing | None = None
    clash: Clash | None = None


class Changes(NamedTuple):
    events: list[Event]
    cursor: str
    """Where the next page begins."""
