"""Comparing a source's files with what the store has read of them."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from backtrail_service.ingest.reading import Job
from backtrail_service.records import Problem
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.listing import (
    FolderNames,
    Listing,
    Stamp,
    list_files,
    names_in,
    regular_file,
    side_stamp,
    stamp_of,
)
from backtrail_service.sources.model import Source
from backtrail_service.store.catalogue import KnownFile


@dataclass
class Changes:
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
        for folder, names in baseline.folders.items():
            if names_in(folder) != names:
                return False
        for path, file in list(baseline.files.items()):  # copied, since a refresh may begin meanwhile
            if stamp_of(os.stat(path)) != file.stamp or (file.side_files and _differ(file.side_files)):
                return False
    except OSError:
        return False
    return True


def find_changes(
    source: Source, known: Mapping[str, KnownFile], only: Collection[str] | None, hidden: str, exclusions: Exclusions
) -> Changes:
    """`only` names known files that are said to have changed, which spares listing the rest.

    Nothing under the folder `hidden` is read.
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
    return Changes(_jobs(listing.files, known, listing.indexes), missing, outranked, listing.problems, folders)


def _jobs(stamps: Mapping[str, Stamp], known: Mapping[str, KnownFile], indexes: Collection[str]) -> list[Job]:
    changed = []
    for path, stamp in stamps.items():
        before = known.get(path)
        if before is None or before.stamp != stamp or (before.side_files and _differ(before.side_files)):
            changed.append((stamp[2], Job(path, path in indexes, _bytes_to_read(path, stamp, before))))
    return [job for _, job in sorted(changed, key=lambda pair: -pair[0])]


def _differ(side_files: Mapping[str, list[int]]) -> bool:
    # Most are absent, and asking that is quicker than failing to stat them.
    return any(side_stamp(path) != stamp if stamp else os.access(path, os.F_OK) for path, stamp in side_files.items())


def _bytes_to_read(path: str, stamp: Stamp, before: KnownFile | None) -> int:
    inode, size, _, _ = stamp
    if before and before.stamp and ".jsonl" in path and inode == before.stamp[0] and size > before.stamp[1]:
        return size - before.stamp[1]
    return size * 8 if ".zst" in path else size
