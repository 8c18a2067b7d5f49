"""From what a caller asks for to the records that answer it.

A `Views` turns a `Scope` into a `View`. On a machine with logs, that means reading the new ones first.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from backtrail_service.index import Filter, Index, OnProgress
from backtrail_service.meaning.folder import Models
from backtrail_service.records import Problem
from backtrail_service.redaction import masking
from backtrail_service.redaction.masking import Masker
from backtrail_service.sources.areas import Area
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Source

LARGEST_COUNT = 2**31 - 1
"""That a coverage can tell."""


@dataclass(frozen=True)
class Scope:
    """What a call asks about, in the caller's words."""

    caller: Caller
    paths: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    agents: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    formats: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    project: str = ""
    roles: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()
    since: int | None = None
    until: int | None = None
    date: str = ""
    fresh: bool = False
    file: str = ""
    tree: bool = False
    masked: bool = True
    machines: tuple[str, ...] = ()
    project_place: Area | None = None
    """Where `project` lies, as the caller tells it. With it, no disk is looked at."""
    file_place: Area | None = None

    @property
    def narrows(self) -> bool:
        """Whether it selects among the sessions of its sources."""
        return bool(self.sessions or self.project or self.file)


class Skipped(NamedTuple):
    source: str
    problem: Problem
    machine: str = ""


class QuietMachine(NamedTuple):
    machine: str
    since: int


class Unread(NamedTuple):
    """The logs that an answer did not wait for."""

    files: int
    size: int
    newest: int
    """None of their records has a later instant."""


class Coverage(NamedTuple):
    """What an answer rests on, and what it misses."""

    sources: list[Source]
    skipped: list[Skipped]
    files: int = 0
    bad_lines: int = 0
    cut_records: int = 0
    warnings: tuple[str, ...] = ()
    source_count: int = 0
    """Set by a hub, which lists only the first of its sources."""
    quiet: tuple[QuietMachine, ...] = ()
    """The latest first."""
    unread: Unread | None = None


@dataclass
class View:
    """A scope, ready to be asked about."""

    scope: Scope
    index: Index
    filter: Filter
    sources: dict[int, Source]
    """By their ids in the index, in order of precedence."""
    masker: Masker
    coverage: Coverage
    """Without what only the index knows; see `full_coverage`."""
    models: Models | None = field(default=None, kw_only=True)
    """Those that the caller's settings ask for."""
    is_on_hub: bool = field(default=False, kw_only=True)

    def command(self, words: str) -> str:
        """Return a command line to suggest, which asks where this view's caller did."""
        return f"backtrail {words} --hub" if self.is_on_hub else f"backtrail {words}"

    @property
    def masker_of_given(self) -> Masker:
        """For a file or a commit that comes with the call. On a hub, no machine has masked that."""
        return self.masker if self.masker.is_enabled else masking.masker(self.scope.masked)

    async def full_coverage(self) -> Coverage:
        """Return the coverage, with the files and lines that could not be read."""
        errors = await self.index.read_errors(self.filter)
        unread = []
        for file in errors.files:
            source = self.sources[file.source]
            unread.append(Skipped(source.name, file.problem, source.machine))
        return self.coverage._replace(
            bad_lines=min(self.coverage.bad_lines + errors.bad_lines, LARGEST_COUNT),
            cut_records=errors.cut_records,
            skipped=self.coverage.skipped + unread,
        )


Suffices = Callable[[View, int], Awaitable[bool]]
"""Tells whether a view answers a question, if it may lack the records up to this instant."""


class Views(Protocol):
    @property
    def index(self) -> Index: ...

    @property
    def sources_revision(self) -> int:
        """Rises when the index gains or loses a source, which an earlier view does not know of."""

    async def open(
        self,
        scope: Scope,
        on_progress: OnProgress | None = None,
        may_be_empty: bool = False,
        suffices: Suffices | None = None,
    ) -> View:
        """Return a view that is up to date. Unless `may_be_empty`, having no source at all is an error.

        During a long reading, it may return sooner, with a view that `suffices`.
        """

    async def check_processes(self, view: View) -> None:
        """Bring the states of a view's sessions up to date with what agents' running processes report."""

    def note_watcher(self) -> None:
        """Hear that a caller is waiting for changes, so that they are looked for more often."""
