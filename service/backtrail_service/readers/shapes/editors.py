"""Where VS Code and its forks keep their data, and how they name folders."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from backtrail_service.readers.log import Log
from backtrail_service.readers.places import settings_text
from backtrail_service.readers.values import as_row, as_text, first, parse
from backtrail_service.sources.caller import Caller

_APP_FOLDERS = ("~/.config", "~/AppData/Roaming", "~/Library/Application Support", "$XDG_CONFIG_HOME", "$APPDATA")
# Sandboxed packages keep a settings folder of their own. Places are searched on every call, so known names are given.
_FLATPAKS = {
    "Code": "com.visualstudio.code",
    "Code - Insiders": "com.visualstudio.code.insiders",
    "Code - OSS": "com.visualstudio.code-oss",
    "VSCodium": "com.vscodium.codium",
    "VSCodium - Insiders": "com.vscodium.codium-insiders",
}
_SNAPS = {"Code": "code", "Code - Insiders": "code-insiders", "VSCodium": "codium"}
_URI_START = re.compile(r"^[a-z][a-z+-]+://[^/]*")
_SLASH_BEFORE_DRIVE = re.compile(r"^/(?=[A-Za-z]:)")

PORTABLE_USER = "$VSCODE_PORTABLE/user-data/User"


def app_places(apps: tuple[str, ...], *ends: str) -> tuple[str, ...]:
    """Return the places of these paths within each app's own folder, on every system."""
    return tuple(f"{base}/{app}/{end}" for app in apps for base in _settings_folders(app) for end in ends)


def _settings_folders(app: str) -> tuple[str, ...]:
    flatpak = f"~/.var/app/{_FLATPAKS.get(app, '*')}"
    snap = f"~/snap/{_SNAPS.get(app, '*')}"
    return (*_APP_FOLDERS, f"{flatpak}/config", f"{snap}/current/.config", f"{snap}/common/.config")


def extension_places(extension: str) -> tuple[str, ...]:
    """Return the places of an extension's storage in any editor, local or remote."""
    users = (*app_places(("*",), "User"), "~/.*-server*/data/User", "~/.local/share/code-server/User", PORTABLE_USER)
    return tuple(f"{user}/globalStorage/{extension}" for user in users)


def uri_path(uri: object) -> str:
    """Return the path of a URI that is written out, or taken apart into an object. A plain path stays as it is."""
    path = as_text(first(as_row(uri), "fsPath", "path") or uri)
    if start := _URI_START.match(path):
        path = unquote(path[start.end() :])
    return _SLASH_BEFORE_DRIVE.sub("", path)


def workspace_folder(log: Log, *up: str) -> str:
    """Return the folder that a workspace's storage belongs to. `up` leads from the log to the storage's top."""
    described = as_row(log.json_beside(*up, "workspace.json"))
    path = uri_path(first(described, "folder", "workspace"))
    return path.rpartition("/")[0] if path.endswith(".code-workspace") else path


def moved_storage(extension: str, setting: str, end: str, caller: Caller) -> Iterator[str]:
    """Yield the place `end` in each folder to which an editor's settings move an extension's storage."""
    # Settings are JSON with comments, of which only this one value is wanted.
    assignment = re.compile(rf'^(?![ \t]*//).*?"{re.escape(setting)}"\s*:\s*("(?:[^"\\\n]|\\["\\/])+")', re.MULTILINE)
    for place in filter(None, map(caller.expand, extension_places(extension))):
        for storage in glob.glob(place, include_hidden=True):
            settings = Path(storage).parent.parent / "settings.json"
            if found := assignment.search(settings_text(str(settings))):
                folder = caller.absolute(parse(found[1]))
                yield f"{glob.escape(folder)}/{end}"
