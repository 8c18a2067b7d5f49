"""Which sessions and files a path means, in whichever checkout of its repository they lie."""

import glob
import os
import posixpath
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from backtrail_service.records import Project
from backtrail_service.sources.projects import (
    UNREADABLE,
    Checkout,
    checkout_of,
    path_in_project,
    read_path,
)
from backtrail_service.sources.real_paths import real_path
from backtrail_service.sources.repositories import COMMIT_PREFIX, first_commit_id, remote_of
from backtrail_service.sources.spellings import comparable, id_of_folder, relative_to, upwards


@dataclass(frozen=True)
class Area:
    """A folder or a file, and the same place in every checkout of its repository."""

    paths: frozenset[str] = frozenset()
    """Where it is known to lie, in comparable spelling."""
    project_ids: frozenset[str] = frozenset()
    inside: str = ""
    """Its path within the repository."""

    def holds_session(self, cwd: str, project: Project) -> bool:
        """Whether a session ran at this place or below it."""
        if project.id in self.project_ids and relative_to(f"/{self.inside}", f"/{project.folder}") is not None:
            return True
        folders = (cwd, project.folder_in_main)
        return any(above in self.paths for folder in folders for above in upwards(comparable(folder)))

    def is_file(self, path: str, project: Project) -> bool:
        """Whether an absolute path, as a session of this project wrote it, is this place."""
        if comparable(path) in self.paths:
            return True
        inside = path_in_project(project, path)
        if inside is None:
            return False
        if project.id in self.project_ids and inside == self.inside:
            return True
        return bool(project.main) and comparable(posixpath.join(project.main, inside)) in self.paths


def area_at(path: str, stored: Collection[Project]) -> Area:
    """Return the area of an absolute path. Where its checkout is gone, the stored projects tell what it was."""
    area = _area_as_spelled(path, stored)
    return replace(area, paths=frozenset(map(comparable, area.paths)))


def _area_as_spelled(path: str, stored: Collection[Project]) -> Area:
    paths = {path}
    checkout = None
    real = Path(path)
    with suppress(*UNREADABLE):
        real = Path(real_path(path))
        paths.add(str(real))
        checkout = checkout_of(real)
    former = _former_checkout(paths, stored)
    if former and (checkout is None or _is_gone_from(checkout, former[0])):
        top, ids = former
        inside = next(filter(None, (relative_to(top, each) for each in paths)), "")
    elif checkout:
        inside = relative_to(str(checkout.top), str(real)) or ""
        paths.update(posixpath.join(top, inside) for top in _linked_checkouts(checkout, stored))
        ids = _identities(checkout, stored)
    else:
        inside = ""
        ids = set()
    return Area(frozenset(map(id_of_folder, paths)), frozenset(ids), inside)


def shared_area(path: str) -> Area:
    """Return the area of an absolute path for a store elsewhere, which may know its repository by either id.

    A Mac's paths keep their letter case, by which masking knows a secret. That store makes them comparable.
    """
    return _area_as_spelled(path, stored=[Project(id=COMMIT_PREFIX)])


def stored_area(paths: Collection[str], stored: Collection[Project]) -> Area:
    """Return the area of a place by what the stored projects tell of it, without a look at the disk."""
    top, ids = _former_checkout(paths, stored) or ("", set())
    inside = next(filter(None, (relative_to(top, each) for each in paths)), "")
    return Area(frozenset(map(comparable, paths)), frozenset(ids), inside)


def _former_checkout(paths: Collection[str], stored: Collection[Project]) -> tuple[str, set[str]] | None:
    """Return the innermost stored checkout around a path, and the ids that it has had."""
    ids_by_top: dict[str, set[str]] = {}
    for project in stored:
        if project.main:  # else its root is only a working folder
            for top in (project.root, project.main):
                ids_by_top.setdefault(comparable(top), set()).add(project.id)
    around = [above for path in paths for above in upwards(comparable(path)) if above in ids_by_top]
    if not around:
        return None
    top = max(around, key=len)
    return top, ids_by_top[top]


def _is_gone_from(checkout: Checkout, top: str) -> bool:
    """Whether a former checkout lay within this one, and is no longer there."""
    return bool(relative_to(str(checkout.top), top)) and not os.path.exists(top)


def _identities(checkout: Checkout, stored: Collection[Project]) -> set[str]:
    """Return the repository's id, and the one that it had before it got a remote."""
    ids = set()
    with suppress(*UNREADABLE):
        ids.add(remote_of(checkout.common_dir))
        if any(project.id.startswith(COMMIT_PREFIX) for project in stored):
            ids.add(first_commit_id(checkout.common_dir))
    return ids - {""}


def _linked_checkouts(checkout: Checkout, stored: Collection[Project]) -> Iterator[str]:
    """Yield the main checkout, and those worktrees on git's record in which a session without a repository may lie.

    Such a worktree was deleted before the session was read. Git names its record after the folder, plus a number.
    """
    yield str(checkout.main)
    unplaced = (comparable(project.root) for project in stored if not project.main)
    names = {_plain_name(name) for root in unplaced for name in root.split("/")}
    for record in glob.glob(os.path.join(glob.escape(str(checkout.common_dir)), "worktrees", "*")):
        if _plain_name(os.path.basename(record)) in names and (link := read_path(f"{record}/gitdir")):
            yield os.path.dirname(os.path.normpath(os.path.join(record, link)))


def _plain_name(name: str) -> str:
    """Return the letters of a name, without what git replaces in it or adds to it."""
    return "".join(filter(str.isalpha, name.lower())) or name[:1]
