"""One spelling for a folder that Windows, WSL and macOS name in several ways. Nothing here touches the disk."""

import os
import posixpath
import re
import sys
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

_LONG_PATH_PREFIX = re.compile(r"\A//[?.]/")
_DRIVE = re.compile(r"/?([A-Za-z]):(?=/|\Z)")
_WSL_SHARE = re.compile(r"(?://|UNC/)wsl(?:\$|\.localhost)/[^/]+", re.IGNORECASE)
_ON_WINDOWS_DRIVE = re.compile(r"/mnt/[a-z](?:/|\Z)")
_ON_MAC_DISK = re.compile(r"/(?:Users|Volumes|private)/")


def posix_spelling(path: str) -> str:
    r"""Return `C:\code` as `/mnt/c/code` and `\\wsl$\Ubuntu\home` as `/home`. Other paths stay as they are."""
    slashed = _LONG_PATH_PREFIX.sub("", path.replace("\\", "/"))
    if drive := _DRIVE.match(slashed):
        return posixpath.normpath(f"/mnt/{drive[1].lower()}{slashed[drive.end() :]}")
    if share := _WSL_SHARE.match(slashed):
        return posixpath.normpath("/" + slashed[share.end() :].lstrip("/"))
    return slashed if path.startswith("\\\\") else path


def native_spelling(path: str) -> str:
    r"""Return a path as this system opens it: `C:\code` on Windows, and `/mnt/c/code` elsewhere."""
    if sys.platform != "win32":
        return posix_spelling(path)
    if drive := _ON_WINDOWS_DRIVE.match(path):
        letter = path.removeprefix("/mnt/")[0]
        return f"{letter.upper()}:/{path[drive.end() :]}".replace("/", "\\")
    return path


def is_on_network(path: str) -> bool:
    """Whether a path names a host. Windows signs in to that host at a mere look, so a log's word is not enough."""
    return path.replace("\\", "/").startswith("//")


def folded(text: str) -> str:
    """Return a name without what macOS ignores: letter case, and whether an accent is a character of its own."""
    return unicodedata.normalize("NFC", text.lower())


def accent_forms(name: str) -> list[str]:
    """Return a name as it is, and with its accents composed and decomposed if that differs."""
    return list(dict.fromkeys((name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))))


@lru_cache(1024)
def comparable(path: str) -> str:
    """Return a text that is equal for all spellings of a path.

    Windows drives ignore letter case, and a Mac's disks the form of accents too. The path tells which it lies on,
    since a hub or a restored backup holds the paths of other systems.
    """
    spelled = id_of_folder(path)
    if disk := _ON_MAC_DISK.match(spelled):
        return disk[0] + folded(spelled[disk.end() :])
    return spelled


def ends_with(path: str, names: str) -> bool:
    """Whether a path's last names are these, as its disk compares names."""
    whole = posixpath.normpath(posix_spelling(path)).split("/")
    count = names.count("/") + 1
    return len(whole) > count and comparable("/".join((*whole[:-count], names))) == comparable(path)


def id_of_folder(path: str) -> str:
    """Return the id of a project that has only its folder to go by. A Mac's path keeps its case, for people read it."""
    if not path:
        return ""
    spelled = posixpath.normpath(posix_spelling(path))
    return spelled.lower() if _ON_WINDOWS_DRIVE.match(spelled) else spelled


def relative_to(folder: str, path: str) -> str | None:
    """Return the way from a folder down to a path, with forward slashes: empty for itself, None if outside."""
    if not folder or not path:
        return None
    top = comparable(folder).rstrip("/")
    if not (comparable(path) + "/").startswith(top + "/"):
        return None
    names = posixpath.normpath(posix_spelling(path)).split("/")
    return "/".join(names[top.count("/") + 1 :])


def upwards(path: str) -> Iterator[str]:
    """Yield a path and each folder above it."""
    while path:
        yield path
        parent = os.path.dirname(path)
        path = "" if parent == path else parent
