"""Keeping each session's state, and the transitions that watchers are told of.

A session has the state that its log gives it, unless its agent's process says otherwise. Each change of the
resulting state is a transition, with a change number of its own. A log that is read again repeats none.
"""

import time
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from backtrail_service.facts import State
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import listed
from backtrail_service.store.write.batch import SessionUpdate, Signal
from backtrail_service.store.write.bulk import BulkInsert
from backtrail_service.store.write.signals import LoggedState, state_after
from backtrail_service.store.write.transaction import Transaction

_TRANSITION_FIELDS = ("id", "session", "key", "time", "instant", "state", "detail")
_INSERT_TRANSITIONS = BulkInsert(
    f"INSERT OR FAIL INTO transitions SELECT {', '.join(_TRANSITION_FIELDS)}", _TRANSITION_FIELDS
)
_MID_TURN = (State.WORKING, State.ASKING)
_STATUS_LAG_MS = 5000
"""How long before a turn's first record its process may have noted the turn."""


class ProcessReport(NamedTuple):
    """What an agent's process says of its session: that it waits for a person, or, by its death, that it stopped."""

    state: State
    detail: str
    instant: int
    """When the process last wrote its status."""


@dataclass
class _Standing:
    """A session's row of `states`, and the transitions that are still to be written."""

    session: int
    state: str = ""
    """Empty until it is first known."""
    detail: str = ""
    change: int = 0
    is_reported: bool = False
    """The state comes from a `ProcessReport`."""
    since: int = 0
    """The instant at which the logged state began."""
    last_key: int = 0
    logged: LoggedState = field(default_factory=LoggedState)
    transitions: list[tuple[object, ...]] = field(default_factory=list)

    def become(self, tx: Transaction, state: State, detail: str, cause: Signal | None = None) -> None:
        """Take a state, and note a transition if it is another. Without a cause in the log, that is dated now."""
        if (state, detail) == (self.state, self.detail):
            return
        tx.change += 1
        if not self.transitions:
            tx.revisions.note(self.session)
        self.state = state
        self.detail = detail
        self.change = tx.change
        if cause:
            origin = (cause.first_key, cause.time, cause.instant)
        else:
            now = datetime.now(UTC).isoformat(timespec="milliseconds")
            origin = (0, now, round(time.time() * 1000))
        self.transitions.append((tx.change, self.session, *origin, str(state), detail))  # an enum binds slowly

    def save(self, db: Connection) -> None:
        own = (self.session, self.state, self.detail, self.change, self.is_reported, self.since, self.last_key)
        db.execute("INSERT OR REPLACE INTO states VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (*own, *self.logged))
        _INSERT_TRANSITIONS.run(db, self.transitions)


def begin(tx: Transaction, session: int, update: SessionUpdate) -> None:
    """Store the states of a new session."""
    if update.signals:
        standing = _Standing(session)
        for signal in update.signals:
            _apply(standing, signal)
            standing.become(tx, standing.logged.state, standing.logged.detail, signal)
        standing.save(tx.db)


def advance(tx: Transaction, session: int, update: SessionUpdate, new_keys: Container[int], is_reread: bool) -> None:
    """Bring a stored session's state up to date. `new_keys` are those of the messages that it did not have."""
    standing = _load(tx.db, session)
    signals = update.signals
    if update.restarts:
        standing.logged = LoggedState()
    if not is_reread:
        # A log may repeat a message. Only the last one still bears on the state.
        signals = [each for each in signals if _has_news(each, new_keys) or each.last_key == standing.last_key]
    if not signals and not is_reread:
        return

    last_old = _last_old(signals, new_keys)
    for position, signal in enumerate(signals):
        _apply(standing, signal)
        has_news = _has_news(signal, new_keys)
        if position < last_old:
            continue
        if position == len(signals) - 1 and not has_news and not update.is_complete:
            continue  # the next batch may hold more that is old
        if standing.state == State.INTERRUPTED and standing.is_reported and has_news:
            standing.is_reported = False  # another process has taken the session up
            standing.since = signal.instant
        _follow_log(tx, standing, signal, is_old=position == last_old)
    if update.is_complete and (standing.state or standing.last_key):
        _follow_log(tx, standing, cause=None, is_old=True)
    standing.save(tx.db)


def archive(tx: Transaction, sessions: Collection[int]) -> None:
    """These sessions have lost their logs, so how a turn that was under way ended will not be known."""
    for session in sessions:
        standing = _load(tx.db, session)
        if standing.state in _MID_TURN:
            standing.is_reported = False
            standing.logged = LoggedState()
            standing.become(tx, State.UNKNOWN, "")
            standing.save(tx.db)


def out_of_date(db: Connection, sources: Collection[int], reports: Mapping[int, ProcessReport]) -> dict[int, int]:
    """Return the identity of each session whose state these reports, which go by identity, would change."""
    rows = db.execute(f"""
        SELECT id, identity FROM sessions WHERE +source IN {listed(sources)} AND NOT archived AND id IN (
            SELECT id FROM sessions WHERE identity IN {listed(reports)}
            UNION SELECT session FROM states WHERE is_reported AND state = 'asking')
    """)
    return {
        session: identity
        for session, identity in rows.fetchall()
        if _is_changed_by(_load(db, session), reports.get(identity))
    }


def take_reports(tx: Transaction, sources: Collection[int], reports: Mapping[int, ProcessReport]) -> None:
    """Give sessions the states that their processes report, and their logs' again where one no longer waits."""
    for session, identity in out_of_date(tx.db, sources, reports).items():
        standing = _load(tx.db, session)
        report = reports.get(identity)
        source = report if report and _holds(report, standing) else standing.logged
        standing.is_reported = source is report
        standing.become(tx, source.state, source.detail)
        standing.save(tx.db)


def _is_changed_by(standing: _Standing, report: ProcessReport | None) -> bool:
    if report and _holds(report, standing):
        return (report.state, report.detail) != (standing.state, standing.detail)
    return standing.is_reported and standing.state == State.ASKING


def _holds(report: ProcessReport, standing: _Standing) -> bool:
    """Whether a report says more than the log does."""
    if report.state is State.ASKING:
        return standing.logged.state is State.WORKING
    # A process that died before this turn began was not the one that ran it.
    return standing.logged.state in _MID_TURN and report.instant >= standing.since - _STATUS_LAG_MS


def _apply(standing: _Standing, signal: Signal) -> None:
    logged = state_after(standing.logged, signal)
    if logged.state is not standing.logged.state:
        standing.since = signal.instant
    standing.logged = logged
    standing.last_key = signal.last_key


def _follow_log(tx: Transaction, standing: _Standing, cause: Signal | None, is_old: bool) -> None:
    logged = standing.logged
    if standing.is_reported:
        overruled = _MID_TURN if standing.state == State.INTERRUPTED else (State.WORKING,)
        if logged.state in overruled:
            return
        standing.is_reported = False
    if is_old and not standing.state:  # stored by a release that kept no states, so it is no news
        standing.state = logged.state
        standing.detail = logged.detail
    standing.become(tx, logged.state, logged.detail, cause)


def _has_news(signal: Signal, new_keys: Container[int]) -> bool:
    return signal.first_key in new_keys or signal.last_key in new_keys


def _last_old(signals: Sequence[Signal], new_keys: Container[int]) -> int:
    """Return the position of the last signal that begins with a stored message, or -1. That message may have grown."""
    return max((position for position, each in enumerate(signals) if each.first_key not in new_keys), default=-1)


def _load(db: Connection, session: int) -> _Standing:
    row = db.execute("SELECT * FROM states WHERE session = ?", (session,)).fetchone()
    if row is None:
        return _Standing(session)
    *own, state, detail, question_call, has_marked_end = row
    standing = _Standing(*own)
    standing.logged = LoggedState(State(state), detail, question_call, bool(has_marked_end))
    return standing
