"""Finding a source's files. This runs on every fresh call, so it costs one `stat` a file and little else."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field

from backtrail_service.records import Problem
from backtrail_service.sources.model import Layout, Source
from backtrail_service.sources.patterns import name_test, starting_points, step_of
from backtrail_service.sources.refusals import cause_of
from backtrail_service.sources.stamps import Stamp, stamp_of

_PACKED = (".gz", ".bz2", ".xz", ".zip", ".zst")


FolderNames = dict[str, list[str] | None]
"""The names in each of some folders, in the system's order. None for a folder that is not there."""


def names_in(folder: str) -> list[str] | None:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return None


@dataclass
class Listing:
    """A source's files, as one look at the disk found them."""

    files: dict[str, Stamp] = field(default_factory=dict)
    indexes: set[str] = field(default_factory=set)
    """Those of `files` that only label sessions."""
    outranked: set[str] = field(default_factory=set)
    """Files that are there, but give way to another form of the same log."""
    problems: list[Problem] = field(default_factory=list)
    folders: FolderNames = field(default_factory=dict)
    """Every folder that was looked into."""
    follows_from_names: bool = True
    """While those folders hold the same names, a listing finds the same files. A link can change unseen."""

    def note_folder(self, folder: str, entries: list[os.DirEntry[str]] | None) -> None:
        names = None if entries is None else [entry.name for entry in entries]
        has_changed = self.folders.setdefault(folder, names) != names
        if has_changed or any(entry.is_symlink() for entry in entries or ()):
            self.follows_from_names = False

    def misses(self, path: str) -> bool:
        """Whether the file is surely gone, and not merely out of sight."""
        hidden = any(path == bad or path.startswith(bad + os.sep) for bad, _ in self.problems)
        return path not in self.files and not hidden


def list_files(source: Source) -> Listing:
    """Return the source's logs and indexes with their stamps, and what kept any out of sight."""
    layout = source.layout
    listing = Listing()
    listing.files.update(_log_files(source, listing))
    if layout.rank:
        best: dict[str, tuple[int, str]] = {}
        for path in listing.files:
            group, rank = layout.rank(path)
            best[group] = max(best.get(group, (rank, path)), (rank, path))
        listing.outranked = listing.files.keys() - {path for _, path in best.values()}
        for path in listing.outranked:
            del listing.files[path]
    if listing.files:
        for path, stamp in _find(source.path, layout.indexes, layout, listing):
            listing.files[path] = stamp
            listing.indexes.add(path)
    return listing


def log_files(source: Source, problems: list[Problem]) -> Iterator[tuple[str, Stamp]]:
    """Yield the source's logs as they are found, for a caller that needs only the first few."""
    return _log_files(source, Listing(problems=problems))


def _log_files(source: Source, listing: Listing) -> Iterator[tuple[str, Stamp]]:
    if source.layout.logs:
        yield from _find(source.path, source.layout.logs, source.layout, listing)
    elif stamp := regular_file(source.path, listing.problems):
        yield source.path, stamp
    else:
        listing.follows_from_names = False


def holds_logs(source: Source) -> bool:
    """Whether there is a log in it, or something that keeps us from telling."""
    problems: list[Problem] = []
    return any(log_files(source, problems)) or bool(problems)


def _find(folder: str, patterns: tuple[str, ...], layout: Layout, listing: Listing) -> Iterator[tuple[str, Stamp]]:
    """Yield the files under a folder that match the patterns."""
    problems = listing.problems
    is_skipped = name_test(*layout.skip)
    pending = [(start, rest, 0) for start, rest in starting_points(folder, patterns).items()]
    starts = [start for start, _, _ in pending]
    followed: set[str] = set()
    while pending:
        current, wanted, depth = pending.pop()
        is_wanted, descents = step_of(wanted)
        entries = _entries(current, problems)
        listing.note_folder(current, entries)
        for entry in entries or ():
            if layout.skip and is_skipped(entry.name):
                continue
            if is_wanted(entry.name) and not entry.is_dir(follow_symlinks=False):
                if stamp := regular_file(entry.path, problems):
                    yield entry.path, stamp
            elif entry.name.endswith(_PACKED) and is_wanted(entry.name.rpartition(".")[0]):
                problems.append(Problem(entry.path, "is compressed in a way that is not read; unpack it"))
            elif descents and _is_new_folder(entry, starts, followed):
                inner = frozenset(rest for leads_in, rest in descents if leads_in(entry.name))
                if depth >= layout.depth and any(rest[0] == "**" for rest in inner):
                    problems.append(Problem(entry.path, f"more than {layout.depth} folders deep"))
                elif inner:
                    pending.append((entry.path, inner, depth + 1))


def _entries(folder: str, problems: list[Problem]) -> list[os.DirEntry[str]] | None:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        if os.path.isfile(folder):  # for which Windows has more than one error
            return None
        problems.append(Problem(folder, f"cannot be listed: {cause_of(error)}"))
        return []


def _is_new_folder(entry: os.DirEntry[str], starts: list[str], followed: set[str]) -> bool:
    """Whether to go into an entry. A link is followed, unless the listing has been there or will go anyway."""
    if not entry.is_symlink():
        return entry.is_dir()
    target = os.path.realpath(entry.path)
    if not os.path.isdir(target):
        return False
    for folder in (*starts, *followed):
        covered = os.path.realpath(folder) + os.sep
        if (target + os.sep).startswith(covered) or covered.startswith(target + os.sep):
            return False
    followed.add(target)
    return True


def regular_file(path: str, problems: list[Problem]) -> Stamp | None:
    """Return a regular file's stamp. Else return None, and add to `problems` unless it is simply gone."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    except OSError as error:
        problems.append(Problem(path, f"cannot be read: {cause_of(error)}"))
        return None
    if not stat.S_ISREG(status.st_mode):
        problems.append(Problem(path, "is not a regular file"))
        return None
    return stamp_of(status)
