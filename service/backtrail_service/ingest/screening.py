"""Refreshing thousands of sources, of which few have changed.

A refresh costs a task and a listing. So one job first rules out the sources that are as they were.
"""

import asyncio
from collections.abc import Sequence
from functools import partial

from backtrail_service.ingest.changes import Baseline, is_unchanged
from backtrail_service.ingest.tracked import TrackedSource
from backtrail_service.runtime.threads import JobThreads

_WORTH_SCREENING = 32
_PATIENCE_S = 3


async def refresh_changed(
    sources: Sequence[TrackedSource], threads: JobThreads
) -> dict[asyncio.Future[None], TrackedSource]:
    """Begin a refresh of each source that may have changed, and return those refreshes."""
    if len(sources) >= _WORTH_SCREENING:
        sources = await _possibly_changed(sources, threads)
    return {tracked.refresh(): tracked for tracked in sources}


async def _possibly_changed(sources: Sequence[TrackedSource], threads: JobThreads) -> Sequence[TrackedSource]:
    """Return the sources that differ from their baselines, and settle the watched ones that do not."""
    baselines = [tracked.baseline for tracked in sources]
    watched = [tracked.is_watched for tracked in sources]
    try:
        async with asyncio.timeout(_PATIENCE_S):
            verdicts = await threads.run(partial(_screen, baselines))
    except TimeoutError:  # a disk does not answer, and only single refreshes can tell which
        return sources
    changed = []
    for tracked, baseline, was_watched, is_same in zip(sources, baselines, watched, verdicts, strict=True):
        if not is_same or tracked.baseline is not baseline:
            changed.append(tracked)
        elif was_watched:
            tracked.settle()
    return changed


def _screen(baselines: Sequence[Baseline | None]) -> list[bool]:
    return [baseline is not None and is_unchanged(baseline) for baseline in baselines]
