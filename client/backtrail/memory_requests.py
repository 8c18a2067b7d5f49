"""Turns the keyword arguments of memory calls into requests."""

import os
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, TypedDict, TypeVar

from google.protobuf.message import Message

from backtrail.errors import BacktrailError
from backtrail.options import refuse_unknown
from backtrail.requests import Names, Path, caller, without_none
from backtrail.v1.memory_pb2 import ImportMemoriesRequest, MemoryAccess, StringList, UpdateMemoryRequest

Request = TypeVar("Request", bound=Message)

_LARGEST_FILE = 256 << 20
_CHUNK = 1 << 20
_ATTEMPTS = 5


class Access(TypedDict, total=False):
    """See `MemoryAccess` in memory.proto. One string will do where a list is expected."""

    all_scopes: Annotated[bool, "Reach the memories of every project."]
    no_redact: Annotated[bool, "Leave secrets unmasked."]
    cwd: Annotated[Path, "The folder that decides the scope, if not this process's."]


class WriteOptions(Access, total=False):
    tags: Annotated[Names, "Labels to list it by."]
    pinned: Annotated[bool, "Put it first in recall."]
    force: Annotated[bool, "Store it even beside a near-duplicate."]
    evidence: Annotated[Names, "Pointers to the records that show it."]
    global_scope: Annotated[bool, "Store it for every project."]
    summary: Annotated[bool, "Mark it as a digest of the logs that it cites."]


class LimitOptions(Access, total=False):
    limit: Annotated[int, "At most this many."]


class SearchOptions(LimitOptions, total=False):
    outside_secrets: Annotated[bool, "Match nothing inside a secret."]
    words_only: Annotated[bool, "Rank by words alone, as dsh-ltm does, even if models are installed."]


class ListOptions(LimitOptions, total=False):
    scope: Annotated[str, "Only this scope: 'project', 'global', or its name."]
    tags: Annotated[Names, "Only memories that have all of these."]
    stale: Annotated[bool, "Only those that have not been confirmed for too long."]
    pinned: Annotated[bool, "Only pinned memories."]
    include_void: Annotated[bool, "Withdrawn memories too."]


class ChangeOptions(Access, total=False):
    expected_revision: Annotated[int, "Change it only if it is at this revision."]


class UpdateOptions(ChangeOptions, total=False):
    text: Annotated[str, "The new text."]
    tags: Annotated[Names, "Tags in place of the old."]
    pinned: Annotated[bool, "Pin or unpin it."]
    evidence: Annotated[Names, "Pointers in place of the old."]


class MergeOptions(ChangeOptions, total=False):
    expected_source_revisions: Annotated[Mapping[int, int], "The revision that each source must be at, by its id."]
    text: Annotated[str, "The new text."]


class RecallOptions(Access, total=False):
    max_chars: Annotated[int, "The most characters of the block."]
    max_tokens: Annotated[int, "The most tokens of the block, which needs a tokenizer."]
    tokenizer: Annotated[Path, "A tokenizer.json to count tokens with."]


class DoctorOptions(Access, total=False):
    scan_limit: Annotated[int, "Compare this many memories, and open this many pointers (2,000)."]


def invalid(message: str) -> BacktrailError:
    return BacktrailError(message, "INVALID_ARGUMENT", "MEMORY_INVALID_ARGUMENT")


def build(kind: type[Request], options: Mapping[str, Any], **more: Any) -> Request:
    """Return a request of this kind. `more` holds the method's own arguments, such as the id."""
    known = {*Access.__annotations__, *kind.DESCRIPTOR.fields_by_name} - {"access", *more}
    refuse_unknown(without_none(options), known, reason="MEMORY_INVALID_ARGUMENT")
    given = without_none({**options, **more})
    if "tokenizer" in given:
        given["tokenizer"] = os.path.abspath(os.path.expanduser(given["tokenizer"]))
    try:
        given["access"] = _take_access(given)
        for name in given.keys() & {"tags", "evidence"}:
            values = [given[name]] if isinstance(given[name], str) else list(given[name])
            # An update wraps its lists, to tell an empty one from one that was left out.
            given[name] = StringList(values=values) if kind is UpdateMemoryRequest else values
        return kind(**given)
    except UnicodeError:
        raise invalid("an argument is not valid UTF-8") from None
    except ValueError as error:
        raise invalid(f"an argument cannot be sent: {error}") from None


def _take_access(given: dict[str, Any]) -> MemoryAccess:
    """Remove the `Access` options from `given`, and return them as a message."""
    access = MemoryAccess(
        caller=caller(), all_scopes=given.pop("all_scopes", False), no_redact=given.pop("no_redact", False)
    )
    if "cwd" in given:
        access.caller.cwd = os.path.abspath(given.pop("cwd"))
    return access


def upload(file: Path | bytes, renumber: bool) -> Iterator[ImportMemoriesRequest]:
    """Return the requests that carry a file. It is read now, so that a failure is raised here and not inside gRPC."""
    if isinstance(file, bytes):
        data = file
        wal = b""
    else:
        data, wal = _read_with_wal(os.fspath(file))
    return (
        ImportMemoriesRequest(data=data[start : start + _CHUNK], wal=wal[start : start + _CHUNK], renumber=renumber)
        for start in range(0, max(len(data), len(wal), 1), _CHUNK)
    )


def _read_with_wal(path: str) -> tuple[bytes, bytes]:
    """Return the bytes of a file and of its write-ahead log, as they were at one moment.

    SQLite is not used: opening a database, even to read it, changes the files beside it.
    """
    wal = f"{os.path.realpath(path)}-wal"
    try:
        for _ in range(_ATTEMPTS):
            before = _stamps(path, wal)
            data = _read(path)
            wal_data = _read(wal) if os.path.isfile(wal) else b""
            if _stamps(path, wal) == before:
                return data, wal_data
    except OSError as error:
        raise invalid(f"cannot read {error.filename}: {error.strerror}") from None
    raise invalid(f"{path} kept changing while it was read; try again")


def _stamps(*paths: str) -> list[tuple[int, int]]:
    """Return the size and the modification time of each file that exists."""
    statuses = [os.stat(path) for path in paths if os.path.isfile(path)]
    return [(status.st_size, status.st_mtime_ns) for status in statuses]


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > _LARGEST_FILE:
            raise invalid(f"{path} is over the limit of {_LARGEST_FILE >> 20} MiB")
        return file.read()
