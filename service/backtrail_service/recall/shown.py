"""What each session has been shown, kept on disk so that it outlives the daemon.

A session has one small file, with a line for each thing. Names and lines are hashes, so a purge leaves no text here.
"""

import hashlib
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_KEPT_S = 90 * 24 * 3600
_TIDY_EVERY_S = 24 * 3600


def mark(*names: object) -> str:
    """Return the hash by which something is noted, such as `mark("memory", 7, text)`."""
    return hashlib.sha256(ascii(names).encode()).hexdigest()[:16]


class Shown:
    def __init__(self, data_folder: Path) -> None:
        self._folder = data_folder / "shown"
        self._tidied_at = 0.0

    def to(self, session: str) -> set[str]:
        """Return the marks of what a session was shown."""
        try:
            return set((self._folder / mark(session)).read_text(errors="replace").split())
        except FileNotFoundError:
            return set()

    def add(self, session: str, marks: Iterable[str]) -> None:
        self._folder.mkdir(exist_ok=True)
        with (self._folder / mark(session)).open("a") as file:
            file.writelines(f"{each}\n" for each in marks)
        self._forget_old_sessions()

    def _forget_old_sessions(self) -> None:
        now = time.time()
        if now - self._tidied_at < _TIDY_EVERY_S:
            return
        self._tidied_at = now
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                if now - path.stat().st_mtime > _KEPT_S:
                    path.unlink()
