"""Keeping what a log has lost.

A remnant is an archived session with the same id as a live one, which holds the messages that the live one's log
once had. The two never share a message: what the log holds again leaves the remnant.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter

from backtrail_service.store.read.sessions import PROJECT_COLUMNS
from backtrail_service.store.schema import Flag
from backtrail_service.store.selection import listed
from backtrail_service.store.write import erasing
from backtrail_service.store.write.batch import RecordRow, SessionRow, SessionUpdate, UsageRow
from backtrail_service.store.write.losses import Item, Suspicion, is_loss, missing_keys
from backtrail_service.store.write.transaction import Transaction
from backtrail_service.store.write.upserts import StoredSession, Upserts

_READ_COLUMNS = [name for name in SessionRow._fields if name != "slot"]
_COPIED_COLUMNS = ", ".join(
    ["source", "file", "places", "oldest", "newest", "project_cwd", *PROJECT_COLUMNS, *_READ_COLUMNS]
)


class Remnants:
    def __init__(self, tx: Transaction, upserts: Upserts) -> None:
        self._tx = tx
        self._db = tx.db
        self._upserts = upserts

    def keep_before_restart(self, session: StoredSession, update: SessionUpdate, suspicion: Suspicion) -> bool:
        """Save what the log has lost, before a reading from its start overwrites the session.

        Returns True if the log holds no message at all. The session itself is then archived, and must be left alone.
        """
        if session.archived:
            suspicion = Suspicion.FULL
        if suspicion is Suspicion.NONE:
            return False
        old = self._messages(f"session = {session.id:d}")
        new = _message_items(map(RecordRow._make, update.records))
        if old and not new and update.is_complete:
            erasing.retire_sessions(self._tx, [session.id], archive=True)
            return True
        missing = missing_keys(old, new, update.has_stable_keys, may_be_edited=not session.archived)
        if update.is_complete:
            is_damaged = update.row.invalid > session.invalid
            has_lost = is_loss(old, missing, suspicion, is_damaged) or (session.archived and bool(missing))
        else:
            # The rest is still to be read. If it holds some of these after all, `release` takes them back.
            has_lost = is_loss(old[:1], missing & {old[0].key}, suspicion, is_damaged=False) if old else False
        if has_lost:
            requests = _usage_items(map(UsageRow._make, update.usage))
            self._split(session.id, update, missing, self._requests(f"session = {session.id:d}"), requests)
        return False

    def keep_before_sweep(self, session: StoredSession, update: SessionUpdate, suspicion: Suspicion) -> None:
        """Save the lost end of a log that took several batches to read again."""
        unseen = f"session = {session.id:d} AND epoch < {session.epoch:d}"
        seen = f"session = {session.id:d} AND epoch = {session.epoch:d}"
        old = self._messages(unseen)
        if not old or suspicion is not Suspicion.FULL:
            return
        missing = missing_keys(old, self._messages(seen), has_stable_keys=False, may_be_edited=False)
        (last_unseen_place,) = self._db.execute(f"SELECT max(place) FROM records WHERE {unseen}").fetchone()
        is_cut_short = last_unseen_place > session.places and old[-1].key in missing
        if missing and (is_cut_short or update.row.invalid):
            self._split(session.id, update, missing, self._requests(unseen), self._requests(seen))

    def release(self, file: int, update: SessionUpdate) -> None:
        """Take out of a session's remnants what its log holds again."""
        query = "SELECT id FROM sessions WHERE file = ? AND former_slot = ?"
        for (remnant,) in self._db.execute(query, (file, update.row.slot)).fetchall():
            messages = _message_items(map(RecordRow._make, update.records))
            requests = _usage_items(map(UsageRow._make, update.usage))
            # After a restart messages may have moved. An appended one can only be back under its own key.
            messages_in = requests_in = f"session = {remnant:d}"
            if not update.restarts:
                messages_in += f" AND key IN {listed(item.key for item in messages)}"
                requests_in += f" AND key IN {listed(item.key for item in requests)}"
            held_messages = _held_keys(self._messages(messages_in), messages, update.has_stable_keys)
            held_requests = _held_keys(self._requests(requests_in), requests, update.has_stable_keys)
            if held_messages or held_requests:
                self._shrink(remnant, held_messages, held_requests)

    def _split(
        self, session: int, update: SessionUpdate, keys: set[int], old_requests: list[Item], new_requests: list[Item]
    ) -> None:
        """Move the messages with these keys, and the requests that the log has lost, into a new remnant."""
        if not update.links and self._was_rotated(session):
            return
        self._tx.change += 1  # makes the slot unique
        remnant = self._db.execute(
            f"""INSERT INTO sessions (slot, former_slot, {_COPIED_COLUMNS})
                SELECT slot || char(10) || ?, slot, {_COPIED_COLUMNS} FROM sessions WHERE id = ?""",
            (self._tx.change, session),
        ).lastrowid
        assert remnant is not None
        request_keys = missing_keys(old_requests, new_requests, update.has_stable_keys, may_be_edited=False)
        for table, moved in (("records", keys), ("usage", request_keys)):
            statement = f"UPDATE {table} SET session = ?, epoch = 0 WHERE session = ? AND key IN {listed(moved)}"
            self._db.execute(statement, (remnant, session))
        self._db.execute("INSERT INTO links SELECT token, ? FROM links WHERE session = ?", (remnant, session))
        self._db.execute("UPDATE sessions SET invalid = 0 WHERE id = ?", (remnant,))
        erasing.retire_sessions(self._tx, [remnant], archive=True)
        self._upserts.recount(remnant)
        self._upserts.recount(session)
        self._tx.regroups_records = True

    def _was_rotated(self, session: int) -> bool:
        """Whether another live log of the source holds all of a session whose ids would not show it for a copy."""
        others = self._db.execute(
            """SELECT o.id FROM sessions s JOIN sessions o USING (source, started_instant, opening)
               WHERE s.id = ? AND o.file != s.file AND o.places >= s.places AND NOT o.archived""",
            (session,),
        ).fetchall()
        own = self._messages(f"session = {session:d}")
        return any(self._messages(f"session = {other:d}")[: len(own)] == own for (other,) in others)

    def _shrink(self, remnant: int, message_keys: set[int], request_keys: set[int]) -> None:
        self._tx.delete_records(f"r.session = {remnant:d} AND r.key IN {listed(message_keys)}", announce=False)
        self._db.execute(f"DELETE FROM usage WHERE session = ? AND key IN {listed(request_keys)}", (remnant,))
        self._upserts.recount(remnant)
        self._tx.touched_sessions.add(remnant)
        self._tx.regroups_records = True
        if not self._db.execute("SELECT 1 FROM records WHERE session = ? LIMIT 1", (remnant,)).fetchone():
            erasing.delete_sessions(self._tx, [remnant])

    def _messages(self, where: str) -> list[Item]:
        query = f"SELECT {', '.join(RecordRow._fields)} FROM records WHERE {where} ORDER BY place, key, piece"
        return _message_items(map(RecordRow._make, self._db.execute(query)))

    def _requests(self, where: str) -> list[Item]:
        query = f"SELECT {', '.join(UsageRow._fields)} FROM usage WHERE {where}"
        return _usage_items(map(UsageRow._make, self._db.execute(query)))


def _held_keys(old: Sequence[Item], new: Sequence[Item], has_stable_keys: bool) -> set[int]:
    """Return the keys of a remnant's items that are among the new ones."""
    new_keys = {item.key for item in new}
    new_items = set(new)
    # Without a time, the same words at another position may well have been said again.
    dated_contents = {item.content for item in new if item.time}
    return {
        item.key
        for item in old
        if item in new_items or (item.key in new_keys if has_stable_keys else item.content in dated_contents)
    }


def _message_items(records: Iterable[RecordRow]) -> list[Item]:
    items = []
    for key, group in groupby(records, attrgetter("key")):
        pieces = list(group)
        time = "" if pieces[0].flags & Flag.TIME_GUESSED else pieces[0].time
        items.append(Item(key, tuple(piece.digest for piece in pieces), time))
    return items


def _usage_items(usage: Iterable[UsageRow]) -> list[Item]:
    return [Item(row.key, (row.time, row.model, row.tokens_in, row.tokens_out), row.time) for row in usage]
