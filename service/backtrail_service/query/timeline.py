"""What was asked and done, turn by turn."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from backtrail_service.query.excerpts import excerpts
from backtrail_service.query.transcripts import list_sessions
from backtrail_service.records import Pointer, Record, Session, short_digest
from backtrail_service.results import RecordId, Step
from backtrail_service.views import View

_LONGEST_PATH = 1000
_MOST_FILES = 500


@dataclass
class Use:
    pointer: Pointer
    count: int = 0
    edited: bool = False


@dataclass
class Turn:
    time: str
    asked: Record | None = None
    answered: Record | None = None
    ended: bool = False
    tools: dict[str, Use] = field(default_factory=dict)
    files: dict[str, Use] = field(default_factory=dict)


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
    return await asyncio.to_thread(lambda: [_turn(steps, texts, session, view) for steps in groups])


def _turn(steps: list[Step], texts: dict[RecordId | None, Record], session: Session, view: View) -> Turn:
    turn = Turn(
        time=steps[0].time,
        asked=texts.get(_question(steps)),
        answered=texts.get(_answer(steps)),
        ended=steps[-1].ends_turn,
    )
    for step in steps:
        if step.tool or step.files:
            _note_call(turn, step, Pointer(session.name, step.seq, short_digest(step.digest)), view)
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


def _note_call(turn: Turn, step: Step, pointer: Pointer, view: View) -> None:
    if step.tool:
        turn.tools.setdefault(view.masker.mask(step.tool), Use(pointer)).count += 1
    for line in view.masker.mask(step.files).splitlines():
        path = line[:_LONGEST_PATH]
        known = turn.files.get(path)
        is_first_use = known is None and len(turn.files) < _MOST_FILES
        is_first_edit = known is not None and step.edits and not known.edited
        if is_first_use or is_first_edit:
            turn.files[path] = Use(pointer, edited=bool(step.edits))
