"""yotta-memory: a file for each memory, named by its day and a number that starts anew in each folder."""

import glob
import os
from collections.abc import Iterator
from functools import partial
from itertools import takewhile

from backtrail_service.readers.base import Agent, DocumentReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.places import configured_folder, project_folders
from backtrail_service.readers.shapes.memory_pages import MemoryPageReader, memory_root
from backtrail_service.readers.times import moment
from backtrail_service.records import SessionFacts
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.model import Layout

_FOLDERS = {
    "facts": ("facts",),
    "private": ("private", "prefs", "bounds", "commits"),  # the last three until 0.5
    "archive": ("archive", ".archive"),
}
# In the order in which they have a right to a name.
_HOLDERS = (
    *("facts", "prefs", "bounds", "commits", "private", "private/*/*"),
    *("archive", ".archive", ".archive/facts", ".archive/private/*/*"),
)
_LAYOUT = Layout(
    ("**/*.{md,markdown,mdown,md.enc}",),
    skip=("keys", ".server", "distills", "profile.md*", "README.md", ".git", "._*"),
    depth=6,
)


class YottaMemoryReader(MemoryPageReader):
    def identify(self, log: Log, session: SessionFacts) -> None:
        _identify(log, session)


class EncryptedMemoryReader(DocumentReader):
    files = ("*.md.enc",)
    is_opaque = True
    global_ids = False

    @classmethod
    def claims(cls, log: Log) -> bool:
        return bool(log.source.root) or log.head(7) == b"YTMENC1"

    def read(self, log: Log) -> None:
        session = log.transcript().session
        session.name = session.title = log.stem.removesuffix(".md")
        day = moment(session.name[:10])
        session.started = day if day.instant else log.modified
        if log.source.root:
            _identify(log, session)
        log.report("is encrypted, and only yotta-memory can read it")


def _identify(log: Log, session: SessionFacts) -> None:
    """Name a memory. Of those with one file name, the first keeps it, and the others go by their paths.

    So only the places before its own can rename a memory, and only those are looked at on every call.
    """
    home = os.path.dirname(log.source.path)
    stem = session.name
    session.native_id = os.path.relpath(log.path, home).replace(os.sep, "/")
    before = takewhile(lambda path: path != log.path, _possible_paths(log, home, stem))
    if any(os.path.exists(log.depend_on(path)) for path in before):
        session.name = f"{os.path.dirname(session.native_id)}/{stem}"


def _possible_paths(log: Log, home: str, stem: str) -> Iterator[str]:
    """Yield every path at which a memory of this name could lie, in order of precedence."""
    for holder in _HOLDERS:
        for folder in _folders(log, home, holder.split("/")):
            for month in ("", f"{stem[:4]}/{stem[5:7]}/"):
                for suffix in (".md", ".md.enc"):
                    yield os.path.normpath(f"{folder}/{month}{stem}{suffix}")


def _folders(log: Log, folder: str, segments: list[str]) -> Iterator[str]:
    """Yield the folders that match the segments. The log is read again when another may have appeared."""
    if not os.path.isdir(folder):
        if not os.path.exists(folder):
            log.depend_on(folder)
    elif not segments:
        yield folder
    else:
        names = log.names_beside(folder) if segments[0] == "*" else segments[:1]
        for name in names:
            yield from _folders(log, os.path.join(folder, name), segments[1:])


def _places(folders: tuple[str, ...], caller: Caller) -> Iterator[str]:
    settings = caller.variable_path("YOTTA_MEMORY_CONFIG_DIR") or caller.absolute("~/.yottamemory")
    moved = (
        glob.escape(caller.variable_path("YOTTA_MEMORY_HOME")),
        configured_folder(caller, os.path.join(settings, "config.json"), "memory_home"),
    )
    homes = [home for home in moved if home] or ["~/.yottamemory"]
    for project in project_folders(caller):
        if project != glob.escape(caller.home):
            homes.append(f"{project}/.yottamemory")
    return (f"{home}/{folder}" for home in homes for folder in folders)


AGENT = Agent(
    roots=tuple(
        memory_root(f"yottamemory-{name}", "yotta-memory", partial(_places, folders), _LAYOUT)
        for name, folders in _FOLDERS.items()
    ),
    readers=(YottaMemoryReader, EncryptedMemoryReader),
)
