"""Places that depend on more than a glob: on the caller's project, or on an agent's settings."""

import glob
import os
from pathlib import Path

from backtrail_service.readers.values import as_text, decode, dig, unwrap
from backtrail_service.sources.caller import Caller


def project_folders(caller: Caller) -> list[str]:
    """Globs for the caller's directory and the top of its git repository."""
    here = Path(caller.cwd)
    top = next((folder for folder in (here, *here.parents) if os.path.exists(folder / ".git")), here)
    return [glob.escape(str(folder)) for folder in dict.fromkeys((here, top))] if caller.cwd else []


def configured_folder(caller: Caller, settings: str, *keys: str, base: str = "") -> str:
    """The glob for the folder that a JSON settings file names, if any. A relative one starts at `base`, or the file."""
    folder = as_text(dig(unwrap(settings_text(settings)), *keys))
    return folder and glob.escape(caller.absolute(folder, base or os.path.dirname(settings)))


def settings_text(path: str) -> str:
    """Empty if the agent could not read it either."""
    try:
        return decode(Path(path).read_bytes()) if os.path.isfile(path) else ""
    except OSError:
        return ""
