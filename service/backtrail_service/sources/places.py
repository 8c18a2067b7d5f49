"""Places that depend on more than a glob: on the caller's project, or on an agent's settings."""

import glob
import os
from pathlib import Path

import ujson

from backtrail_service.sources.caller import Caller


def project_folders(caller: Caller) -> list[str]:
    """Globs for the caller's directory and the top of its git repository."""
    here = Path(caller.cwd)
    top = next((folder for folder in (here, *here.parents) if os.path.exists(folder / ".git")), here)
    return [glob.escape(str(folder)) for folder in dict.fromkeys((here, top))] if caller.cwd else []


def configured_folder(caller: Caller, settings: str, key: str) -> str:
    """The glob for the folder that a JSON settings file names; empty if its agent could not read one either."""
    if not os.path.isfile(settings):
        return ""
    try:
        found = ujson.loads(Path(settings).read_bytes().decode("utf-8-sig", "replace"))
    except (OSError, ValueError):
        return ""
    folder = found.get(key) if isinstance(found, dict) else None
    return glob.escape(caller.absolute(folder, os.path.dirname(settings))) if folder and isinstance(folder, str) else ""
