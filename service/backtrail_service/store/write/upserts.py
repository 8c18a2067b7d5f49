"""Writing what was read of a session over what is stored of it, and keeping the tallies right."""

from collections import defaultdict
from dataclasses import dataclass

from backtrail_service.records import Part
from backtrail_service.store.schema import ANY_STATUS, PART_CODES, Flag
from backtrail_service.store.selection import listed
from backtrail_service.store.tallies import ACTIVITY, SPENDING, TOOL_USES
from backtrail_service.store.write.batch import OutcomeRow, PackedRecord, PackedUsage, RecordRow, UsageRow
from backtrail_service.store.write.bulk import BulkInsert
from backtrail_service.store.write.merging import Kept, MergePlan, StoredRow, plan_merge
from backtrail_service.store.write.transaction import Transaction

_IS_OPEN_CALL = f"part = {PART_CODES[Part.TOOL_CALL]} AND NOT flags & {ANY_STATUS}"
_RECORD_COLUMNS = ", ".join(RecordRow._fields)
_INSERT_USAGE = BulkInsert(
    f"INSERT OR REPLACE INTO usage SELECT ?1, ?2, {', '.join(UsageRow._fields)}", UsageRow._fields
)


def _record_insertion(replaces: str) -> str:
    """Return the head of a statement that takes the last change number, the session, its epoch and the last block."""
    # Blocks count from 1 in a batch, and on from the store's last one here.
    values = ", ".join("iif(block, block + ?4, 0)" if name == "block" else name for name in RecordRow._fields)
    # A failure rolls the transaction back, so SQLite need not keep the means to undo one statement.
    return f"INSERT OR FAIL INTO records SELECT ?1 + ordinal, ?2, ?3, {replaces}, {values}"


_INSERT_NEW_RECORDS = BulkInsert(_record_insertion(replaces="0"), RecordRow._fields)
_INSERT_RECORDS = BulkInsert(_record_insertion(replaces="replaces"), ("replaces", *RecordRow._fields))


@dataclass
class StoredSession:
    id: int
    epoch: int = 0
    """Rises each time that the session is read from its start."""
    places: int = 0
    unswept: bool = False
    """Rows of an earlier epoch may remain."""
    archived: bool = False
    invalid: int = 0


class Upserts:
    """Writes the sessions of one batch. Call `finish` after the last."""

    def __init__(self, transaction: Transaction) -> None:
        self._tx = transaction
        self._db = transaction.db
        self._first_change = transaction.change
        self._first_block = transaction.block
        self._new_sessions: list[int] = []
        self._miscounted: set[int] = set()
        """Sessions whose tallies cannot be brought up to date by adding."""

    def fill(self, session: StoredSession, records: list[PackedRecord], usage: list[PackedUsage]) -> None:
        """Write a session that has nothing stored yet. The first index is almost all this."""
        self._insert(_INSERT_NEW_RECORDS, session, records)
        _INSERT_USAGE.run(self._db, usage, session.id, session.epoch)
        session.places = RecordRow._make(records[-1]).place if records else 0
        self._tx.revisions.note_whole(session.id)
        self._new_sessions.append(session.id)

    def merge(self, session: StoredSession, records: list[RecordRow], usage: list[UsageRow]) -> set[int]:
        """Write more of a stored session. Returns the keys that it did not have before."""
        self._tally_new_sessions()
        stored = self._stored_rows(session, {record.key for record in records})
        plan = plan_merge(stored, records, session.epoch, session.places)
        self._apply(session, plan)
        self._note_revised(session, plan, stored)
        new_usage = self._merge_usage(session, usage)
        return new_usage | {record.key for record in records if record.key not in stored}

    def settle(self, session: StoredSession, outcomes: list[OutcomeRow]) -> None:
        """Give stored calls their outcomes. Of several with one id, only the last is answered, as in a transcript."""
        statement = f"""UPDATE records SET flags = flags | ?2, exit_code = ?3 WHERE id = (
                    SELECT id FROM records INDEXED BY records_open_calls
                    WHERE session = {session.id:d} AND call_id = ?1 AND {_IS_OPEN_CALL} AND epoch = {session.epoch:d}
                    ORDER BY id DESC LIMIT 1
                ) AND NOT EXISTS (
                    SELECT 1 FROM records later NOT INDEXED
                    WHERE later.session = {session.id:d} AND later.id > records.id AND later.call_id = ?1
                      AND later.part = {PART_CODES[Part.TOOL_CALL]} AND later.epoch = {session.epoch:d}
                ) RETURNING key"""
        for outcome in outcomes:
            self._tx.revisions.note(session.id, [key for (key,) in self._db.execute(statement, outcome)])

    def sweep(self, session: StoredSession) -> None:
        """Remove what the last reading from the start did not see."""
        unseen = f"r.session = {session.id:d} AND r.epoch < {session.epoch:d}"
        if self._tx.delete_records(unseen):
            self._miscounted.add(session.id)
            self._tx.revisions.note_whole(session.id)
        if self._db.execute(f"DELETE FROM usage AS r WHERE {unseen}").rowcount:
            self._tx.revisions.note_whole(session.id)
            SPENDING.rebuild(self._db, session.id)
        session.unswept = False

    def recount(self, session: int) -> None:
        """Count a session anew, because rows were moved into it or out of it."""
        self._tally_new_sessions()
        self._miscounted.add(session)
        self._tx.revisions.note_whole(session)
        SPENDING.rebuild(self._db, session)

    def finish(self) -> None:
        self._tally_new_sessions()
        for tally in (ACTIVITY, TOOL_USES):
            tally.add_since(self._db, self._first_change)
            for session in self._miscounted:
                tally.rebuild(self._db, session)

    def _tally_new_sessions(self) -> None:
        if self._new_sessions:
            SPENDING.add(self._db, f"r.session IN {listed(self._new_sessions)}")
            self._new_sessions.clear()

    def _insert(self, statement: BulkInsert, session: StoredSession, rows: list[PackedRecord]) -> None:
        statement.run(self._db, rows, self._tx.change, session.id, session.epoch, self._first_block)
        self._tx.change += len(rows)

    def _stored_rows(self, session: StoredSession, keys: set[int]) -> dict[int, list[StoredRow]]:
        query = f"""SELECT id, epoch, replaces, {_RECORD_COLUMNS} FROM records
                    WHERE session = {session.id:d} AND key IN {listed(keys)} ORDER BY key, piece"""
        stored = defaultdict(list)
        for record_id, epoch, replaces, *columns in self._db.execute(query):
            row = RecordRow._make(columns)
            stored[row.key].append(StoredRow(record_id, epoch, replaces, row))
        return stored

    def _apply(self, session: StoredSession, plan: MergePlan) -> None:
        session.places = plan.places
        self._db.executemany(
            "UPDATE records SET epoch = ?, place = ?, line = ? WHERE id = ?",
            [(session.epoch, kept.row.place, kept.row.line, kept.id) for kept in (*plan.unchanged, *plan.retimed)],
        )
        # The batch's blocks hold the text of unchanged records again, and nothing will point to it.
        self._tx.mark_stale({self._first_block + kept.row.block for kept in plan.unchanged if kept.row.block})
        self._db.executemany(
            "UPDATE records SET flags = ?, exit_code = ?, facts = ? WHERE id = ?",
            [(kept.row.flags, kept.row.exit_code, kept.row.facts, kept.id) for kept in plan.annotated],
        )
        self._tx.reclassified_records += plan.reclassified
        if plan.retimed:
            self._retime(plan.retimed)
        if plan.replaced or plan.removed:
            self._tx.delete_records(f"r.id IN {listed(plan.replaced)}", announce=False)
            self._tx.delete_records(f"r.id IN {listed(plan.removed)}")
        if plan.retimed or plan.replaced or plan.removed:
            self._miscounted.add(session.id)
        self._insert(_INSERT_RECORDS, session, [(added.replaces, *added.row) for added in plan.added])

    def _note_revised(self, session: StoredSession, plan: MergePlan, stored: dict[int, list[StoredRow]]) -> None:
        changed = [added.row for added in plan.added] + [kept.row for kept in (*plan.retimed, *plan.annotated)]
        positions = {old.id: (old.row.place, old.row.line) for rows in stored.values() for old in rows}
        changed += [kept.row for kept in plan.unchanged if positions[kept.id] != (kept.row.place, kept.row.line)]
        has_moved = any(row.key in stored and _position(stored[row.key][0].row) != _position(row) for row in changed)
        if plan.removed or has_moved:
            self._tx.revisions.note_whole(session.id)
        else:
            self._tx.revisions.note(session.id, [row.key for row in changed])

    def _note_revised_usage(self, session: StoredSession, usage: list[UsageRow], where: str) -> None:
        rows = self._db.execute(f"SELECT {', '.join(UsageRow._fields)} FROM usage r WHERE {where}")
        stored = {row.key: row for row in map(UsageRow._make, rows)}
        changed = [row for row in usage if row != stored.get(row.key)]
        self._tx.revisions.note(session.id, [row.key for row in changed])
        retimed = [stored[row.key] for row in changed if row.key in stored and stored[row.key].time != row.time]
        self._tx.revisions.note_vacated(session.id, [row.time for row in retimed])

    def _retime(self, retimed: list[Kept]) -> None:
        """Give records new times. Their text moves to the batch's blocks, whose bounds hold those times."""
        old_blocks = self._db.execute(f"SELECT block FROM records WHERE id IN {listed(kept.id for kept in retimed)}")
        self._tx.mark_stale({block for (block,) in old_blocks})
        for record_id, row in retimed:
            block = self._first_block + row.block if row.block else 0
            self._db.execute(
                "UPDATE records SET block = ?, start = ?, time = ?, instant = ? WHERE id = ?",
                (block, row.start, row.time, row.instant, record_id),
            )

    def _merge_usage(self, session: StoredSession, usage: list[UsageRow]) -> set[int]:
        """Write requests. Within one reading, the row with the most output wins. Returns the keys that are new."""
        if not usage:
            return set()
        keys = {row.key for row in usage}
        these = f"r.session = {session.id:d} AND r.key IN {listed(keys)}"
        query = f"SELECT key, iif(epoch = {session.epoch:d}, tokens_out, 0) FROM usage r WHERE {these}"
        output_to_beat = dict(self._db.execute(query))
        winners = [row for row in usage if row.tokens_out >= output_to_beat.get(row.key, 0)]
        self._note_revised_usage(session, winners, these)
        SPENDING.add(self._db, these, sign=-1)
        _INSERT_USAGE.run(self._db, winners, session.id, session.epoch)
        SPENDING.add(self._db, these)
        self._db.execute("DELETE FROM spending WHERE session = ? AND requests = 0", (session.id,))
        return keys - output_to_beat.keys()


def _position(row: RecordRow) -> tuple[int, str]:
    """Return a record's place and logged time, by which a hub knows its message."""
    return row.place, "" if row.flags & Flag.TIME_GUESSED else row.time
