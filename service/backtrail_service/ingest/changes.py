"""Comparing a source's files with what the store has read of them."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from backtrail_service.ingest.jobs import UNBOUNDED, Job
from backtrail_service.ingest.recency import bound_by_mtime
from backtrail_service.records import Problem
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.listing import FolderNames, Listing, list_files, names_in, regular_file
from backtrail_service.sources.model import Source
from backtrail_service.sources.stamps import Stamp, side_files_differ, stamp_of
from backtrail_service.store.write.batch import KnownFile

_USUAL_ZSTD_RATIO = 8


@dataclass
class Changes:
    """How a source differs from what the store has of it."""

    jobs: list[Job]
    """The newest file first."""
    missing: list[str] = field(default_factory=list)
    outranked: set[str] = field(default_factory=set)
    problems: list[Problem] | None = None
    """None if the source was not listed."""
    folders: FolderNames | None = None
    """What the listing rests on, if names alone decide it."""


class Baseline(NamedTuple):
    """A source as it was when the store had all of it."""

    folders: FolderNames
    files: Mapping[str, KnownFile]


def is_unchanged(baseline: Baseline) -> bool:
    """Whether `find_changes` would surely find nothing. This takes a fraction of its time."""
    try:
        return _has_same_names(baseline) and not any(_differing_files(baseline))
    except OSError:
        return False


def changed_files(baseline: Baseline) -> set[str] | None:
    """Return the files that differ from a baseline, or None if some may have come or gone."""
    try:
        return set(_differing_files(baseline)) if _has_same_names(baseline) else None
    except OSError:
        return None


def _has_same_names(baseline: Baseline) -> bool:
    return all(names_in(folder) == names for folder, names in baseline.folders.items())


def _differing_files(baseline: Baseline) -> Iterator[str]:
    for path, file in list(baseline.files.items()):  # copied, since a refresh may begin meanwhile
        if _has_changed(file, stamp_of(os.stat(path))):
            yield path


def find_changes(
    source: Source, known: Mapping[str, KnownFile], only: Collection[str] | None, hidden: str, exclusions: Exclusions
) -> Changes:
    """Return what has to be read or retired.

    `only` names known files that are said to have changed, which spares listing the rest. Nothing under the folder
    `hidden` is read.
    """
    if only is not None:
        stamps = {path: stamp for path in only if path in known and (stamp := regular_file(path, []))}
        if len(stamps) == len(only):
            return Changes(_jobs(stamps, known, {path for path in only if known[path].is_index}))
    listing = Listing() if source.agent in exclusions.agents else list_files(source)
    folders = listing.folders if listing.follows_from_names and not listing.problems else None
    if exclusions.paths:
        listing.files = {path: stamp for path, stamp in listing.files.items() if not exclusions.hides_file(path)}
        listing.problems = [problem for problem in listing.problems if not exclusions.hides_file(problem.path)]
    if hidden.startswith(source.path):
        listing.files = {path: stamp for path, stamp in listing.files.items() if not path.startswith(hidden + os.sep)}
    absent = known.keys() - listing.files.keys()
    outranked = absent & listing.outranked
    missing = sorted(filter(listing.misses, absent - outranked))
    jobs = _jobs(listing.files, known, listing.indexes)
    return Changes(jobs=jobs, missing=missing, outranked=outranked, problems=listing.problems, folders=folders)


def _jobs(stamps: Mapping[str, Stamp], known: Mapping[str, KnownFile], indexes: Collection[str]) -> list[Job]:
    changed = [path for path, stamp in stamps.items() if path not in known or _has_changed(known[path], stamp)]
    changed.sort(key=lambda path: stamps[path].mtime_ns, reverse=True)
    return [_job(path, stamps[path], known.get(path), is_index=path in indexes) for path in changed]


def _job(path: str, stamp: Stamp, before: KnownFile | None, is_index: bool) -> Job:
    # An index names sessions of any age.
    newest = UNBOUNDED if is_index else bound_by_mtime(path, stamp, before.stamp if before else None)
    return Job(path, is_index, size=_bytes_to_read(path, stamp, before), stamp=stamp, newest=newest)


def _has_changed(before: KnownFile, stamp: Stamp) -> bool:
    return before.stamp != stamp or (bool(before.side_files) and side_files_differ(before.side_files))


def _bytes_to_read(path: str, stamp: Stamp, before: KnownFile | None) -> int:
    """Estimate the work, from the name and the stamps alone."""
    old = before.stamp if before else None
    if old and ".jsonl" in path and stamp.inode == old.inode and stamp.size > old.size:
        return stamp.size - old.size
    if ".zst" in path:
        return stamp.size * _USUAL_ZSTD_RATIO
    return stamp.size
