"""Which working folders belong to a project."""

import glob
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from backtrail_service.records import Project
from backtrail_service.sources.spellings import comparable, relative_to


class Checkout(NamedTuple):
    top: Path
    common_dir: Path
    """The `.git` folder that it shares with its worktrees."""


def git_common_dir(folder: Path) -> Path | None:
    """Return the `.git` folder that a checkout shares with its worktrees; None if `folder` is no checkout's top."""
    git = folder / ".git"
    if git.is_file():
        git = folder / _read_path(git).removeprefix("gitdir:").strip()
    elif not git.is_dir():
        return None
    return (git / _read_path(git / "commondir")).resolve()


def checkout_of(folder: Path) -> Checkout | None:
    """Return the checkout that holds a folder, if any."""
    for top in (folder, *folder.parents):
        if common_dir := git_common_dir(top):
            return Checkout(top, common_dir)
    return None


def path_in_project(project: Project, path: str) -> str | None:
    """Return an absolute path as it is called in any checkout of the project; None if it lies outside."""
    inside = relative_to(project.root, path)
    return relative_to(project.main, path) if inside is None else inside


def plain_folder(cwd: str) -> Project:
    """Return the project of a working folder that is in no known repository."""
    return Project(id=comparable(cwd), root=cwd)


def project_of(cwd: str) -> str:
    """Return the main checkout that a working folder belongs to; the folder itself if it is in none."""
    checkout = checkout_of(Path(cwd)) if os.path.isabs(cwd) and os.path.isdir(cwd) else None
    if checkout is None:
        return cwd
    top, common = checkout
    return str(common.parent if common.name == ".git" else top)


def in_project(project: str) -> Callable[[str], bool]:
    """Return a test of whether a folder is the project's, below it, or at the same place in one of its worktrees."""
    real = Path(project).resolve()
    folders = {project, str(real)}
    if checkout := checkout_of(real):
        top, common = checkout
        links = glob.glob(os.path.join(glob.escape(str(common)), "worktrees", "*", "gitdir"))
        tops = [(Path(link).parent / _read_path(Path(link))).resolve().parent for link in links]
        if common.name == ".git":
            tops.append(common.parent)
        folders |= {str(other / real.relative_to(top)) for other in tops}
    prefixes = tuple(folder.rstrip(os.sep) + os.sep for folder in folders)
    return lambda cwd: bool(cwd) and (cwd + os.sep).startswith(prefixes)


def _read_path(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes()).strip()
    except OSError:
        return ""
