"""Finding the project of a working folder."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from backtrail_service.records import Project
from backtrail_service.sources.repositories import first_commit_id, remote_of
from backtrail_service.sources.spellings import comparable, posix_spelling, relative_to

UNREADABLE = (OSError, ValueError, RuntimeError)
"""What pathlib raises for a path that is closed to us, holds a zero byte, or is a loop of links."""

_NESTED_WORKTREE = re.compile(r"(?:\.claude/worktrees|\.worktrees)/[^/]+/?")


class Checkout(NamedTuple):
    top: Path
    common_dir: Path
    """The `.git` folder that it shares with its worktrees."""

    @property
    def main(self) -> Path:
        """The top of the main checkout. A submodule, or a worktree of a bare repository, is its own."""
        return self.common_dir.parent if self.common_dir.name == ".git" else self.top


class Workplace(NamedTuple):
    """What a log says of where its session ran."""

    cwd: str
    remote: str = ""
    """Normalised."""


def git_common_dir(folder: Path) -> Path | None:
    """Return the `.git` folder that a checkout shares with its worktrees; None if `folder` is no checkout's top."""
    git = folder / ".git"
    if git.is_file():
        git = folder / read_path(git)
    elif not git.is_dir():
        return None
    return (git / read_path(git / "commondir")).resolve()


def checkout_of(folder: Path) -> Checkout | None:
    """Return the checkout that holds a folder, if any."""
    for top in (folder, *folder.parents):
        if common_dir := git_common_dir(top):
            return Checkout(top, common_dir)
    return None


def identity_of(checkout: Checkout) -> str:
    """Return a repository's remote, else its first commit, else its folder."""
    common_dir = checkout.common_dir
    return remote_of(common_dir) or first_commit_id(common_dir) or comparable(str(checkout.main))


def find_project(place: Workplace) -> Project:
    """Return the project of a working folder as the disk has it now, or else as the log names it."""
    cwd = posix_spelling(place.cwd)
    with suppress(*UNREADABLE):
        project = _project_on_disk(os.path.normpath(cwd)) if os.path.isabs(cwd) else None
        # A folder that is gone may have been a checkout of its own, within the one that was found.
        if project and (place.remote in ("", project.id) or os.path.isdir(cwd)):
            return project
    return Project(id=place.remote, root=place.cwd) if place.remote else plain_folder(place.cwd)


def plain_folder(cwd: str) -> Project:
    """Return the project of a working folder that is in no known repository."""
    return Project(id=comparable(cwd), root=cwd)


def path_in_project(project: Project, path: str) -> str | None:
    """Return an absolute path as it is called in any checkout of the project; None if it lies outside."""
    inside = relative_to(project.root, path)
    return relative_to(project.main, path) if inside is None else inside


def read_path(file: Path) -> str:
    """Return the path that one of git's files holds; empty if it cannot be read."""
    try:
        return posix_spelling(os.fsdecode(file.read_bytes()).removeprefix("gitdir:").strip())
    except OSError:
        return ""


def _project_on_disk(cwd: str) -> Project | None:
    real = os.path.realpath(cwd)
    checkout = checkout_of(Path(real))
    if checkout is None:
        return None
    top = str(checkout.top)
    folder = relative_to(top, real) or ""
    worktree = _NESTED_WORKTREE.match(folder)
    if worktree:  # it was removed before its log was read
        top = os.path.normpath(os.path.join(top, worktree[0]))
        folder = folder[worktree.end() :]
    # The log's paths go through the same links as its working folder.
    logged_top = cwd.removesuffix(f"/{folder}")
    if logged_top != top and os.path.realpath(logged_top) == top:
        top = logged_top
    return Project(id=identity_of(checkout), root=top, folder=folder, main=str(checkout.main))
