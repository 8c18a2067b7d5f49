"""Choosing among a caller's sources, and bringing the chosen ones up to date."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from backtrail_service.index import OnProgress
from backtrail_service.ingest.indexer import Indexer, MayStop
from backtrail_service.ingest.tracked import TrackedSource
from backtrail_service.records import FORMATS, KINDS, Problem
from backtrail_service.sources.model import Source
from backtrail_service.sources.resolve import Resolved
from backtrail_service.views import Coverage, Skipped


class SourceFilter(NamedTuple):
    """The part of a scope that chooses sources."""

    sources: tuple[str, ...]
    agents: tuple[str, ...]
    kinds: tuple[str, ...]
    formats: tuple[str, ...]


class SourceChoice:
    """The sources that a filter chooses, and how they stand.

    There may be thousands, so calls share this, and go through them only when one has changed.
    """

    def __init__(self, indexer: Indexer, resolved: Resolved, wanted: SourceFilter) -> None:
        self.resolved = resolved
        self.by_id: dict[int, Source] = {}
        self.coverage = Coverage(sources=[], skipped=[])
        self._indexer = indexer
        self._sources = _choose(resolved.sources, wanted)
        self._inherited = _choose(resolved.inherited, wanted)
        self._tracked: list[TrackedSource] = []
        self._not_live: list[TrackedSource] = []
        self._tracked_at = -1
        self._summed_up_at = -1
        self._stored: object = None
        self._has_empty_source = False

    async def update(self, fresh: bool, on_progress: OnProgress | None, may_stop: MayStop | None = None) -> None:
        """Bring the sources up to date, and `by_id` and `coverage` with them."""
        indexer = self._indexer
        config = self.resolved.config
        indexer.store.mask_patterns.note(config.path, config.mask_patterns)
        if self._tracked_at != indexer.revision:
            self._tracked = indexer.track(self._sources, config)
            self._not_live = [each for each in self._tracked if not each.is_live]
            self._tracked_at = indexer.revision
        stalled = await indexer.update(self._tracked if fresh else self._not_live, fresh, on_progress, may_stop)
        # Whether a configured folder without logs is there at all is asked of the disk, so it has no revision.
        is_uncertain = bool(stalled) or self._has_empty_source
        if is_uncertain or self._summed_up_at != indexer.revision or self._stored is not indexer.store.sources:
            self._summed_up_at = -1 if stalled else indexer.revision
            self._stored = indexer.store.sources
            self._sum_up(set(stalled))

    def sum_up_midway(self) -> None:
        """Bring `by_id` and `coverage` up to date with a reading that is still under way."""
        self._summed_up_at = -1
        self._sum_up(stalled=set())

    def _sum_up(self, stalled: set[TrackedSource]) -> None:
        shown = []
        skipped = []
        files = 0
        for source, each in zip(self._sources, self._tracked, strict=True):
            logs = each.logs_in_sight
            if each.has_logs or logs or not source.root or each in stalled:
                shown.append(source)
                skipped += [Skipped(source.name, problem) for problem in _problems(source, each, each in stalled)]
                files += logs
        shown += self._inherited
        self._has_empty_source = any(not each.source.root and not each.log_count for each in self._tracked)
        if shown == self.coverage.sources:
            shown = self.coverage.sources  # what was derived from that list still holds
        self.coverage = Coverage(sources=shown, skipped=skipped, files=files)
        number_of = self._indexer.store.number_of
        chosen = (*self._sources, *self._inherited)
        self.by_id = {source_id: source for source in chosen if (source_id := number_of(source))}


def _choose(sources: Sequence[Source], wanted: SourceFilter) -> list[Source]:
    if wanted.agents:
        sources = [source for source in sources if source.agent in wanted.agents or not source.root]
    if wanted.sources or wanted.kinds or wanted.formats:
        return [
            source
            for source in sources
            if source.name in (wanted.sources or (source.name,))
            and source.kind in (wanted.kinds or KINDS)
            and source.format in (wanted.formats or FORMATS)
        ]
    return [source for source in sources if source.default_on] or (list(sources) if wanted.agents else [])


def _problems(source: Source, tracked: TrackedSource, is_stalled: bool) -> list[Problem]:
    if is_stalled:
        return [Problem(source.path, "does not answer, so it is shown as it was last read")]
    if not source.root and not tracked.logs_in_sight and not tracked.problems:
        return [
            Problem(source.path, f"holds no {source.format} files" if os.path.exists(source.path) else "does not exist")
        ]
    return tracked.problems
