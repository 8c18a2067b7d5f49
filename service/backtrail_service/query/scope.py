"""From what a caller asked for to a view of the store that is up to date."""

import os
from dataclasses import dataclass
from typing import NamedTuple

from backtrail_service.errors import InvalidArgumentError, NotFoundError
from backtrail_service.ingest.indexer import Indexer, OnProgress
from backtrail_service.ingest.tracked import TrackedSource
from backtrail_service.query.dates import check_date
from backtrail_service.query.locate import locate
from backtrail_service.query.narrowing import narrow_to_sessions
from backtrail_service.readers import registry
from backtrail_service.records import FORMATS, KINDS, Part, Problem
from backtrail_service.redaction.masking import Masker, masker
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Source
from backtrail_service.sources.resolve import Resolved
from backtrail_service.store.selection import Selection
from backtrail_service.store.store import Store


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


async def open_view(
    indexer: Indexer, scope: Scope, on_progress: OnProgress | None = None, may_be_empty: bool = False
) -> View:
    _check(scope)
    named_dir = scope.caller.environment.get("YOTTA_LOGS_DIR")
    resolved = await indexer.resolve(
        scope.caller, scope.paths or ((named_dir,) if named_dir else ()), scope.fresh, may_be_empty
    )
    chosen = _choose(resolved.sources, scope)
    tracked = indexer.track(chosen, resolved.config)
    stalled = await indexer.update(tracked, scope.fresh, on_progress)
    shown = [
        (source, each)
        for source, each in zip(chosen, tracked, strict=True)
        if each.has_logs or not source.root or each in stalled
    ]
    if not shown and not may_be_empty and not any(source.transient for source in resolved.sources):
        await _complain_if_nothing_is_found(indexer, scope.caller)
    sources = {number: source for source in chosen if (number := indexer.store.number_of(source))}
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
    skipped = [(source.name, problem) for source, each in shown for problem in _problems(source, each, each in stalled)]
    coverage = Coverage([source for source, _ in shown], sum(each.log_count for _, each in shown), 0, 0, skipped)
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


def _choose(sources: list[Source], scope: Scope) -> list[Source]:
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
