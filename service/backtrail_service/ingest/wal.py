"""Telling when the stamp of a source's `-wal` can be trusted.

SQLite writes a commit to the `-wal`, syncs it, and only then makes it visible in the `-shm`. That last step goes
through a memory map, so it causes no file event and moves no stamp. A reading in between sees the new stamp and the
old rows. The `-shm` cannot be asked, since closing it would drop the locks that this process holds on it.

So a `-wal` that was young when its database was read is noted with a stamp that matches no file. Each refresh then
reads the database again, until one finds the `-wal` old enough.
"""

from collections.abc import Iterable

from backtrail_service.sources.stamps import SideFiles, SideStamp, side_stamp

SETTLES_AFTER_S = 2

_UNSETTLED = SideStamp(inode=-1, size=-1, mtime_ns=-1)


def distrusting_young_wals(side_files: SideFiles, read_at_ns: int) -> SideFiles:
    """Return the stamps to store for a reading that began at this time."""
    trusted = dict(side_files)
    for path, stamp in side_files.items():
        if path.endswith("-wal") and stamp and stamp.size:
            age_s = (read_at_ns - stamp.mtime_ns) / 1e9
            if abs(age_s) < SETTLES_AFTER_S:  # a time far in the future would never settle
                trusted[path] = _UNSETTLED
    return trusted


def is_unsettled(side_files: SideFiles) -> bool:
    """Whether the reading that left these stamps may have missed a commit."""
    return _UNSETTLED in side_files.values()


class WalEvents:
    """Drops the events that our own reading causes, each of which would have a young database read again.

    SQLite sets the owner of a `-wal` whenever it opens one as root.
    """

    def __init__(self) -> None:
        self._stamps: SideFiles = {}

    def news_among(self, paths: Iterable[str]) -> set[str]:
        return {path for path in paths if not path.endswith("-wal") or self._has_changed(path)}

    def _has_changed(self, path: str) -> bool:
        before = self._stamps.pop(path, None)
        stamp = side_stamp(path)
        if stamp is None:
            return True
        self._stamps[path] = stamp
        return stamp != before
