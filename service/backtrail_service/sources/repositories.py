"""What names a repository wherever it is checked out: its remote, or else its first commit."""

import os
import re
import subprocess
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from backtrail_service.sources.git import READ_ONLY
from backtrail_service.sources.opening import read_source

COMMIT_PREFIX = "commit:"

_GIT_PATIENCE_S = 60
_CACHED_REPOSITORIES = 4096
_REMOTE_SECTION = re.compile(
    r'^\s*\[remote\s+"([^"\n]*)"\]((?:(?!\n\s*\[).)*)', re.IGNORECASE | re.MULTILINE | re.DOTALL
)
_URL_SETTING = re.compile(r'^\s*url\s*=\s*"?([^"\s]+)', re.IGNORECASE | re.MULTILINE)
# As in `git@host:path`. A host of one letter is a Windows drive.
_SCP_STYLE = re.compile(r"(?:[^/]*@)?(?P<host>[\w.-]{2,}):(?!//)(?P<path>[^@]+)")
# Hosts that spell a repository differently over ssh and over https.
_RESPELLINGS = (
    (re.compile(r"\Assh\.dev\.azure\.com/v3/"), "dev.azure.com/"),
    (re.compile(r"\A(?:ssh|altssh|www)\."), ""),
    (re.compile(r"/_git/"), "/"),
    (re.compile(r"\A([^/]+)/scm/(?=[^/]+/)"), r"\1/"),
)


def normalised_remote(url: str) -> str:
    """Return a remote as `host/owner/name`, without credentials or port. Empty for one that is a local path."""
    url = url.strip().lower()
    if scp := _SCP_STYLE.fullmatch(url):
        url = f"ssh://{scp['host']}/{scp['path']}"
    scheme, separator, address = url.partition("://")
    if not separator or scheme == "file":
        return ""
    try:
        # A password can hold a bare slash, so nothing before the last `@` is kept.
        parts = urlsplit("//" + address.rpartition("@")[2])
    except ValueError:
        return ""
    path = unquote(parts.path).strip("/").removesuffix(".git")
    if not parts.hostname or not path:
        return ""
    remote = f"{parts.hostname}/{path}"
    for pattern, replacement in _RESPELLINGS:
        remote = pattern.sub(replacement, remote)
    return remote


def remote_of(common_dir: Path) -> str:
    """Return the normalised `origin`, or else the first other remote. Empty if there is none."""
    return _configured_remote(common_dir, _config_stamp(common_dir))


def first_commit_id(common_dir: Path) -> str:
    """Return `commit:` and the repository's first commit; empty if it has none. Git runs once for a repository."""
    has_packed_refs = (common_dir / "packed-refs").exists() or (common_dir / "reftable").exists()
    if not has_packed_refs and not any((common_dir / "refs/heads").glob("*")):
        return ""
    return _first_commit_id(common_dir, _config_stamp(common_dir))


def _config_stamp(common_dir: Path) -> tuple[int, int] | None:
    """Return a cache key that changes with the config, and when another repository takes this one's place."""
    config = common_dir / "config"
    if not config.is_file():
        return None
    status = config.stat()
    return status.st_ino, status.st_mtime_ns


@lru_cache(_CACHED_REPOSITORIES)
def _configured_remote(common_dir: Path, stamp: tuple[int, int] | None) -> str:
    if stamp is None:
        return ""
    config = read_source(common_dir / "config").decode(errors="replace").replace("\r\n", "\n")
    sections = _REMOTE_SECTION.findall(config)
    for _, settings in sorted(sections, key=lambda section: section[0] != "origin"):
        url = _URL_SETTING.search(settings)
        if url and (remote := normalised_remote(url[1])):
            return remote
    return ""


@lru_cache(_CACHED_REPOSITORIES)
def _first_commit_id(common_dir: Path, stamp: tuple[int, int] | None) -> str:
    command = ["git", f"--git-dir={common_dir}", "rev-list", "--max-parents=0", "--branches", "--remotes"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | READ_ONLY
    try:
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GIT_PATIENCE_S, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    newest_first = done.stdout.decode().split()
    return COMMIT_PREFIX + newest_first[-1] if newest_first else ""
