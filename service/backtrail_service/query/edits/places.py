"""Telling whether a path in a log means a given file, here or in another checkout of its project."""

import posixpath
from collections.abc import Iterable, Mapping
from functools import cache

from backtrail_service.query.edits.scripts import Command
from backtrail_service.records import NO_PROJECT, Project
from backtrail_service.results import Call, FileUse, Whereabouts
from backtrail_service.sources.spellings import comparable, ends_with, posix_spelling, relative_to
from backtrail_service.sources.workspace import Workspace

HERE = ""
"""Names the caller's own checkout. Any other goes by its top folder."""


class Places:
    """Compares paths for one question. It may look at the disk through the workspace, so it runs in a thread."""

    def __init__(self, workspace: Workspace, projects: Mapping[int, Project], home: str) -> None:
        """`projects` are by session."""
        self._workspace = workspace
        self._projects = projects
        self._home = home
        self._real = cache(workspace.real)
        self._worktree_of = cache(workspace.worktree_of)

    def absolute(self, call: Call, written: str) -> str:
        """Return a path that a call wrote as an absolute one."""
        return self._joined(call.cwd, call.workdir, written)

    def sessions_near(self, path: str, uses: Iterable[FileUse], whereabouts: Mapping[int, Whereabouts]) -> set[int]:
        """Return the sessions that may mean a file: they ran in its project or above it, or a path leads there."""
        real = self._real(path)
        top = self._workspace.top or posixpath.dirname(real)
        name = relative_to(top, real)

        @cache
        def is_near(cwd: str, written: str) -> bool:
            logged = self._real(self._joined(cwd, written))
            if comparable(logged) == comparable(real):
                return True
            if name and ends_with(logged, name) and self._worktree_of(_above(logged, name)):
                return True
            # A relative path may start from another folder than the session's.
            folder = self._real(self._joined(cwd))
            is_related = relative_to(folder, real) is not None or relative_to(top, folder) is not None
            return is_related and not posixpath.isabs(written)

        near = set()
        for use in uses:
            place = whereabouts.get(use.session)
            if place is None or use.session in near:
                continue
            is_ours = bool(place.project.id) and place.project.id == self._workspace.project
            if is_ours or any(is_near(place.cwd, written) for written in use.paths):
                near.add(use.session)
        return near

    def _joined(self, *parts: str) -> str:
        path = "/"
        for part in parts:
            spelled = posix_spelling(part).replace("\\", "/")
            path = self._home + spelled[1:] if spelled.startswith("~/") else posixpath.join(path, spelled)
        return posixpath.normpath(path)

    def checkout(self, call: Call, written: str, path: str) -> str | None:
        """Return the checkout in which what a call wrote is the file at `path`; None if it is another file."""
        logged = self._real(self.absolute(call, written))
        if comparable(logged) == comparable(self._real(path)):
            return HERE
        name = relative_to(self._workspace.top, self._real(path))
        if not name or not ends_with(logged, name):
            return None
        top = _above(logged, name)
        if self._worktree_of(top) == top:
            return top
        project = self._project(call)
        tops = [comparable(self._real(folder)) for folder in (project.root, project.main) if folder]
        if project.id != self._workspace.project or comparable(top) not in tops:
            return None
        was_moved = comparable(top) == tops[-1] and self._workspace.is_gone(top)
        return HERE if was_moved else top

    def is_in_project(self, call: Call, folder: str) -> bool:
        """Return whether a folder that a call went to is in some checkout of the project."""
        logged = self._real(self.absolute(call, folder))
        if self._worktree_of(logged):
            return True
        project = self._project(call)
        is_ours = bool(project.id) and project.id == self._workspace.project
        tops = [self._workspace.top, *([project.root, project.main] if is_ours else [])]
        return any(relative_to(self._real(top), logged) is not None for top in tops if top)

    def is_near(self, call: Call, command: Command, path: str) -> bool:
        """Return whether a command names the file at `path`, or runs in a folder above it."""
        if any(self.checkout(call, posixpath.join(command.folder, word), path) == HERE for word in command.words):
            return True
        return relative_to(self._real(self.absolute(call, command.folder)), self._real(path)) is not None

    def _project(self, call: Call) -> Project:
        return self._projects.get(call.id.session, NO_PROJECT)


def _above(path: str, names: str) -> str:
    """Return a path without these last names, however it spells them."""
    return path.rsplit("/", names.count("/") + 1)[0]
