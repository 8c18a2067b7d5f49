"""Where each recently active session stands."""

from dataclasses import replace
from typing import NamedTuple

from backtrail_service.query.masked import excerpts
from backtrail_service.query.scope import View
from backtrail_service.query.timeline import active_sessions
from backtrail_service.records import Record, Session
from backtrail_service.store import outline
from backtrail_service.store.outline import Step
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection

_RECENT_MS = 24 * 3600 * 1000


class Standing(NamedTuple):
    session: Session
    last_active: int
    mid_turn: bool | None
    asked: Record | None
    answered: Record | None


async def standings(view: View, now: int, limit: int) -> list[Standing]:
    """The last active first. Sessions that the scope names are told of however long ago they ended."""
    if not view.selection.filters_time and not view.scope.sessions:
        view = replace(view, selection=replace(view.selection, since=now - _RECENT_MS))
    sessions = (await active_sessions(view))[: limit or None]
    return await view.store.read(lambda db: [_standing_of(db, view, session) for session in sessions])


def _standing_of(db: Connection, view: View, session: Session) -> Standing:
    whole = replace(Selection(view.selection.sources), inherited=True)
    last: Step | None = None
    asked = answered = 0
    for step in outline.steps(db, whole, session.id, backwards=True):
        last = last or step
        asked, answered = asked or step.id * step.asks, answered or step.id * step.answers
        if asked and answered:
            break
    texts = excerpts(db, whole, view.masker, [number for number in (asked, answered) if number])
    last_active = max(session.last_active, last.instant if last else 0)
    return Standing(
        session, last_active, last and _is_mid_turn(db, session, last), texts.get(asked), texts.get(answered)
    )


def _is_mid_turn(db: Connection, session: Session, last: Step) -> bool | None:
    if last.ends_turn or session.archived:
        return False
    # Only a log that marks the ends of turns tells an answer from a remark on the way.
    return True if not last.answers or outline.marks_turns(db, session.id) else None
