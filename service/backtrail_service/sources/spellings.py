"""One spelling for a folder that Windows and WSL name in several ways. Nothing here touches the disk."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

_LONG_PATH_PREFIX = re.compile(r"\A//[?.]/")
_DRIVE = re.compile(r"/?([A-Za-z]):(?=/|\Z)")
_WSL_SHARE = re.compile(r"(?://|UNC/)wsl(?:\$|\.localhost)/[^/]+", re.IGNORECASE)
_ON_WINDOWS_DRIVE = re.compile(r"/mnt/[a-z](?:/|\Z)")


def posix_spelling(path: str) -> str:
    r"""Return `C:\code` as `/mnt/c/code` and `\\wsl$\Ubuntu\home` as `/home`. Other paths stay as they are."""
    slashed = _LONG_PATH_PREFIX.sub("", path.replace("\\", "/"))
    if drive := _DRIVE.match(slashed):
        return posixpath.normpath(f"/mnt/{drive[1].lower()}{slashed[drive.end() :]}")
    if share := _WSL_SHARE.match(slashed):
        return posixpath.normpath("/" + slashed[share.end() :].lstrip("/"))
    return slashed if path.startswith("\\\\") else path


@lru_cache(1024)
def comparable(path: str) -> str:
    """Return a text that is equal for all spellings of a path. Windows drives ignore letter case."""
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
        parent = posixpath.dirname(path)
        path = "" if parent == path else parent
