"""Noticing writes to logs that their agents hold open. macOS may tell of those only when the file is closed."""

import asyncio
import time
from collections.abc import Collection, Mapping
from functools import partial

from backtrail_service.ingest.tracked import TrackedSource
from backtrail_service.runtime.threads import JobThreads
from backtrail_service.sources.stamps import SideStamp, side_stamp
from backtrail_service.store.write.batch import KnownFile

_LOOK_EVERY_S = 1.0
_RECENT_NS = 24 * 3600 * 10**9
"""An older log is left to the rescan, whose find makes it recent."""

Stamps = dict[str, SideStamp | None]
"""Of a log and the files that it depends on, by path."""


async def poll_recent_logs(sources: Collection[TrackedSource], threads: JobThreads) -> None:
    """Refresh each recently written log that changes, until cancelled. `sources` may change meanwhile."""
    reported: dict[str, Stamps] = {}
    while True:
        await asyncio.sleep(_LOOK_EVERY_S)
        watched = list(sources)
        changes = await threads.run(partial(_changes, [tracked.known for tracked in watched]))
        for tracked, changed in zip(watched, changes, strict=True):
            # A log that cannot be read stays unlike the store's, and is not tried again each time.
            if news := [path for path, stamps in changed.items() if stamps != reported.get(path)]:
                tracked.refresh(news)
        reported = {path: stamps for changed in changes for path, stamps in changed.items()}


def _changes(sources: list[Mapping[str, KnownFile]]) -> list[dict[str, Stamps]]:
    """Return, for each source, the recent logs that are not as they were read."""
    since = time.time_ns() - _RECENT_NS
    changes = []
    for known in sources:
        changed = {}
        for path, file in list(known.items()):  # copied, since a refresh may change it meanwhile
            if _is_recent(file, since):
                as_read = _as_read(path, file)
                now = {each: side_stamp(each) for each in as_read}
                if now != as_read:
                    changed[path] = now
        changes.append(changed)
    return changes


def _is_recent(file: KnownFile, since: int) -> bool:
    if file.stamp and file.stamp.mtime_ns > since:
        return True
    return bool(file.side_files) and any(stamp and stamp.mtime_ns > since for stamp in file.side_files.values())


def _as_read(path: str, file: KnownFile) -> Stamps:
    own = SideStamp(file.stamp.inode, file.stamp.size, file.stamp.mtime_ns) if file.stamp else None
    return {path: own, **file.side_files}
