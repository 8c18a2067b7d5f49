"""Turns the keyword arguments of memory calls into requests."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, TypedDict, TypeVar

from google.protobuf.message import Message

from backtrail.errors import BacktrailError
from backtrail.requests import Names, Path, caller
from backtrail.v1.memory_pb2 import ImportMemoriesRequest, MemoryAccess, StringList, UpdateMemoryRequest

Request = TypeVar("Request", bound=Message)

_LARGEST_FILE = 256 << 20
_CHUNK = 1 << 20
_ATTEMPTS = 5


class Access(TypedDict, total=False):
    """See `MemoryAccess` in memory.proto. One string will do where a list is expected."""

    all_scopes: bool
    no_redact: bool
    cwd: Path
    """The folder that decides the scope, if not this process's."""


class WriteOptions(Access, total=False):
    tags: Names
    pinned: bool
    force: bool
    evidence: Names
    global_scope: bool
    summary: bool


class LimitOptions(Access, total=False):
    limit: int


class SearchOptions(LimitOptions, total=False):
    outside_secrets: bool


class ListOptions(LimitOptions, total=False):
    scope: str
    tags: Names
    stale: bool
    pinned: bool
    include_void: bool


class ChangeOptions(Access, total=False):
    expected_revision: int


class UpdateOptions(ChangeOptions, total=False):
    text: str
    tags: Names
    pinned: bool
    evidence: Names


class MergeOptions(ChangeOptions, total=False):
    expected_source_revisions: Mapping[int, int]
    text: str


class RecallOptions(Access, total=False):
    max_chars: int
    max_tokens: int
    tokenizer: Path


class DoctorOptions(Access, total=False):
    scan_limit: int


def invalid(message: str) -> BacktrailError:
    return BacktrailError(message, "INVALID_ARGUMENT", "MEMORY_INVALID_ARGUMENT")


def build(kind: type[Request], options: Mapping[str, Any], **more: Any) -> Request:
    given = {name: value for name, value in {**options, **more}.items() if value is not None}
    for name in given.keys() & {"tags", "evidence"}:
        given[name] = [given[name]] if isinstance(given[name], str) else list(given[name])
    if "tokenizer" in given:
        given["tokenizer"] = os.path.abspath(os.path.expanduser(given["tokenizer"]))
    try:
        access = MemoryAccess(caller=caller(), **{name: given.pop(name, False) for name in ("all_scopes", "no_redact")})
        if "cwd" in given:
            access.caller.cwd = os.path.abspath(given.pop("cwd"))
        if kind is UpdateMemoryRequest:
            given |= {name: StringList(values=given[name]) for name in given.keys() & {"tags", "evidence"}}
        return kind(**given | {"access": access})
    except UnicodeError:
        raise invalid("an argument is not valid UTF-8") from None
    except ValueError as error:
        raise invalid(f"an argument cannot be sent: {error}") from None


def upload(file: Path | bytes, renumber: bool) -> Iterator[ImportMemoriesRequest]:
    """The file is read at once, so that a failure to is raised here and not inside gRPC."""
    data, wal = (file, b"") if isinstance(file, bytes) else _read_with_wal(os.fspath(file))
    return (
        ImportMemoriesRequest(data=data[start : start + _CHUNK], wal=wal[start : start + _CHUNK], renumber=renumber)
        for start in range(0, max(len(data), len(wal), 1), _CHUNK)
    )


def _read_with_wal(path: str) -> tuple[bytes, bytes]:
    """As plain bytes: opening a database with SQLite, even to read, changes the files beside it."""
    wal = f"{os.path.realpath(path)}-wal"
    try:
        for _ in range(_ATTEMPTS):
            before = _stamps(path, wal)
            content = _read(path), _read(wal) if os.path.isfile(wal) else b""
            if _stamps(path, wal) == before:
                return content
    except OSError as error:
        raise invalid(f"cannot read {error.filename}: {error.strerror}") from None
    raise invalid(f"{path} kept changing while it was read; try again")


def _stamps(*paths: str) -> list[tuple[int, int]]:
    return [(status.st_size, status.st_mtime_ns) for status in map(os.stat, filter(os.path.isfile, paths))]


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > _LARGEST_FILE:
            raise invalid(f"{path} is over the limit of {_LARGEST_FILE >> 20} MiB")
        return file.read()
