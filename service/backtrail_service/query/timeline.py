"""What was asked and done, turn by turn."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from backtrail_service.query.scope import View
from backtrail_service.query.transcripts import list_sessions
from backtrail_service.records import Pointer, Record, Session
from backtrail_service.redaction.fields import excerpts
from backtrail_service.store.read import outline
from backtrail_service.store.read.outline import Step
from backtrail_service.store.read.reading import short_digest
from backtrail_service.store.schema import Connection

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
    """Those with messages of their own in scope, the last active first."""
    view = replace(view, selection=replace(view.selection, roles=(), parts=()))
    sessions = [session for session in await list_sessions(view) if session.messages and _is_talk(view, session)]
    return sorted(sessions, key=lambda session: -session.last_active)


def turns_of(db: Connection, view: View, session: Session) -> list[Turn]:
    groups = list(_by_turn(outline.steps(db, view.selection, session.id)))
    asked = [steps[0].id if steps[0].asks else 0 for steps in groups]
    answered = [next((step.id for step in reversed(steps) if step.answers), 0) for steps in groups]
    texts = excerpts(db, view.selection, view.masker, sorted(filter(None, (*asked, *answered))))
    turns = []
    for steps, question, answer in zip(groups, asked, answered, strict=True):
        turn = Turn(steps[0].time, texts.get(question), texts.get(answer), steps[-1].ends_turn)
        for step in steps:
            if step.tool or step.files:
                _note_call(turn, step, Pointer(session.name, step.number, short_digest(step.digest)), view)
        turns.append(turn)
    return turns


def _is_talk(view: View, session: Session) -> bool:
    """Memories are on by default, but nothing happens in them."""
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
    for path in view.masker.mask(step.files).splitlines():
        known = turn.files.get(path := path[:_LONGEST_PATH])
        if (len(turn.files) < _MOST_FILES) if known is None else (step.edits and not known.edited):
            turn.files[path] = Use(pointer, edited=bool(step.edits))
