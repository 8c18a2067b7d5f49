"""Listening to the system's file events, in threads."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from watchfiles._rust_notify import RustNotify  # unlike awatch, it tells when its watches are in place

from backtrail_service.ingest.wal import WalEvents
from backtrail_service.sources.spellings import folded

_QUIET_MS = 15
_LONGEST_BURST_MS = 30
_DOZE_S = 0.15
_FAULTS_OF_ONE_FOLDER = (PermissionError, FileNotFoundError, UnicodeError)

Deliver = Callable[[Collection[str] | Exception], None]
"""Takes the paths that changed, or what ended the listening."""


class FolderId(NamedTuple):
    device: int
    inode: int


class Watch(NamedTuple):
    folder: str
    recursive: bool


def folder_id(folder: str) -> FolderId | None:
    """Return which folder a path leads to, or None if there is none."""
    try:
        status = os.stat(folder)
    except OSError:
        return None
    return FolderId(status.st_dev, status.st_ino)


class Aliases:
    """The paths under which folders were asked to be watched.

    macOS reports a path without links, such as /private/var for /var, and as the disk spells it. So that all systems
    do the same, the real folders are watched everywhere.
    """

    def __init__(self, folders: Sequence[str]) -> None:
        self._by_real_path: dict[str, list[str]] = defaultdict(list)
        for folder in folders:
            self._by_real_path[folded(os.path.realpath(folder))].append(folder)

    def of(self, reported: str) -> Iterator[str]:
        """Yield a reported path as it is called under each watched folder that holds it."""
        above = reported
        below: list[str] = []
        while True:
            for folder in self._by_real_path.get(folded(above), ()):
                yield os.path.join(folder, *below)
            above, name = os.path.split(above)
            if not name:
                return
            below.insert(0, name)


class Listener:
    """One set of watches. The library cannot add to it, so a change takes a new listener."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self.alert_until = 0.0
        self.watching: dict[Watch, FolderId | None] = {}
        """A watch follows its folder and not its path, so this keeps which folder each path led to."""

    def is_set(self) -> bool:
        """Whether to stop, which the library asks between the short steps at which it looks for events.

        Those steps are most of what an idle daemon costs, so this draws them out while nobody waits for news.
        """
        if time.monotonic() > self.alert_until:
            return self.stop.wait(_DOZE_S)
        return self.stop.is_set()

    def start(self, watches: Collection[Watch], deliver: Deliver) -> None:
        """Set up the watches, except on folders that are unreadable, gone, or not named in UTF-8."""
        for recursive in (True, False):
            ids = {watch.folder: folder_id(watch.folder) for watch in watches if watch.recursive == recursive}
            folders = list(ids)
            if not folders or self.stop.is_set():
                continue
            try:
                notify = _notify(folders, recursive)
            except _FAULTS_OF_ONE_FOLDER:
                folders = self._watchable(folders, recursive)
                notify = _notify(folders, recursive)
            self.watching |= {Watch(folder, recursive): ids[folder] for folder in folders}
            threading.Thread(target=self._listen, args=(notify, Aliases(folders), deliver), name="watcher").start()

    def _watchable(self, folders: Sequence[str], recursive: bool) -> list[str]:
        """Find the folders that the library takes by halving, since its error does not tell."""
        if self.stop.is_set():
            return []
        try:
            _notify(folders, recursive).close()
        except _FAULTS_OF_ONE_FOLDER:
            if len(folders) == 1:
                return []
            middle = len(folders) // 2
            return self._watchable(folders[:middle], recursive) + self._watchable(folders[middle:], recursive)
        return list(folders)

    def _listen(self, notify: RustNotify, aliases: Aliases, deliver: Deliver) -> None:
        wal_events = WalEvents()
        with notify:
            try:
                while isinstance(events := notify.watch(_LONGEST_BURST_MS, _QUIET_MS, 0, self), set):
                    paths = wal_events.news_among({path for _, path in events})
                    deliver({alias for path in paths for alias in aliases.of(path)})
            except Exception as error:
                deliver(error)


def _notify(folders: Sequence[str], recursive: bool) -> RustNotify:
    # Told to ignore an unreadable folder, the library would silently leave out those after it too.
    return RustNotify(
        list(dict.fromkeys(map(os.path.realpath, folders))),
        debug=False,
        force_polling=False,
        poll_delay_ms=0,
        recursive=recursive,
        ignore_permission_denied=False,
    )
