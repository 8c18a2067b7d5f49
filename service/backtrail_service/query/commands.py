"""Which commands ran, how they ended, and what made a failed one pass."""

import asyncio
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from backtrail_service.facts import Outcome, Status
from backtrail_service.index import CallQuery, Filter
from backtrail_service.matching.matchers import Pattern
from backtrail_service.query.calls import absolute, error_lines, folder_of, has_status, is_refused_edit
from backtrail_service.query.transcripts import sessions_by_id
from backtrail_service.records import Pointer, Session, Time
from backtrail_service.redaction.fields import one_line
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import Call, RecordId
from backtrail_service.views import View

_LONGEST_COMMAND = 100_000
_LONGEST_STEP = 300
_MOST_STEPS = 50
_MOST_FILES_A_STEP = 20


@dataclass(frozen=True)
class CommandQuery:
    pattern: Pattern
    """With an empty query, any command."""
    failed_only: bool = False
    limit: int = 0
    grouped: bool = False
    """Return only the newest of the runs that repeat each other."""
    echoes: bool = False
    commonest: bool = False
    """Return the newest run of each command, those that ran most often first."""


class FixStep(NamedTuple):
    pointer: Pointer
    command: str
    files: list[str]


class Fix(NamedTuple):
    """The way from a failure to the same command's next success."""

    passed_at: Pointer
    last_steps: list[FixStep]
    step_count: int


class CommandRun(NamedTuple):
    """A command as it may leave the daemon: masked."""

    session: Session
    command: str
    outcome: Outcome | None
    pointer: Pointer
    time: Time
    runs: int
    error: str
    fix: Fix | None


class Commands(NamedTuple):
    runs: list[CommandRun]
    truncated: bool


class _Script(NamedTuple):
    """What makes two calls the same command."""

    session: int
    folder: str
    command: str


async def list_commands(view: View, query: CommandQuery) -> Commands:
    """Return commands, the newest first unless the commonest are asked for."""
    where = replace(view.filter, echoes=query.echoes)
    wanted = CallQuery(commands_only=True, failed_only=query.failed_only, text=query.pattern.query)
    repeat_key: Callable[[Call], object] = _repeat_key
    if query.commonest:
        repeat_key = _command_text
        everything = await view.index.calls(where, wanted)
        found = await asyncio.to_thread(lambda: _commonest(_kept(everything, query, view.masker), everything))
        shown = found[: query.limit or None]
    else:
        found = await _newest(view, where, wanted, query)
        shown = found[: query.limit or None]
        everything = await view.index.calls(where.only({call.id.session for call in shown}), wanted)
    sessions = await sessions_by_id(view, {call.id.session for call in shown})
    errors = await error_lines(view, shown)
    fixes = await _fixes(view, where, [call for call in shown if has_status(call, Status.FAILED)])

    def described() -> list[CommandRun]:
        repeats = Counter(map(repeat_key, everything))
        return [
            CommandRun(
                session=sessions[call.id.session],
                command=view.masker.mask(call.command)[:_LONGEST_COMMAND],
                outcome=call.outcome,
                pointer=call.pointer,
                time=call.time,
                runs=max(repeats[repeat_key(call)], 1),  # its outcome may have come between the two reads
                error=errors.get(call.id, ""),
                fix=fixes.get(call.id),
            )
            for call in shown
            if call.id.session in sessions
        ]

    return Commands(await asyncio.to_thread(described), truncated=len(found) > len(shown))


async def _newest(view: View, where: Filter, wanted: CallQuery, query: CommandQuery) -> list[Call]:
    """Return more calls than the limit, or all. Repeats and matches in secrets drop out, so it may ask again."""
    asked = 2 * query.limit  # more than the limit, and enough for a few repeats
    while True:
        calls = await view.index.calls(where, replace(wanted, limit=asked))
        kept = await asyncio.to_thread(_kept, calls, query, view.masker)
        if not asked or len(calls) < asked or len(kept) > query.limit:
            return kept
        asked *= 4


def _commonest(newest_first: list[Call], everything: list[Call]) -> list[Call]:
    newest: dict[str, Call] = {}
    for call in newest_first:
        newest.setdefault(_command_text(call), call)
    runs = Counter(map(_command_text, everything))
    return [newest[command] for command, _ in runs.most_common() if command in newest]


def _command_text(call: Call) -> str:
    return call.command.strip()


def _kept(calls: list[Call], query: CommandQuery, masker: Masker) -> list[Call]:
    if query.grouped:
        newest: dict[object, Call] = {}
        for call in calls:
            newest.setdefault(_repeat_key(call), call)
        calls = list(newest.values())
    if query.pattern.query and query.pattern.outside_secrets:
        matcher = query.pattern.matcher(masker)
        calls = [call for call in calls if matcher.matches(call.command.encode())]
    return calls


def _script(call: Call) -> _Script:
    return _Script(call.id.session, absolute(call.workdir, call.cwd), call.command.strip())


def _repeat_key(call: Call) -> tuple[_Script, Outcome | None]:
    return _script(call), call.outcome


def _position(call: Call) -> tuple[int, int]:
    return call.place, call.id.piece


async def _fixes(view: View, where: Filter, failures: list[Call]) -> dict[RecordId, Fix]:
    by_session = defaultdict(list)
    for failure in failures:
        by_session[failure.id.session].append(failure)
    fixes: dict[RecordId, Fix] = {}
    for session, its_failures in by_session.items():
        earliest = min(failure.time.instant for failure in its_failures)
        from_then_on = replace(where.only([session]), since=earliest or None, until=None, date="")
        later = await view.index.calls(from_then_on, CallQuery())
        fixes |= await asyncio.to_thread(_fixes_in_session, its_failures, later, view.masker)
    return fixes


def _fixes_in_session(failures: list[Call], calls: list[Call], masker: Masker) -> dict[RecordId, Fix]:
    calls = sorted(calls, key=_position)
    failed_commands = {failure.command.strip() for failure in failures}
    successes = defaultdict(list)
    for index, call in enumerate(calls):
        if call.command.strip() in failed_commands and has_status(call, Status.SUCCEEDED):
            successes[_script(call)].append(index)
    fixes = {}
    for failure in failures:
        script = _script(failure)
        start = bisect_right(calls, _position(failure), key=_position)
        end = next((index for index in successes[script] if index >= start), None)
        if end is not None:
            between = [call for call in calls[start:end] if _had_effect(call) and _script(call) != script]
            steps = [_step(call, masker) for call in between[-_MOST_STEPS:]]
            fixes[failure.id] = Fix(calls[end].pointer, steps, len(between))
    return fixes


def _had_effect(call: Call) -> bool:
    return not is_refused_edit(call) and not has_status(call, Status.DECLINED)


def _step(call: Call, masker: Masker) -> FixStep:
    folder = folder_of(call)
    paths = [masker.mask(absolute(path, folder)) for path in call.edited_files[:_MOST_FILES_A_STEP]]
    command = one_line(masker.mask(call.command), _LONGEST_STEP)
    return FixStep(call.pointer, command, files=[path[:_LONGEST_STEP] for path in paths])
