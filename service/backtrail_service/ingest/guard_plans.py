"""What must be watched so that no change to a source goes unheard. This asks the disk, so it runs in a thread."""

import os
import stat
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

import psutil

from backtrail_service.ingest.changes import Baseline
from backtrail_service.ingest.file_events import FolderId, folder_id

# Others, such as NFS, FUSE and WSL's drives, can change without this kernel knowing.
_LOCAL_FILE_SYSTEMS = {"bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}


class GuardPlan(NamedTuple):
    baseline: Baseline
    folders: set[str]
    """Those to watch."""
    anchors: dict[str, FolderId | None]
    """Paths that must go on leading to these folders. No event tells that a folder above them was moved."""
    dependants: Mapping[str, Collection[str]]
    """By side file, the logs that depend on it."""
    unheard: set[str]
    """Logs that can be written through a link from another folder, so that only `stat` tells."""


def local_devices() -> set[int]:
    mounts = (each.mountpoint for each in psutil.disk_partitions(all=True) if each.fstype in _LOCAL_FILE_SYSTEMS)
    return {folder.device for folder in map(folder_id, mounts) if folder}


def plan_guard(baseline: Baseline, devices: Collection[int]) -> GuardPlan | None:
    """Return the plan for a source, or None if some of it lies on another device than these."""
    dependants = defaultdict(list)
    unheard = set()
    for path, file in baseline.files.items():
        for side_file in file.side_files:
            dependants[side_file].append(path)
        if any(map(_is_linked, (path, *file.side_files))):
            unheard.add(path)
    wanted = {*baseline.folders, *map(os.path.dirname, (*baseline.files, *dependants))}
    folders = set(map(_nearest_present, wanted))
    anchors = {folder for folder in folders if os.path.islink(folder)}
    anchors |= {os.path.dirname(folder) for folder in folders} - folders
    if not all((found := folder_id(folder)) and found.device in devices for folder in folders):
        return None
    return GuardPlan(baseline, folders, {path: folder_id(path) for path in anchors}, dict(dependants), unheard)


def _is_linked(path: str) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return False
    return not stat.S_ISREG(status.st_mode) or status.st_nlink > 1


def _nearest_present(folder: str) -> str:
    """Return the folder, or else the one above it in which it would appear. A dead link ends the search."""
    while not os.path.lexists(folder):
        folder = os.path.dirname(folder)
    return folder
