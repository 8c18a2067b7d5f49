"""Storing the states, transitions and clashes that machines have worked out."""

from backtrail_service.deltas import SessionDelta
from backtrail_service.hub.sqlite import heads
from backtrail_service.hub.sqlite.heads import StoredHead
from backtrail_service.store.write.transaction import Transaction


def store_transitions(tx: Transaction, session: StoredHead, delta: SessionDelta) -> None:
    """Store the transitions that the session does not have yet and, once its change is whole, its state."""
    for transition in delta.transitions:
        if transition.change > session.last_event:
            tx.change += 1
            time = transition.time
            tx.db.execute(
                "INSERT INTO transitions (id, session, key, time, instant, state, detail) VALUES (?, ?, ?, ?, ?, ?, ?)",
                (
                    tx.change,
                    session.id,
                    transition.key,
                    time.written,
                    time.instant,
                    transition.state,
                    transition.detail,
                ),
            )
    if delta.is_last:
        tx.db.execute(
            """INSERT OR REPLACE INTO states (session, state, detail, change, is_reported, since, last_key,
                                              logged_state, logged_detail, has_marked_end)
               SELECT ?1, ?2, ?3, coalesce(max(id), 0), 0, 0, 0, '', '', 0 FROM transitions WHERE session = ?1""",
            (session.id, delta.head.state or "", delta.head.state_detail),
        )


def store_clashes(tx: Transaction, machine: str, session: StoredHead, delta: SessionDelta) -> None:
    """Store the clashes that the session does not have yet. One with a session that the hub lacks is not told."""
    for clash in delta.clashes:
        other = heads.find(tx.db, machine, clash.other_session)
        if other and clash.change > session.last_event:
            tx.change += 1
            row = (tx.change, session.id, *clash.edit, clash.path, other.id, *clash.other_edit)
            tx.db.execute("INSERT INTO clashes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


def last_event(session: StoredHead, delta: SessionDelta) -> int:
    """Return the machine's change number of the session's last transition or clash, after a delta."""
    numbers = [transition.change for transition in delta.transitions] + [clash.change for clash in delta.clashes]
    return max([session.last_event, *numbers])
