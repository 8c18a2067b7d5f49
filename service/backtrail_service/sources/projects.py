"""Finding the project of a working folder."""

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from backtrail_service.records import Project
from backtrail_service.sources.opening import open_source
from backtrail_service.sources.repositories import first_commit_id, remote_of
from backtrail_service.sources.spellings import id_of_folder, is_on_network, native_spelling, relative_to, upwards

UNREADABLE = (OSError, ValueError, RuntimeError)
"""What pathlib raises for a path that is closed to us, holds a zero byte, or is a loop of links."""

_LONGEST_PATH = 8192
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


class _Repository(NamedTuple):
    id: str
    """Empty without a remote or a commit."""
    main: str
    """Empty for a submodule or a bare repository."""


def git_common_dir(folder: Path) -> Path | None:
    """Return the `.git` folder that a checkout shares with its worktrees; None if `folder` is no checkout's top."""
    common_dir = _unresolved_common_dir(str(folder))
    return Path(common_dir).resolve() if common_dir else None


def checkout_of(folder: Path) -> Checkout | None:
    """Return the checkout that holds a folder, if any."""
    for top in (folder, *folder.parents):
        if common_dir := git_common_dir(top):
            return Checkout(top, common_dir)
    return None


def identity_of(checkout: Checkout) -> str:
    """Return a repository's remote, else its first commit, else its folder."""
    return _repository_at(str(checkout.common_dir)).id or id_of_folder(str(checkout.main))


class Survey:
    """Finds the projects of many working folders, with one look at each repository and each folder above them.

    It never sees a later change, so it serves one batch. Paths are plain text here, which is several times faster.
    """

    def __init__(self) -> None:
        self._real = cache(self._real_path)
        self._common_dir = cache(_unresolved_common_dir)
        self._repository = cache(_repository_at)

    def project(self, place: Workplace) -> Project:
        """Return the project of a working folder as the disk has it, or else as the log names it."""
        cwd = native_spelling(place.cwd)
        with suppress(*UNREADABLE):
            is_local = os.path.isabs(cwd) and not is_on_network(cwd)
            project = self._on_disk(os.path.normpath(cwd)) if is_local else None
            # A folder that is gone may have been a checkout of its own, within the one that was found.
            if project and (place.remote in ("", project.id) or os.path.isdir(cwd)):
                return project
        return Project(id=place.remote, root=place.cwd) if place.remote else plain_folder(place.cwd)

    def _on_disk(self, cwd: str) -> Project | None:
        real = self._real(cwd)
        top = next(filter(self._common_dir, upwards(real)), None)
        if top is None:
            return None
        repository = self._repository(os.path.normpath(self._common_dir(top)))
        main = repository.main or top
        folder = relative_to(top, real) or ""
        if worktree := _NESTED_WORKTREE.match(folder):  # it was removed before its log was read
            top = os.path.normpath(os.path.join(top, worktree[0]))
            folder = folder[worktree.end() :]
        # The log's paths go through the same links as its working folder.
        logged_top = cwd.removesuffix(os.sep + folder.replace("/", os.sep))
        if self._real(logged_top) == top:
            top = logged_top
        return Project(id=repository.id or id_of_folder(main), root=top, folder=folder, main=main)

    def _real_path(self, path: str) -> str:
        parent, name = os.path.split(path)
        if not name or os.path.islink(path):
            return os.path.realpath(path)
        return os.path.join(self._real(parent), name)


def plain_folder(cwd: str) -> Project:
    """Return the project of a working folder that is in no known repository."""
    return Project(id=id_of_folder(cwd), root=cwd)


def path_in_project(project: Project, path: str) -> str | None:
    """Return an absolute path as it is called in any checkout of the project; None if it lies outside."""
    inside = relative_to(project.root, path)
    return relative_to(project.main, path) if inside is None else inside


def read_path(file: str) -> str:
    """Return the path that one of git's files holds; empty if it cannot be read."""
    try:
        with open_source(file) as opened:
            text = os.fsdecode(opened.read(_LONGEST_PATH))
    except OSError:
        return ""
    return native_spelling(text.removeprefix("gitdir:").strip())


def _unresolved_common_dir(folder: str) -> str:
    git = os.path.join(folder, ".git")
    if os.path.isfile(git):
        git = os.path.join(folder, read_path(git))
    elif not os.path.isdir(git):
        return ""
    return os.path.join(git, read_path(os.path.join(git, "commondir")))


def _repository_at(common_dir: str) -> _Repository:
    real = Path(common_dir).resolve()
    main = str(real.parent) if real.name == ".git" else ""
    return _Repository(id=remote_of(real) or first_commit_id(real), main=main)
