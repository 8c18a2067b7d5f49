"""Folders that an agent's own settings file moves its logs to."""

import glob
import os

from backtrail_service.readers.values import as_text, dig, unwrap
from backtrail_service.sources.caller import Caller


def configured_place(caller: Caller, settings_path: str, *keys: str) -> str:
    """The place that a JSON file names under these keys; empty if it names none."""
    if not (os.path.isfile(settings_path) and os.access(settings_path, os.R_OK)):
        return ""
    with open(settings_path, "rb") as file:
        folder = as_text(dig(unwrap(file.read()), *keys))
    return folder and glob.escape(caller.absolute(folder))
