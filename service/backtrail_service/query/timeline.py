"""What was asked and done, turn by turn."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from backtrail_service.facts import Status
from backtrail_service.index import CallQuery
from backtrail_service.query.calls import absolute, folder_of, is_refused_edit
from backtrail_service.query.edits.scripts import commit_subjects
from backtrail_service.query.excerpts import excerpts
from backtrail_service.query.transcripts import list_sessions
from backtrail_service.records import Pointer, Record, Session, short_digest
from backtrail_service.redaction.fields import one_line
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import Call, RecordId, Step
from backtrail_service.views import View

_LONGEST_PATH = 1000
_MOST_FILES = 500
_LONGEST_LINE = 300
_MOST_COMMITS = 100
_MOST_FAILURES = 100


@dataclass
class Use:
    pointer: Pointer
    count: int = 0
    edited: bool = False


class Commit(NamedTuple):
    subject: str
    pointer: Pointer


@dataclass
class Failure:
    """A command that failed in a turn. The pointer and the exit code are those of its last failure."""

    command: str
    pointer: Pointer
    exit_code: int | None
    count: int
    passed_later: bool = False


@dataclass
class Turn:
    time: str
    asked: Record | None = None
    answered: Record | None = None
    ended: bool = False
    tools: dict[str, Use] = field(default_factory=dict)
    files: dict[str, Use] = field(default_factory=dict)
    commits: list[Commit] = field(default_factory=list)
    failures: dict[tuple[str, str], Failure] = field(default_factory=dict)
    """By folder and command."""


async def active_sessions(view: View) -> list[Session]:
    """Return the sessions with messages of their own in scope, the last active first."""
    view = replace(view, filter=replace(view.filter, roles=(), parts=()))
    sessions = [session for session in await list_sessions(view) if session.messages and _is_talk(view, session)]
    return sorted(sessions, key=lambda session: -session.last_active)


async def turns_of(view: View, session: Session) -> list[Turn]:
    """Return a session's turns, in order."""
    groups = list(_by_turn(await view.index.steps(view.filter, session.id)))
    quoted = [record for steps in groups for record in (_question(steps), _answer(steps))]
    texts = await excerpts(view, view.filter, quoted)
    calls = {call.id: call for call in await view.index.calls(view.filter.only([session.id]), CallQuery())}
    return await asyncio.to_thread(lambda: [_turn(steps, texts, calls, session, view.masker) for steps in groups])


def _turn(
    steps: list[Step],
    texts: dict[RecordId | None, Record],
    calls: dict[RecordId, Call],
    session: Session,
    masker: Masker,
) -> Turn:
    turn = Turn(
        time=steps[0].time,
        asked=texts.get(_question(steps)),
        answered=texts.get(_answer(steps)),
        ended=steps[-1].ends_turn,
    )
    for step in steps:
        if not step.tool and not step.files:
            continue
        pointer = Pointer(session.name, step.seq, short_digest(step.digest))
        if step.tool:
            turn.tools.setdefault(masker.mask(step.tool), Use(pointer)).count += 1
        call = calls.get(step.id)
        if call is None:
            _note_files(turn, step, pointer, session.cwd, masker)
        elif not is_refused_edit(call):
            _note_files(turn, step, pointer, folder_of(call), masker)
        if call and call.command:
            _note_command(turn, call, masker)
    return turn


def _question(steps: list[Step]) -> RecordId | None:
    return steps[0].id if steps[0].asks else None


def _answer(steps: list[Step]) -> RecordId | None:
    return next((step.id for step in reversed(steps) if step.answers), None)


def _is_talk(view: View, session: Session) -> bool:
    """Tell a conversation from a memory, which is on by default but in which nothing happens."""
    return view.sources[session.source].kind == "session" or bool(view.scope.kinds or view.scope.sources)


def _by_turn(steps: Iterable[Step]) -> Iterator[list[Step]]:
    turn: list[Step] = []
    for step in steps:
        if step.asks and turn:
            yield turn
            turn = []
        turn.append(step)
    if turn:
        yield turn


def _note_command(turn: Turn, call: Call, masker: Masker) -> None:
    if call.outcome is None:
        return
    script = (absolute(call.workdir, call.cwd), call.command.strip())
    earlier = turn.failures.get(script)
    if call.outcome.status is Status.SUCCEEDED:
        if earlier:
            earlier.passed_later = True
        subjects = commit_subjects(call.command)[: _MOST_COMMITS - len(turn.commits)]
        turn.commits += [Commit(one_line(masker.mask(subject), _LONGEST_LINE), call.pointer) for subject in subjects]
    elif call.outcome.status is Status.FAILED and (earlier or len(turn.failures) < _MOST_FAILURES):
        turn.failures[script] = Failure(
            command=one_line(masker.mask(call.command), _LONGEST_LINE),
            pointer=call.pointer,
            exit_code=call.outcome.exit_code,
            count=earlier.count + 1 if earlier else 1,
        )


def _note_files(turn: Turn, step: Step, pointer: Pointer, folder: str, masker: Masker) -> None:
    for written in step.files.splitlines():
        path = masker.mask(absolute(written, folder))[:_LONGEST_PATH]
        known = turn.files.get(path)
        is_first_use = known is None and len(turn.files) < _MOST_FILES
        is_first_edit = known is not None and step.edits and not known.edited
        if is_first_use or is_first_edit:
            turn.files[path] = Use(pointer, edited=bool(step.edits))
