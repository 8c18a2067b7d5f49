"""Telling a file's format, and the layout of a plain folder of each."""

import os
import re

from backtrail_service.sources.model import Layout
from backtrail_service.sources.opening import open_source

SQLITE_HEADER = b"SQLite format 3\0"
ALIAS_INDEX = "sessions.json"
COMPRESSED = (".zst", ".zstd")

_SUFFIXES = {
    "jsonl": ("jsonl", "jsonlines", "ndjson", "jsonl.zst", "jsonl.zstd"),
    "sqlite": ("db", "sqlite", "sqlite3", "vscdb"),
    "json": ("json",),
    "markdown": ("md", "markdown", "mdown"),
    "binary": ("pbtxt", "nitrite", "cascade", "bin", "enc"),
}
_SNIFFED_BYTES = 512
_LONGEST_FIRST_LINE = 1 << 20


def prefer_uncompressed(path: str) -> tuple[str, int]:
    """Rank a log above its compressed copy, for `Layout.rank`."""
    plain, suffix = os.path.splitext(path)
    return (plain, 0) if suffix in COMPRESSED else (path, 1)


def _names(file_format: str) -> str:
    return "*.{" + ",".join(_SUFFIXES[file_format]) + "}"


_NEVER_LOGS = (".git", "node_modules", "._*")
_CREDENTIALS = ("auth.json", "*credentials.json", "*_creds.json", "*secrets.json", "*-auth.json")

FOLDER_LAYOUTS = {
    "jsonl": Layout((f"**/{_names('jsonl')}",), (ALIAS_INDEX,), _NEVER_LOGS, rank=prefer_uncompressed),
    "sqlite": Layout((f"**/{_names('sqlite')}",), skip=_NEVER_LOGS),
    "json": Layout((_names("json"),), skip=_NEVER_LOGS + _CREDENTIALS),
    "markdown": Layout((f"**/{_names('markdown')}",), skip=_NEVER_LOGS, depth=3),
    "binary": Layout((f"**/{_names('binary')}",), skip=_NEVER_LOGS),
}


def format_by_suffix(path: str) -> str | None:
    """Return the format that a file's name shows, or None."""
    name = path.lower()
    for file_format, suffixes in _SUFFIXES.items():
        if any(name.endswith(f".{suffix}") for suffix in suffixes):
            return file_format
    return None


def stem(path: str) -> str:
    """Return a file's name without its suffix, and without that of its compression."""
    name, suffix = os.path.splitext(os.path.basename(path))
    return os.path.splitext(name)[0] if suffix in COMPRESSED else name


def head_text(path: str) -> str:
    with open_source(path) as file:
        return file.read(_SNIFFED_BYTES).decode("utf-8-sig", "replace").lstrip()


def sniff(path: str) -> str:
    """Return a file's format, by its suffix or else by its first bytes."""
    if known := format_by_suffix(path):
        return known
    head = head_text(path)
    if head.startswith(SQLITE_HEADER.decode()):
        return "sqlite"
    if head.startswith("{") and _first_line_is_whole(path):
        return "jsonl"
    if head.startswith(("[", "{")):
        return "json"
    return "markdown" if head.startswith("---") or re.search(r"(?m)^# ", head) else "binary"


def _first_line_is_whole(path: str) -> bool:
    with open_source(path) as file:
        head = file.read(_LONGEST_FIRST_LINE).strip()
    first_line, _, _ = head.partition(b"\n")
    return first_line.rstrip().endswith(b"}")
