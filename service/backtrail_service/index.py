"""The seam between queries and the engines that store records.

Queries are written once, against `Index`. No connection or SQL crosses this line. Two calls may see different
states of the store, so a record is named by its `RecordId`, which outlives a rewrite.
"""

import math
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self, TypeVar

from backtrail_service import results
from backtrail_service.matching.matchers import Pattern
from backtrail_service.matching.snippets import Match
from backtrail_service.meaning.folder import Models
from backtrail_service.records import INJECTING_ROLES, SEARCHED_PARTS, Part, Record, Session
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import RecordId

Packed = TypeVar("Packed")
Pack = Callable[[Iterable[Record]], Packed]
"""Turns a page of records into its form on the wire. It runs where the page was read, which may be a worker."""

OnProgress = Callable[[int, int], Awaitable[None]]
"""Takes the bytes done and the bytes in all."""


@dataclass(frozen=True)
class Filter:
    """Which records a call is about. Sources and sessions go by their ids in the index."""

    sources: tuple[int, ...]
    sessions: tuple[int, ...] | None = None
    """None for all that the sources hold."""
    agents: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()
    parts: tuple[Part, ...] = ()
    since: int | None = None
    until: int | None = None
    date: str = ""
    echoes: bool = True
    """Include the calls in which an agent ran backtrail, and their results."""
    inherited: bool = False
    """Include copies of what another session among the sources said first."""

    @property
    def filters_time(self) -> bool:
        return self.since is not None or self.until is not None or bool(self.date)

    @property
    def filters_records(self) -> bool:
        return self.filters_time or bool(self.roles or self.parts)

    def only(self, sessions: Iterable[int]) -> Self:
        """Return the same filter for just these sessions."""
        return replace(self, sessions=tuple(sessions))

    def for_search(self, echoes: bool) -> Self:
        """Return the filter with the parts that a search covers, unless it has chosen its own."""
        parts: tuple[Part, ...] = SEARCHED_PARTS
        if any(role in INJECTING_ROLES for role in self.roles):
            parts += (Part.INJECTED,)
        return replace(self, parts=self.parts or parts, echoes=echoes)


@dataclass(frozen=True)
class Question:
    """What a search looks for, and how much it returns."""

    pattern: Pattern
    ranked: bool = False
    limit: int = 50
    """0 for all."""
    context: int = 40
    count: bool = False
    """Count the matches past the limit too."""
    echoes: bool = False
    seconds: float | None = None
    """How long a regex may run."""
    models: Models | None = None
    """Rank with these too, if they are installed."""


@dataclass(frozen=True)
class Interest:
    """Which changes a watch tells of, and for how long."""

    pattern: Pattern | None = None
    echoes: bool = False
    turn_ends: bool = False
    seconds: float = math.inf
    states: bool = False
    """Also changes of state, and clashes."""


@dataclass(frozen=True)
class CallQuery:
    """Which tool calls to return. With no option set, all that ran a command or changed a file."""

    commands_only: bool = False
    failed_only: bool = False
    """Only commands that failed."""
    moves_only: bool = False
    """Only commands that may move a file: those that hold `mv `."""
    text: str = ""
    """Only commands that hold this, in any letter case."""
    file_name: str = ""
    """Only calls that changed a file with this in its path."""
    limit: int = 0


class Index(Protocol):
    """Stored sessions and records. Text is masked by the methods that take a masker, and by no other."""

    async def sessions(self, where: Filter) -> list[Session]:
        """Return the sessions, newest first. Under a filter on records, only those that have some."""

    async def named(self, where: Filter, name: str, by_prefix: bool) -> list[results.SessionName]:
        """Return the sessions that fit a name best: by id, native id, alias or, if allowed, an id's beginning."""

    async def children(self, where: Filter) -> list[results.Child]:
        """Return the sessions that have a parent."""

    async def with_remnants(self, session: int) -> list[int]:
        """Return a session and the remnants of its log, in the order in which their messages were written."""

    async def whereabouts(self, where: Filter) -> dict[int, results.Whereabouts]:
        """Return the working folder and the project of each session, the earliest first."""

    async def file_uses(self, where: Filter, name: str) -> list[results.FileUse]:
        """Return the paths of the tool calls that hold `name` in one of them. The case of ASCII is ignored."""

    async def steps(self, where: Filter, session: int) -> list[results.Step]:
        """Return what was done in a session, in order and without text."""

    async def endings(self, sessions: Collection[int]) -> dict[int, results.Ending]:
        """Return how each session that has a step ends so far, with the history that it inherited."""

    async def standings(self, sessions: Collection[int], after: str = "") -> dict[int, results.Standing]:
        """Return the state of each session that has one stored, and whether it is newer than a cursor."""

    async def clashes(self, sessions: Collection[int]) -> list[results.LoggedClash]:
        """Return the clashes in which these sessions made the later edit, the earliest first."""

    async def last_instants(self, sessions: Collection[int], not_after: int) -> dict[int, int]:
        """Return the time of each session's latest record, among those with a time up to `not_after`."""

    async def calls(self, where: Filter, wanted: CallQuery) -> list[results.Call]:
        """Return tool calls, the newest first. Roles and parts do not apply."""

    async def prompts(self, sessions: Collection[int]) -> list[results.Prompt]:
        """Return the user's messages in these sessions, also those that they inherited, in order."""

    async def citable(self, sessions: Collection[int]) -> list[results.Citable]:
        """Return every record of these sessions that has text, in order."""

    async def fetch(self, where: Filter, ids: Collection[RecordId], masker: Masker) -> dict[RecordId, Record]:
        """Return these records as they are now, leaving out those that are gone."""

    def records(
        self, where: Filter, masker: Masker, pack: Pack[Packed], order: Sequence[int] | None = None
    ) -> AsyncGenerator[Packed, None]:
        """Yield pages of records, session by session: those of `order`, else all, the newest first."""

    def search(
        self, where: Filter, question: Question, masker: Masker, on_progress: OnProgress | None = None
    ) -> AsyncIterator[results.SearchPage]:
        """Yield pages of matches. The last has the totals."""

    async def overlaps(
        self, where: Filter, terms: Sequence[str], limit: int, on_progress: OnProgress
    ) -> list[results.Overlap]:
        """Return how much of the terms each session's conversation holds, the most surprising first."""

    async def is_ranked_ready(self) -> bool:
        """Tell whether ranked search knows all but the latest records, without waiting for it to be built."""

    async def closest(self, where: Filter, question: Question, masker: Masker) -> list[Match]:
        """Return the best sessions by a question's words alone. Call it only if `is_ranked_ready`."""

    async def respell(self, where: Filter, words: Sequence[str]) -> dict[str, str]:
        """Return the word of masked text that each may be a slip for. Call it only if `is_ranked_ready`."""

    async def counts(self, where: Filter, by_quarter_hour: bool = False) -> results.Counts:
        """Return messages and tokens, summed for each session by the day or by the quarter of an hour."""

    async def revised_sessions(self, mark: str) -> results.Revised:
        """Return the sessions, of any source, for which `counts` may answer otherwise than it did at a mark."""

    async def requests(self, where: Filter) -> list[results.Spending]:
        """Return model requests, summed only where they share an instant."""

    async def times_as_written(self, moments: Collection[results.Moment]) -> dict[results.Moment, str]:
        """Return how the logs spell the times of these messages."""

    async def tool_counts(self, where: Filter) -> list[results.ToolCount]:
        """Return how often each tool was called: the most called first, then by code point."""

    async def read_errors(self, where: Filter) -> results.ReadErrors:
        """Return what could not be read of the logs."""

    async def cursor(self) -> str:
        """Return the cursor that lies after every change so far."""

    async def wait_for_changes(self, after: str, seconds: float) -> str:
        """Wait at most this long for a change after a cursor. Return the cursor through which to read."""

    async def changes(
        self, where: Filter, span: results.CursorRange, interest: Interest, masker: Masker
    ) -> results.Changes:
        """Return the first page of the changes in a range. A regex may run for `interest.seconds`."""

    async def touched_sessions(self, where: Filter, span: results.CursorRange) -> set[results.Selectable]:
        """Return the sessions with new records in a range."""

    async def deleted_sessions(self, where: Filter, span: results.CursorRange) -> dict[int, str]:
        """Return the name of each session that was deleted whole in a range."""
