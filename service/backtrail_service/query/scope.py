"""From what a caller asked for to a view of the store that is up to date."""

import os
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from backtrail_service.errors import InvalidArgumentError, NotFoundError
from backtrail_service.ingest.indexer import Indexer, OnProgress
from backtrail_service.ingest.tracked import TrackedSource
from backtrail_service.local.locate import locate
from backtrail_service.query.dates import check_date
from backtrail_service.query.narrowing import narrow_to_sessions
from backtrail_service.readers import registry
from backtrail_service.records import FORMATS, KINDS, Part, Problem
from backtrail_service.redaction.masking import Masker, masker
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Source
from backtrail_service.sources.resolve import Resolved
from backtrail_service.store.selection import Selection
from backtrail_service.store.store import Store

_REMEMBERED_CHOICES = 16


@dataclass(frozen=True)
class Scope:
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

    @property
    def narrows(self) -> bool:
        """It selects among the sessions of its sources."""
        return bool(self.sessions or self.project or self.file)


class Coverage(NamedTuple):
    sources: list[Source]
    files: int
    bad_lines: int
    cut_records: int
    skipped: list[tuple[str, Problem]]
    """With the name of each one's source."""
    warnings: tuple[str, ...] = ()


@dataclass
class View:
    scope: Scope
    store: Store
    resolved: Resolved
    selection: Selection
    sources: dict[int, Source]
    """By their numbers in the store, in order of precedence."""
    masker: Masker
    coverage: Coverage
    """So far without what the store knows; see `full_coverage`."""

    async def full_coverage(self) -> Coverage:
        faults = await self.store.faults(self.selection)
        skipped = self.coverage.skipped + [(self.sources[source].name, problem) for source, problem in faults.problems]
        skipped += [("", failure) for failure in registry.plugins().failures]
        if aside := self.store.set_aside:
            skipped.append(("", Problem(aside, "is a damaged store that was set aside; all that was readable is kept")))
        return self.coverage._replace(
            bad_lines=faults.bad_lines,
            cut_records=faults.cut_records,
            skipped=skipped,
            warnings=self.resolved.config.warnings,
        )


class _Filter(NamedTuple):
    """The part of a scope that chooses sources."""

    sources: tuple[str, ...]
    agents: tuple[str, ...]
    kinds: tuple[str, ...]
    formats: tuple[str, ...]


class _Choice:
    """The sources that a filter chooses, and how they stand.

    There may be thousands, so calls share this, and go through them only when one has changed.
    """

    def __init__(self, indexer: Indexer, resolved: Resolved, wanted: _Filter) -> None:
        self.by_number: dict[int, Source] = {}
        self.coverage = Coverage([], 0, 0, 0, [])
        self._indexer = indexer
        self._config = resolved.config
        self._sources = _choose(resolved.sources, wanted)
        self._tracked: list[TrackedSource] = []
        self._not_live: list[TrackedSource] = []
        self._tracked_at = -1
        self._summed_up_at = -1
        self._stored: object = None
        self._has_empty_source = False

    async def update(self, fresh: bool, on_progress: OnProgress | None) -> None:
        """Bring the sources up to date, and `by_number` and `coverage` with them."""
        indexer = self._indexer
        indexer.ranking.note_config(self._config)
        if self._tracked_at != indexer.revision:
            self._tracked = indexer.track(self._sources, self._config)
            self._not_live = [each for each in self._tracked if not each.is_live]
            self._tracked_at = indexer.revision
        stalled = await indexer.update(self._tracked if fresh else self._not_live, fresh, on_progress)
        # Whether a configured folder without logs is there at all is asked of the disk, so it has no revision.
        is_uncertain = bool(stalled) or self._has_empty_source
        if is_uncertain or self._summed_up_at != indexer.revision or self._stored is not indexer.store.sources:
            self._summed_up_at = -1 if stalled else indexer.revision
            self._stored = indexer.store.sources
            self._sum_up(set(stalled))

    def _sum_up(self, stalled: set[TrackedSource]) -> None:
        shown = []
        skipped = []
        files = 0
        for source, each in zip(self._sources, self._tracked, strict=True):
            if each.has_logs or not source.root or each in stalled:
                shown.append(source)
                skipped += [(source.name, problem) for problem in _problems(source, each, each in stalled)]
                files += each.log_count
        self._has_empty_source = any(not each.source.root and not each.log_count for each in self._tracked)
        if shown == self.coverage.sources:
            shown = self.coverage.sources  # what was derived from that list still holds
        self.coverage = Coverage(shown, files, bad_lines=0, cut_records=0, skipped=skipped)
        number_of = self._indexer.store.number_of
        self.by_number = {number: source for source in self._sources if (number := number_of(source))}


_remembered_choice = lru_cache(_REMEMBERED_CHOICES)(_Choice)


async def open_view(
    indexer: Indexer, scope: Scope, on_progress: OnProgress | None = None, may_be_empty: bool = False
) -> View:
    _check(scope)
    named_dir = scope.caller.environment.get("YOTTA_LOGS_DIR")
    resolved = await indexer.resolve(
        scope.caller, scope.paths or ((named_dir,) if named_dir else ()), scope.fresh, may_be_empty
    )
    await indexer.enforce_exclusions(resolved.config)
    wanted = _Filter(scope.sources, scope.agents, scope.kinds, scope.formats)
    is_explicit = bool(scope.paths or named_dir)
    # Named paths are resolved anew each time, and count as used only when they are tracked anew.
    choice = _Choice(indexer, resolved, wanted) if is_explicit else _remembered_choice(indexer, resolved, wanted)
    await choice.update(scope.fresh, on_progress)
    sources = choice.by_number
    coverage = choice.coverage
    if not coverage.sources and not may_be_empty and not is_explicit:
        await _complain_if_nothing_is_found(indexer, scope.caller)
    selection = Selection(
        tuple(sources),
        None,
        scope.agents,
        scope.roles,
        tuple(map(Part, scope.parts)),
        scope.since,
        scope.until,
        scope.date,
    )
    if scope.narrows:
        selection = await indexer.store.read(narrow_to_sessions, selection, scope)
    return View(
        scope,
        indexer.store,
        resolved,
        selection,
        sources,
        masker(scope.masked, resolved.config.mask_patterns),
        coverage,
    )


def _check(scope: Scope) -> None:
    agents = sorted({root.agent for root in registry.roots() if root.agent}) if scope.agents else []
    for what, given, choices in (
        ("kind", scope.kinds, KINDS),
        ("format", scope.formats, FORMATS),
        ("part", scope.parts, tuple(Part)),
        ("agent", scope.agents, agents),
    ):
        for value in given:
            if value not in choices:
                raise InvalidArgumentError(f"unknown {what} {value!r}; choose from {', '.join(choices)}")
    if scope.tree and not scope.sessions:
        raise InvalidArgumentError("a tree needs the session that it descends from: add -s ID")
    check_date(scope.date)


def _choose(sources: list[Source], scope: _Filter) -> list[Source]:
    if scope.agents:
        sources = [source for source in sources if source.agent in scope.agents or not source.root]
    if scope.sources or scope.kinds or scope.formats:
        return [
            source
            for source in sources
            if source.name in (scope.sources or (source.name,))
            and source.kind in (scope.kinds or KINDS)
            and source.format in (scope.formats or FORMATS)
        ]
    return [source for source in sources if source.default_on] or (sources if scope.agents else [])


def _problems(source: Source, tracked: TrackedSource, is_stalled: bool) -> list[Problem]:
    if is_stalled:
        return [Problem(source.path, "does not answer, so it is shown as it was last read")]
    if not source.root and not tracked.log_count and not tracked.problems:
        return [
            Problem(source.path, f"holds no {source.format} files" if os.path.exists(source.path) else "does not exist")
        ]
    return tracked.problems


async def _complain_if_nothing_is_found(indexer: Indexer, caller: Caller) -> None:
    located = await locate(indexer, caller)
    if not located.sources:
        raise NotFoundError(
            "no agent logs were found. `backtrail locate` lists every place that was tried; "
            f'point elsewhere with --dir PATH, or add "sources" to {located.config.path}',
            "NO_SOURCES",
        )
