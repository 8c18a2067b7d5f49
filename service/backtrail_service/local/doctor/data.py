"""Checks of the data folder and the store."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from backtrail_service.local.doctor.check import Check, counted
from backtrail_service.store import health
from backtrail_service.store.salvage import SET_ASIDE
from backtrail_service.store.schema import Connection
from backtrail_service.store.store import Store

_LOW_SPACE = 200 << 20
_OF_OTHERS = 0o077


def check_folder(folder: Path) -> list[Check]:
    free = shutil.disk_usage(folder).free
    aside = [path for path in sorted(folder.glob(SET_ASIDE)) if not path.name.endswith(("-wal", "-shm"))]
    return [
        _check_permissions(folder),
        Check("space", "warning" if free < _LOW_SPACE else "ok", str(folder), f"{free / 1e9:.1f} GB free"),
        *(Check("store", "warning", str(path), "was damaged and set aside; purge does not reach it") for path in aside),
    ]


def check_store(db: Connection, store: Store, deep: bool) -> list[Check]:
    if damage := health.find_damage(db, deep):
        return [Check("store", "fault", store.path, f"is damaged ({damage}); `backtrail doctor --repair` rebuilds it")]
    if not deep:
        return [Check("store", "ok", store.path, "its pages are sound, and no block is missing")]
    miscounted = health.miscounted_messages(db)
    wrong, tried = health.wrong_signatures(db, store.signatures)
    return [
        Check("store", "ok", store.path, "its pages, indexes and every block's checksum are sound"),
        Check("totals", "fault" if miscounted else "ok", store.path, f"{counted(miscounted, 'message')} miscounted"),
        Check(
            "signatures",
            "fault" if wrong else "ok" if tried else "unknown",
            str(store.folder / "signatures"),
            f"{wrong} wrong of {tried} tried",
        ),
    ]


def make_private(folder: Path) -> None:
    if os.name != "posix":  # where modes say nothing of who may read
        return
    for path, mode in _open_to_others(folder):
        path.chmod(mode & 0o700)


def _check_permissions(folder: Path) -> Check:
    if os.name != "posix":
        return Check("permissions", "unknown", str(folder), "access lists are not examined on this system")
    for path, mode in _open_to_others(folder):
        return Check("permissions", "fault", str(path), f"has the mode {mode & 0o777:o}, which lets others in")
    return Check("permissions", "ok", str(folder), "it and all in it are for their owner alone")


def _open_to_others(folder: Path) -> Iterator[tuple[Path, int]]:
    for path in (folder, *folder.rglob("*")):
        with suppress(FileNotFoundError):
            if (mode := path.stat().st_mode) & _OF_OTHERS:
                yield path, mode
