"""Writing the records and requests of deltas, and keeping the tallies right."""

from collections.abc import Iterable
from typing import NamedTuple

from backtrail_service.deltas import PushedRecord, SessionDelta, Slot
from backtrail_service.hub.sqlite import rows
from backtrail_service.hub.sqlite.schema import REQUEST_PIECE
from backtrail_service.records import Part
from backtrail_service.store.blocks import LANES, BlockPacker
from backtrail_service.store.schema import PARTS, Flag
from backtrail_service.store.selection import listed
from backtrail_service.store.tallies import ACTIVITY, SPENDING, TOOL_USES
from backtrail_service.store.write import erasing
from backtrail_service.store.write.batch import RecordRow, UsageRow
from backtrail_service.store.write.transaction import Transaction

_RECORD_COLUMNS = ", ".join(RecordRow._fields)
_RECORD_MARKS = ", ".join("?" * len(RecordRow._fields))
_INSERT_RECORD = (
    f"INSERT INTO records (id, session, replaces, epoch, {_RECORD_COLUMNS}) VALUES (?, ?, ?, 0, {_RECORD_MARKS})"
)
_UPDATE_RECORD = f"UPDATE records SET ({_RECORD_COLUMNS}) = ({_RECORD_MARKS}) WHERE id = ?"
_INSERT_USAGE = f"""INSERT OR REPLACE INTO usage (session, epoch, {", ".join(UsageRow._fields)})
                    VALUES (?, 0, {", ".join("?" * len(UsageRow._fields))})"""
_INSERT_STAMP = "INSERT OR REPLACE INTO hub_stamps VALUES (?, ?, ?, ?, ?, ?, ?)"
_DELETE_STAMP = "DELETE FROM hub_stamps WHERE session = ? AND key = ? AND piece = ?"


class _StoredRecord(NamedTuple):
    id: int
    replaces: int
    stamp: int
    change: int
    content: int
    inherited: bool
    row: RecordRow

    @property
    def first_text(self) -> int:
        """The change number under which text first stood in its slot, or 0."""
        return self.replaces or (self.id if self.row.part else 0)


class ContentWriter:
    """Writes the deltas of one transaction, whose texts share blocks. Call `finish` after the last."""

    def __init__(self, tx: Transaction) -> None:
        self.has_withdrawn_text = False
        """A record's text has changed though its log has not, so its machine now masks more of it."""
        self._tx = tx
        self._db = tx.db
        self._first_change = tx.change
        self._packer = BlockPacker()
        self._stale_blocks: set[int] = set()
        self._miscounted: set[int] = set()
        """Sessions whose tallies cannot be brought up to date by adding."""

    def write(self, session: int, delta: SessionDelta) -> None:
        pushed = {Slot(record.key, record.piece): record for record in delta.records}
        stored = self._stored_records(session, (*pushed, *delta.removed))
        removed = [stored.pop(slot) for slot in delta.removed if slot in stored]
        changed = {
            slot: record for slot, record in pushed.items() if slot not in stored or stored[slot].stamp != record.stamp
        }
        self._remove_records(session, removed)
        self._write_records(session, changed, stored)
        self._write_usage(session, delta)
        self._widen_bounds(session, delta)

        outdated = removed + [stored[slot] for slot in changed if slot in stored]
        gained = sum(not record.inherited for record in changed.values())
        lost = sum(not record.inherited for record in outdated)
        self._db.execute("UPDATE hub_sessions SET own_records = own_records + ? WHERE id = ?", (gained - lost, session))

    def finish(self) -> None:
        self._tx.add_blocks(self._packer.finish())
        self._tx.mark_stale(self._stale_blocks)
        for tally in (ACTIVITY, TOOL_USES):
            tally.add_since(self._db, self._first_change)
            for session in self._miscounted:
                tally.rebuild(self._db, session)

    def _stored_records(self, session: int, slots: Iterable[Slot]) -> dict[Slot, _StoredRecord]:
        found = self._db.execute(f"""
            SELECT id, replaces, stamp, change, content, inherited, {_RECORD_COLUMNS}
            FROM records JOIN hub_stamps USING (session, key, piece)
            WHERE session = {session:d} AND key IN {listed({slot.key for slot in slots})}
        """)
        stored = {}
        for row_id, replaces, stamp, change, content, inherited, *columns in found:
            row = RecordRow._make(columns)
            stored[Slot(row.key, row.piece)] = _StoredRecord(row_id, replaces, stamp, change, content, inherited, row)
        return stored

    def _remove_records(self, session: int, removed: list[_StoredRecord]) -> None:
        if removed:
            self._delete(session, removed, announce=True)
            self._db.executemany(_DELETE_STAMP, [(session, old.row.key, old.row.piece) for old in removed])
            erasing.forget_quotes(self._tx, [session])

    def _delete(self, session: int, records: list[_StoredRecord], announce: bool) -> None:
        self._tx.delete_records(f"r.id IN {listed(old.id for old in records)}", announce)
        self._stale_blocks.update(old.row.block for old in records)  # some may not be stored yet
        self._miscounted.add(session)

    def _write_records(
        self, session: int, changed: dict[Slot, PushedRecord], stored: dict[Slot, _StoredRecord]
    ) -> None:
        added = []
        replaced = []
        stamps = []
        for slot, record in changed.items():
            text = record.text.encode()
            content = rows.record_content(record, text)
            stamps.append((session, *slot, record.stamp, record.change, content, record.inherited))
            old = stored.get(slot)
            if old and old.change == record.change:
                self._update_in_place(session, old, record, is_same_content=content == old.content)
                continue
            if old and old.row.part and not record.part:
                # Watchers never hear of a record without text, so they must hear that the old one went.
                self._delete(session, [old], announce=True)
                old = None
            if old:
                replaced.append(old)
            self._tx.change += 1
            added.append((self._tx.change, session, old.first_text if old else 0, *self._packed(record, text)))
        if replaced:
            self._delete(session, replaced, announce=False)
        self._db.executemany(_INSERT_RECORD, added)
        self._db.executemany(_INSERT_STAMP, stamps)

    def _update_in_place(self, session: int, old: _StoredRecord, record: PushedRecord, is_same_content: bool) -> None:
        """Change a record under its change number, so that watchers hear nothing of it."""
        if is_same_content and record.time.instant == old.row.instant:
            row = rows.record_row(record, old.row.block, old.row.start, old.row.size)
        else:  # a block's bounds must hold the times of its records
            row = self._packed(record, record.text.encode())
            self._stale_blocks.add(old.row.block)
        self._db.execute(_UPDATE_RECORD, (*row, old.id))
        if row.digest != old.row.digest:
            self.has_withdrawn_text = True
        if _is_ranked_tool_text(row) and not _is_ranked_tool_text(old.row):
            self._tx.reclassified_records.append(old.id)
        if _tallied_facts(row) != _tallied_facts(old.row):
            self._miscounted.add(session)

    def _packed(self, record: PushedRecord, text: bytes) -> RecordRow:
        """Put a record's text into a block, and return its row."""
        if not text:
            return rows.record_row(record, block=0, start=0, size=0)
        block, start = self._packer.add(LANES[record.part or Part.MESSAGE], text, record.time.instant)
        return rows.record_row(record, self._tx.block + block, start, len(text))

    def _write_usage(self, session: int, delta: SessionDelta) -> None:
        keys = {usage.key for usage in delta.usage} | set(delta.removed_usage)
        if not keys:
            return
        these = f"r.session = {session:d} AND r.key IN {listed(keys)}"
        SPENDING.add(self._db, these, sign=-1)
        self._db.execute(f"DELETE FROM usage AS r WHERE {these}")
        self._db.executemany(_DELETE_STAMP, [(session, key, REQUEST_PIECE) for key in delta.removed_usage])
        self._db.executemany(_INSERT_USAGE, [(session, *rows.usage_row(usage)) for usage in delta.usage])
        stamps = [
            (session, usage.key, REQUEST_PIECE, usage.stamp, 0, rows.usage_content(usage), usage.inherited)
            for usage in delta.usage
        ]
        self._db.executemany(_INSERT_STAMP, stamps)
        SPENDING.add(self._db, these)
        self._db.execute("DELETE FROM spending WHERE session = ? AND requests = 0", (session,))
        if delta.removed_usage:  # subtracting leaves the bounds too wide
            SPENDING.rebuild(self._db, session)

    def _widen_bounds(self, session: int, delta: SessionDelta) -> None:
        instants = [record.time.instant for record in delta.records] + [usage.time.instant for usage in delta.usage]
        if instants:
            places = max((record.place for record in delta.records), default=0)
            self._db.execute(
                """UPDATE sessions SET oldest = coalesce(min(oldest, ?1), ?1), newest = coalesce(max(newest, ?2), ?2),
                                       places = max(places, ?3) WHERE id = ?4""",
                (min(instants), max(instants), places, session),
            )


def _is_ranked_tool_text(row: RecordRow) -> bool:
    if PARTS[row.part] is Part.TOOL_RESULT:
        return bool(row.flags & Flag.FAILED)
    return bool(row.flags & Flag.COMMAND or row.files)


def _tallied_facts(row: RecordRow) -> tuple[object, ...]:
    return row.time, row.instant, row.role, row.part, row.tool, row.flags & Flag.COUNTED
