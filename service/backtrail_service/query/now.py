"""Where each recently active session stands."""

from dataclasses import replace
from typing import NamedTuple

from backtrail_service.facts import State
from backtrail_service.index import Filter, Index
from backtrail_service.query.clashes import recent_clashes
from backtrail_service.query.excerpts import excerpts
from backtrail_service.query.timeline import active_sessions
from backtrail_service.records import Record, Session
from backtrail_service.redaction.fields import masked_detail
from backtrail_service.results import Clash, Ending, RecordId, Standing
from backtrail_service.views import View

_RECENT_MS = 24 * 3600 * 1000
_CLOCK_SKEW_MS = 10 * 60 * 1000
"""A time that is further ahead than this comes from a wrong clock."""
_NEEDS_A_PERSON = (State.ASKING, State.ERROR, State.INTERRUPTED)
"""The most pressing first."""


class SessionStatus(NamedTuple):
    session: Session
    last_active: int
    mid_turn: bool | None
    asked: Record | None
    answered: Record | None
    standing: Standing
    final_answer: RecordId | None
    """What `answered` quotes, unless a prompt came after it."""
    clashes: list[Clash]


async def session_statuses(view: View, now: int, limit: int, after: str = "") -> list[SessionStatus]:
    """Return the recent sessions, those that need a person first, and then the last active first.

    Those that the scope names count however old they are. `after` is the cursor that `Standing.is_new` goes by.
    """
    if not view.filter.filters_time and not view.scope.sessions:
        view = replace(view, filter=replace(view.filter, since=now - _RECENT_MS))
    sessions = await active_sessions(view)
    latest_credible = now + _CLOCK_SKEW_MS
    active_at = await _last_activity(view.index, sessions, latest_credible)
    if view.filter.since is not None:
        sessions = [session for session in sessions if active_at[session.id] >= min(view.filter.since, now)]
    sessions = sorted(sessions, key=lambda session: -active_at[session.id])[: limit or None]

    standings = await view.index.standings([session.id for session in sessions], after)
    endings = await view.index.endings([session.id for session in sessions])
    quoted = [record for ending in endings.values() for record in (ending.asked, ending.answered)]
    texts = await excerpts(view, Filter(view.filter.sources, inherited=True), quoted)
    clashes = await recent_clashes(view, [session.id for session in sessions], view.filter.since or 0)
    found = []
    for session in sessions:
        ending = endings.get(session.id, Ending())
        last_active = active_at[session.id]
        if last_active < ending.last_instant <= latest_credible:  # a step that is not counted as a message
            last_active = ending.last_instant
        standing = standings.get(session.id) or Standing(_state_by_records(session, ending))
        found.append(
            SessionStatus(
                session=session,
                last_active=last_active,
                mid_turn=_is_mid_turn(session, standing.state, ending),
                asked=texts.get(ending.asked),
                answered=texts.get(ending.answered),
                standing=standing._replace(detail=masked_detail(standing.detail, view.masker)),
                final_answer=ending.answered if ending.is_answered else None,
                clashes=clashes.get(session.id, []),
            )
        )
    return sorted(found, key=_urgency)


def _urgency(status: SessionStatus) -> int:
    state = status.standing.state
    return _NEEDS_A_PERSON.index(state) if state in _NEEDS_A_PERSON else len(_NEEDS_A_PERSON)


async def _last_activity(index: Index, sessions: list[Session], latest_credible: int) -> dict[int, int]:
    """Return when each session was last active, going by no time in the future. 0 where nothing tells."""
    active_at = {session.id: session.last_active for session in sessions}
    misdated = [session for session in sessions if session.last_active > latest_credible]
    if not misdated:
        return active_at
    credible = await index.last_instants([session.id for session in misdated], latest_credible)
    for session in misdated:
        written_at = session.mtime_ns // 1_000_000
        active_at[session.id] = credible.get(session.id, written_at if written_at <= latest_credible else 0)
    return active_at


def _state_by_records(session: Session, ending: Ending) -> State:
    """Return the state of a session that was last read by a release which kept no states."""
    # Its records do not tell an answer from an error or an interruption, so no end of a turn counts as done.
    if not ending.last or ending.last_ends_turn or session.archived:
        return State.UNKNOWN
    # Only a log that marks the ends of turns tells an answer from a remark on the way.
    if ending.last == ending.answered and not ending.marks_turns:
        return State.UNKNOWN
    return State.WORKING


def _is_mid_turn(session: Session, state: State, ending: Ending) -> bool | None:
    """Return None where the log does not tell."""
    if state is State.UNKNOWN:
        return False if ending.last_ends_turn or session.archived else None
    if state is State.ASKING:
        return not ending.last_ends_turn
    return state is State.WORKING
