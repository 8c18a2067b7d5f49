"""Turns the clients' keyword arguments into requests."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypedDict, TypeVar

from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from backtrail.errors import BacktrailError
from backtrail.options import refuse_unknown
from backtrail.times import When, instant, relative_day
from backtrail.v1 import backups_pb2, imports_pb2, logs_pb2, models_pb2, recall_pb2, states_pb2, transcripts_pb2
from backtrail.v1.common_pb2 import Caller, Scope

Request = TypeVar("Request", bound=Message)
Names = str | Sequence[str]
Path = str | os.PathLike[str]

# Only variables that can name a place travel to the daemon, so that keys and tokens do not.
DISCOVERY_VARIABLE = re.compile(
    r"HOME|USERPROFILE|(LOCAL)?APPDATA|VSCODE_PORTABLE|BACKTRAIL_MODELS|ECHO_\w+"
    r"|\w+_(HOME|DIR|ROOT|DATA|DB|CONFIG|HISTORY_FILE)"
)


class Filters(TypedDict, total=False):
    """What a call covers; see `Scope` in common.proto. One name will do where a list is expected."""

    paths: Annotated[Path | Sequence[Path], "Files or folders to read instead of the known roots."]
    sources: Annotated[Names, "Source names, as `locate()` gives them."]
    agents: Annotated[Names, "Agent names, such as 'claude'."]
    kinds: Annotated[Names, "'session', 'memory', 'note' or 'log'."]
    formats: Annotated[Names, "'jsonl', 'json', 'sqlite', 'markdown' or 'binary'."]
    sessions: Annotated[Names, "Session ids, aliases, or id prefixes of 6 or more characters."]
    project: Annotated[Path, "Sessions that ran in this folder or below it, in any checkout of its repository."]
    roles: Annotated[Names, "'user', 'assistant', 'tool', 'system' or 'developer'."]
    parts: Annotated[Names, "'message', 'tool_call', 'tool_result', 'summary', 'reasoning' or 'injected'."]
    since: Annotated[When, "From this time on: a datetime, a date, an age, or text such as '3d'."]
    until: Annotated[When, "Before this time. A whole day or month is included."]
    date: Annotated[str, "One day or month, such as '2026-03' or 'today'."]
    fresh: Annotated[bool, "Check every file first, so that all that was written before the call is in the answer."]
    file: Annotated[Path, "Sessions that read or edited this file."]
    tree: Annotated[bool, "Add the sub-agents and forks of the sessions named."]
    machines: Annotated[Names, "On a hub, only these machines."]


class StatsOptions(Filters, total=False):
    by: Annotated[str, "Group by 'day', 'week', 'month', 'agent', 'model', 'project', 'session' or 'machine'."]
    timezone: Annotated[str, "Where days begin, such as 'Asia/Tokyo'. Without it, days are as the logs wrote them."]
    daily_groups: Annotated[int, "Give this many of the dearest groups their `days`."]
    within: Annotated[Mapping[str, str], "Count only one group, such as {'by': 'model', 'key': 'gpt-5'}."]


class SecretsOptions(Filters, total=False):
    limit: Annotated[int, "At most this many; 0 for all."]


class ReadOptions(Filters, total=False):
    no_redact: Annotated[bool, "Leave secrets unmasked."]


class ListOptions(ReadOptions, total=False):
    limit: Annotated[int, "At most this many; 0 for all."]


class SearchOptions(ListOptions, total=False):
    words: Annotated[Names, "Substrings that one record must all hold, in any order, beside the query."]
    hints: Annotated[bool, "If nothing matches, set `summary.hints`: spellings, and the closest sessions."]
    regex: Annotated[bool, "Read the query as a Python regex."]
    context: Annotated[int, "Characters to show on each side of a match (40; ranked, 120)."]
    count: Annotated[bool, "Count the matches past the limit too."]
    echoes: Annotated[bool, "Let the query match agents' own calls to backtrail."]
    ranked: Annotated[bool, "Read the query as a question, and return the sessions that fit it best."]
    words_only: Annotated[bool, "With `ranked`: go by words alone, even if models are installed."]
    describe_sessions: Annotated[bool, "Set `session` in the first match of each session."]
    outside_secrets: Annotated[bool, "Match nothing inside a secret."]


class CommandOptions(ListOptions, total=False):
    failed: Annotated[bool, "Only commands that failed."]
    grouped: Annotated[bool, "Only the newest of the runs that repeat each other."]
    commonest: Annotated[bool, "The newest run of each command, those that ran most often first."]
    echoes: Annotated[bool, "Include agents' own calls to backtrail."]
    outside_secrets: Annotated[bool, "Match nothing inside a secret."]


class OpenOptions(ReadOptions, total=False):
    around: Annotated[int, "Add this many messages on each side."]


class TranscriptOptions(ReadOptions, total=False):
    pointer: Annotated[str, "In place of a session: the page that holds this record."]
    number: Annotated[int, "The page that holds this message, from 1."]
    page_size: Annotated[int, "Messages on a page (50)."]


class WatchOptions(ReadOptions, total=False):
    regex: Annotated[bool, "Read the query as a Python regex."]
    cursor: Annotated[str, "Begin at a cursor from `now()` or from an earlier watch."]
    echoes: Annotated[bool, "Let the query match agents' own calls to backtrail."]
    turn_ends: Annotated[bool, "Only records that end a turn."]
    states: Annotated[bool, "Add an event for each change of a session's state, and for each clash of edits."]


class WaitOptions(ReadOptions, total=False):
    cursor: Annotated[str, "Count only a stop that came after this cursor."]


class WhyCommitOptions(ReadOptions, total=False):
    outside_secrets: Annotated[bool, "Give no author to a line that holds a secret."]


class WhyOptions(WhyCommitOptions, total=False):
    first_line: Annotated[int, "The first line to tell of, from 1."]
    last_line: Annotated[int, "The last line to tell of."]


class RecoverOptions(ReadOptions, total=False):
    at: Annotated[When, "The file as it was at this time. A day means its end."]


class RecallOptions(Filters, total=False):
    folder: Annotated[Path, "Where the agent works, if not in this process's directory."]
    for_session: Annotated[str, "The session that will read the text. It is left out, and no prompt repeats a thing."]
    missed_start: Annotated[bool, "With a prompt: add what a starting session is told."]


class DiagnoseOptions(Filters, total=False):
    deep: Annotated[bool, "Also verify every block, and compare a sample of files with the store."]
    repair: Annotated[bool, "First rebuild what can be rebuilt."]


class PurgeOptions(Filters, total=False):
    before: Annotated[When, "Only sessions that were last active before this time."]
    archived: Annotated[bool, "Only sessions whose log was deleted."]
    dry_run: Annotated[bool, "Return what would go, and erase nothing."]


_LISTS = {"paths", "sources", "agents", "kinds", "formats", "sessions", "roles", "parts", "words", "machines"}


def caller() -> Caller:
    """Return this process's working directory and discovery variables."""
    try:
        cwd = os.getcwd()
    except FileNotFoundError:  # the shell stands in a deleted folder
        cwd = ""
    environment = {name: _utf8(value) for name, value in os.environ.items() if DISCOVERY_VARIABLE.fullmatch(name)}
    return Caller(cwd=_utf8(cwd), environment=environment)


def drop_caller(request: Any) -> None:
    """Clear every `caller` field of a request, at any depth."""
    if not isinstance(request, Message):
        return
    for field, value in request.ListFields():
        if field.name == "caller":
            request.ClearField("caller")
        else:
            drop_caller(value)


def locate() -> logs_pb2.LocateRequest:
    return logs_pb2.LocateRequest(caller=caller())


def install_models(source: Path | None) -> models_pb2.InstallModelsRequest:
    from backtrail.network import NETWORK_VARIABLE

    if source is not None:
        return models_pb2.InstallModelsRequest(caller=caller(), source=_field("source", source) or ".")
    network = {name: _utf8(value) for name, value in os.environ.items() if NETWORK_VARIABLE.fullmatch(name)}
    return models_pb2.InstallModelsRequest(caller=caller(), network=network)


def backup(path: Path, overwrite: bool) -> backups_pb2.WriteBackupRequest:
    return backups_pb2.WriteBackupRequest(caller=caller(), file=_field("file", path), overwrite=overwrite)


def restore(path: Path) -> backups_pb2.RestoreBackupRequest:
    return backups_pb2.RestoreBackupRequest(caller=caller(), file=_field("file", path))


def import_chats(path: Path) -> imports_pb2.ImportChatsRequest:
    return imports_pb2.ImportChatsRequest(caller=caller(), file=_field("file", path))


def wait(timeout: float | None, options: Mapping[str, Any]) -> states_pb2.WaitForSessionsRequest:
    request = build(states_pb2.WaitForSessionsRequest, options, duration=None)
    if timeout is not None and timeout < math.inf:
        request.duration.FromMilliseconds(max(round(timeout * 1000), 0))
    return request


def transcript(session: str, options: Mapping[str, Any]) -> transcripts_pb2.ReadTranscriptRequest:
    return build(transcripts_pb2.ReadTranscriptRequest, options, session=session or None)


def recall(prompt: str | None, options: Mapping[str, Any]) -> recall_pb2.RecallRequest:
    request = build(recall_pb2.RecallRequest, {**options, "folder": None}, prompt=prompt)
    if folder := options.get("folder"):
        request.scope.caller.cwd = _field("folder", os.path.abspath(folder))
    return request


def build(kind: type[Request], options: Mapping[str, Any], **more: Any) -> Request:
    """Return a request of this kind. `more` holds the method's own arguments, such as the query."""
    known = {*Filters.__annotations__, *kind.DESCRIPTOR.fields_by_name} - {"scope", *more}
    refuse_unknown(without_none(options), known)
    return kind(**fields(options, **more))


def about(kind: type[Request], options: Mapping[str, Any], field: str, subject: Path | Message) -> Request:
    """Return a request about a file or a commit: one that the daemon reads, named in `field`, or one that is given."""
    if isinstance(subject, Message):
        return build(kind, options, given=subject)
    request = build(kind, options)
    setattr(request, field, _field(field, subject))  # apart from the options, where `file` is a filter
    return request


def without_none(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that were given. None stands for one that was left out."""
    return {name: value for name, value in options.items() if value is not None}


def fields(options: Mapping[str, Any], **more: Any) -> dict[str, Any]:
    """Return the fields of a request: filters gathered in `scope`, the rest as they are."""
    wanted = without_none({**options, **more})
    given = {name: _field(name, value) for name, value in _with_local_day(wanted).items()}
    scope = {name: given.pop(name) for name in Filters.__annotations__ if name in given}
    return {**given, "scope": Scope(caller=caller(), **scope)}


def _with_local_day(options: dict[str, Any]) -> dict[str, Any]:
    """Turn a `date` such as "today" into a period, since the daemon does not know the caller's zone."""
    day = relative_day(options["date"]) if options.get("date") else None
    if day is None:
        return options
    since = max(instant(day), instant(options.get("since", day)))
    until = min(instant(day, end=True), instant(options.get("until", day), end=True))
    return {**options, "date": "", "since": since, "until": until}


def _field(name: str, value: Any) -> Any:
    """Convert an option's value to what its field takes."""
    if name in ("since", "until", "before", "at"):
        stamp = Timestamp()
        stamp.FromDatetime(instant(value, end=name in ("until", "at")))
        return stamp
    if isinstance(value, str | os.PathLike):
        text = os.fspath(value)
        if _utf8(text) != text:
            raise BacktrailError(f"{name} is not valid UTF-8: {text!a}", "INVALID_ARGUMENT")
        return [text] if name in _LISTS else text
    if name in _LISTS:
        return [_field(name, item)[0] for item in value]
    return value


def _utf8(text: str) -> str:
    return text.encode(errors="replace").decode()
