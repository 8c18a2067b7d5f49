"""Turns the clients' keyword arguments into requests."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from backtrail.errors import BacktrailError
from backtrail.times import When, instant, relative_day
from backtrail.v1 import logs_pb2
from backtrail.v1.common_pb2 import Caller, Scope

Names = str | Sequence[str]
Path = str | os.PathLike[str]

# Only variables that can name a place travel to the daemon, so that keys and tokens do not.
DISCOVERY_VARIABLE = re.compile(
    r"HOME|USERPROFILE|(LOCAL)?APPDATA|VSCODE_PORTABLE|ECHO_\w+|\w+_(HOME|DIR|ROOT|DATA|DB|CONFIG|HISTORY_FILE)"
)


class Filters(TypedDict, total=False):
    """What a call covers; see `Scope` in common.proto. One name will do where a list is expected."""

    paths: Path | Sequence[Path]
    sources: Names
    agents: Names
    kinds: Names
    formats: Names
    sessions: Names
    project: Path
    roles: Names
    parts: Names
    since: When
    until: When
    date: str
    fresh: bool
    file: Path
    tree: bool


class StatsOptions(Filters, total=False):
    by: str
    timezone: str


class ReadOptions(Filters, total=False):
    no_redact: bool


class ListOptions(ReadOptions, total=False):
    limit: int


class SearchOptions(ListOptions, total=False):
    regex: bool
    context: int
    count: bool
    echoes: bool
    ranked: bool
    outside_secrets: bool


class OpenOptions(ReadOptions, total=False):
    around: int


class WatchOptions(ReadOptions, total=False):
    regex: bool
    cursor: str
    echoes: bool
    turn_ends: bool


class DiagnoseOptions(Filters, total=False):
    deep: bool
    repair: bool


class PurgeOptions(Filters, total=False):
    before: When
    archived: bool
    dry_run: bool


_LISTS = {"paths", "sources", "agents", "kinds", "formats", "sessions", "roles", "parts"}


def caller() -> Caller:
    try:
        cwd = os.getcwd()
    except FileNotFoundError:  # the shell stands in a deleted folder
        cwd = ""
    environment = {name: _utf8(value) for name, value in os.environ.items() if DISCOVERY_VARIABLE.fullmatch(name)}
    return Caller(cwd=_utf8(cwd), environment=environment)


def drop_caller(request: Any) -> None:
    for field, value in request.ListFields() if isinstance(request, Message) else ():
        if field.name == "caller":
            request.ClearField("caller")
        else:
            drop_caller(value)


def locate() -> logs_pb2.LocateRequest:
    return logs_pb2.LocateRequest(caller=caller())


def fields(options: Mapping[str, Any], **more: Any) -> dict[str, Any]:
    """The fields of a request: filters gathered in `scope`, the rest as they are."""
    wanted = {name: value for name, value in {**options, **more}.items() if value is not None}
    given = {name: _field(name, value) for name, value in _with_local_day(wanted).items()}
    scope = {name: given.pop(name) for name in Filters.__annotations__ if name in given}
    return {**given, "scope": Scope(caller=caller(), **scope)}


def _with_local_day(options: dict[str, Any]) -> dict[str, Any]:
    """Turn a `date` such as "today" into a period, since the daemon does not know the caller's zone."""
    day = relative_day(options.get("date", ""))
    if day is None:
        return options
    since = max(instant(day), instant(options.get("since", day)))
    until = min(instant(day, end=True), instant(options.get("until", day), end=True))
    return {**options, "date": "", "since": since, "until": until}


def _field(name: str, value: Any) -> Any:
    if name in ("since", "until", "before"):
        stamp = Timestamp()
        stamp.FromDatetime(instant(value, end=name == "until"))
        return stamp
    if isinstance(value, str | os.PathLike):
        text = os.fspath(value)
        if _utf8(text) != text:
            raise BacktrailError(f"{name} is not valid UTF-8: {text!a}", "INVALID_ARGUMENT")
        return [text] if name in _LISTS else text
    return [_field(name, item)[0] for item in value] if name in _LISTS else value


def _utf8(text: str) -> str:
    return text.encode(errors="replace").decode()
