"""Places that depend on more than a glob: on the caller's project, or on an agent's settings."""

import glob
import os
from functools import lru_cache
from pathlib import PurePath

from backtrail_service.readers.values import as_text, decode, dig, unwrap
from backtrail_service.sources.caller import Caller
from backtrail_service.sources.opening import read_source


def project_folders(caller: Caller) -> list[str]:
    """Return globs for the caller's directory and the top of its git repository."""
    if not caller.cwd:
        return []
    globs = _globs_by_git_folder(caller.cwd)
    here = next(iter(globs.values()))
    top = next((folder for git_folder, folder in globs.items() if os.access(git_folder, os.F_OK)), here)
    return list(dict.fromkeys((here, top)))


@lru_cache
def _globs_by_git_folder(cwd: str) -> dict[str, str]:
    """Return the glob for a folder and for each above it, by where its `.git` would be."""
    here = PurePath(cwd)
    return {str(folder / ".git"): glob.escape(str(folder)) for folder in (here, *here.parents)}


def configured_folder(caller: Caller, settings: str, *keys: str, base: str = "") -> str:
    """Return the glob for the folder that a JSON settings file names; empty if it names none.

    A relative folder starts at `base`, or else at the file's own folder.
    """
    document = unwrap(settings_text(settings))
    folder = as_text(dig(document, *keys))
    if not folder:
        return ""
    return glob.escape(caller.absolute(folder, base or os.path.dirname(settings)))


def settings_text(path: str) -> str:
    """Return a settings file's text; empty if it cannot be read, since the agent cannot read it either."""
    try:
        return decode(read_source(path)) if os.path.isfile(path) else ""
    except OSError:
        return ""
