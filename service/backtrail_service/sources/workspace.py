"""Where a file that is asked about lies, and what the caller's disk can tell of it."""

import os
import stat
from dataclasses import dataclass
from pathlib import Path

from backtrail_service.errors import InvalidArgumentError, NotFoundError
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.git import LARGEST_TEXT, Repository, as_text
from backtrail_service.sources.opening import open_source
from backtrail_service.sources.projects import checkout_of, identity_of
from backtrail_service.sources.real_paths import real_path
from backtrail_service.sources.refusals import cause_of
from backtrail_service.sources.spellings import comparable, is_on_network, native_spelling, posix_spelling, relative_to


@dataclass(frozen=True)
class Workspace:
    """A checkout as a caller describes it. It never touches the disk, which may be another machine's."""

    top: str = ""
    """Empty outside a repository."""
    project: str = ""
    """As in `Project.id`."""

    @property
    def repository(self) -> Repository | None:
        return None

    def real(self, path: str) -> str:
        """Return a path without symbolic links, with forward slashes."""
        return path

    def as_on_disk(self, path: str) -> str:
        """Like `real`, and spelled as the disk and git spell it. That takes longer."""
        return path

    def is_gone(self, folder: str) -> bool:
        return False

    def worktree_of(self, path: str) -> str:
        """Return the top of the worktree of this repository that now holds a path; empty if none does."""
        return ""


@dataclass(frozen=True)
class LocalWorkspace(Workspace):
    """A checkout on this machine. Only a local caller gets one."""

    home: str = ""
    common_dir: Path | None = None

    @property
    def repository(self) -> Repository | None:
        return Repository(self.top, self.home) if self.top else None

    def real(self, path: str) -> str:
        return posix_spelling(os.path.realpath(native_spelling(path))) if self._may_look_at(path) else path

    def as_on_disk(self, path: str) -> str:
        return posix_spelling(real_path(native_spelling(path))) if self._may_look_at(path) else path

    def is_gone(self, folder: str) -> bool:
        return self._may_look_at(folder) and not os.path.exists(native_spelling(folder))

    def worktree_of(self, path: str) -> str:
        if not self._may_look_at(path):
            return ""
        try:
            checkout = checkout_of(Path(native_spelling(path)))
        except (OSError, ValueError):  # a log can name any path
            return ""
        is_ours = checkout is not None and comparable(str(checkout.common_dir)) == comparable(str(self.common_dir))
        return posix_spelling(str(checkout.top)) if checkout and is_ours else ""

    def _may_look_at(self, path: str) -> bool:
        return "\0" not in path and (not is_on_network(path) or relative_to(self.top, path) is not None)


def workspace_at(path: str, caller: Caller) -> LocalWorkspace:
    """Return the workspace that holds a file or folder, which need not exist."""
    if "\0" in path:
        raise InvalidArgumentError("a path cannot hold a zero byte", "BAD_PATH")
    try:
        checkout = checkout_of(Path(real_path(path)))
    except OSError as error:
        raise InvalidArgumentError(f"cannot look at {path}: {cause_of(error)}", "BAD_PATH") from None
    if checkout is None:
        return LocalWorkspace(home=caller.home)
    top = str(checkout.top)
    return LocalWorkspace(top=top, project=identity_of(checkout), home=caller.home, common_dir=checkout.common_dir)


def read_text(path: str) -> str:
    """Return a file's text, or refuse a file that has no lines to follow."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise InvalidArgumentError(f"{path} is not a plain file", "BAD_PATH")
        with open_source(path) as file:
            content = file.read(LARGEST_TEXT + 1)
    except FileNotFoundError:
        raise NotFoundError(f"there is no file {path}; `backtrail recover` may bring it back", "BAD_PATH") from None
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {path}: {cause_of(error)}", "BAD_PATH") from None
    return checked_text(content, path)


def checked_text(content: bytes, path: str) -> str:
    if len(content) > LARGEST_TEXT:
        raise InvalidArgumentError(f"{path} is over {LARGEST_TEXT >> 20} MiB, too large to follow", "FILE_TOO_LARGE")
    text = as_text(content)
    if text is None:
        raise InvalidArgumentError(f"{path} is binary, so it has no lines to follow", "BINARY_FILE")
    return text
