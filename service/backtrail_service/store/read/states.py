"""Reading states, their transitions, and clashes."""

from collections.abc import Collection, Iterator

from backtrail_service.facts import State
from backtrail_service.records import Record, Time
from backtrail_service.redaction.fields import masked_detail
from backtrail_service.redaction.masking import Masker
from backtrail_service.results import Clash, Event, LoggedClash, RecordId, Standing
from backtrail_service.store.cursors import cursor_at
from backtrail_service.store.read.feed import ChangeRange
from backtrail_service.store.read.reading import by_record_id, to_record
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import Selection, listed


def standings(db: Connection, sessions: Collection[int], after: int) -> dict[int, Standing]:
    query = f"SELECT session, state, detail, change FROM states WHERE session IN {listed(sessions)} AND state != ''"
    return {
        session: Standing(State(state), detail, is_new=change > after)
        for session, state, detail, change in db.execute(query)
    }


def standing_after(db: Connection, row_id: int, masker: Masker) -> Standing | None:
    """Return the state to which a record's message led, if it changed the state."""
    row = db.execute(
        """SELECT t.state, t.detail FROM records r JOIN transitions t USING (session, key)
           WHERE r.id = ? ORDER BY t.id DESC LIMIT 1""",
        (row_id,),
    ).fetchone()
    return Standing(State(row[0]), masked_detail(row[1], masker)) if row else None


def transitions(
    db: Connection, selection: Selection, span: ChangeRange, store_id: str, masker: Masker
) -> Iterator[tuple[int, Event]]:
    """Yield an event for each change of state, with its change number."""
    rows = db.execute(
        f"""SELECT r.id, r.time, r.instant, r.state, r.detail, s.source, s.name, s.agent, f.path
            FROM transitions r NOT INDEXED CROSS JOIN sessions s ON s.id = r.session JOIN files f ON f.id = s.file
            WHERE {span.test} AND {selection.of_found_session} AND {selection.of_usage} ORDER BY r.id""",
        selection.parameters,
    )
    for number, time, instant, state, detail, source, name, agent, path in rows.fetchall():
        record = to_record(
            source, name, agent, path,
            piece=0, place=0, line=0, digest=0, part=0, role="", time="", instant=0, flags=0, number=0,
        )  # fmt: skip
        record.time = Time(time, instant)
        standing = Standing(State(state), masked_detail(detail, masker))
        yield number, Event(cursor_at(store_id, number), "state", f"state-{number:x}", record, standing=standing)


def clashes(
    db: Connection, selection: Selection, span: ChangeRange, store_id: str, masker: Masker
) -> Iterator[tuple[int, Event]]:
    """Yield an event for each clash in which a selected session has either part, with its change number."""
    rows = db.execute(
        f"""SELECT id, path, session, key, piece, other_session, other_key, other_piece FROM clashes r
            WHERE {span.test} AND EXISTS (
                SELECT 1 FROM sessions s WHERE s.id IN (r.session, r.other_session) AND {selection.of_found_session})
            ORDER BY id""",
        selection.parameters,
    )
    for number, path, *ids in rows.fetchall():
        later = _edit(db, selection, RecordId(*ids[:3]))
        earlier = _edit(db, selection, RecordId(*ids[3:]))
        if later and earlier:
            clash = Clash(masker.mask(path), earlier)
            yield number, Event(cursor_at(store_id, number), "clash", f"clash-{number:x}", later, clash=clash)


def logged_clashes(db: Connection, sessions: Collection[int]) -> list[LoggedClash]:
    query = f"""SELECT path, session, key, piece, other_session, other_key, other_piece FROM clashes
                WHERE session IN {listed(sessions)} ORDER BY id"""
    return [LoggedClash(path, RecordId(*ids[:3]), RecordId(*ids[3:])) for path, *ids in db.execute(query)]


def _edit(db: Connection, selection: Selection, record_id: RecordId) -> Record | None:
    """Return a call without its text; None if it is gone, or in a source that the caller does not have."""
    for _, stored in by_record_id(db, selection, [record_id]):
        if stored.record.source in selection.sources:
            stored.record.meta = {}
            return stored.record
    return None
