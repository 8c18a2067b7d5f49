"""Copying a session from another store into this one, as an archived session."""

from collections.abc import Collection
from typing import NamedTuple

from backtrail_service.records import Project
from backtrail_service.store.blocks import LANES, BlockCache, BlockPacker
from backtrail_service.store.read.sessions import PROJECT_COLUMNS, labelled
from backtrail_service.store.schema import PARTS, Connection
from backtrail_service.store.tallies import ACTIVITY, SPENDING, TOOL_USES
from backtrail_service.store.write import erasing
from backtrail_service.store.write.batch import RecordRow, SessionRow, UsageRow
from backtrail_service.store.write.packing import storable
from backtrail_service.store.write.transaction import Transaction

_LABELLED = ("title", "cwd")
_COPIED = [
    *(name for name in SessionRow._fields if name not in ("slot", "invalid")),
    *("places", "oldest", "newest", "project_cwd"),
]
_RECORD_COLUMNS = ", ".join(RecordRow._fields)
_USAGE_COLUMNS = ", ".join(UsageRow._fields)
_STATE_COLUMNS = "state, detail, since, last_key, logged_state, logged_detail, question_call, has_marked_end"
_TEXT_HELD_BYTES = 8 << 20


class Target(NamedTuple):
    """Where a copied session goes."""

    source: int
    file: int
    slot: str
    former_slot: str | None
    project: Project


class SessionCopier:
    """Copies sessions within one transaction. Call `finish` after the last."""

    def __init__(self, tx: Transaction, other: Connection) -> None:
        self._tx = tx
        self._db = tx.db
        self._other = other
        self._texts = BlockCache(other)
        self._packer = BlockPacker()
        self._packed_bytes = 0

    def copy(
        self,
        original: int,
        target: Target,
        keys: Collection[int] | None = None,
        requests: Collection[int] | None = None,
    ) -> None:
        """Copy a session, or only the messages and the requests that have these keys."""
        session = self._copy_row(original, target)
        self._copy_records(original, session, keys)
        self.copy_usage(original, session, requests)
        links = self._other.execute("SELECT token, ? FROM links WHERE session = ?", (session, original))
        self._db.executemany("INSERT INTO links VALUES (?, ?)", links)
        if target.former_slot is None:
            self._copy_states(original, session)
        for tally in (ACTIVITY, TOOL_USES):
            tally.rebuild(self._db, session)
        erasing.retire_sessions(self._tx, [session], archive=True)

    def copy_usage(self, original: int, session: int, keys: Collection[int] | None) -> None:
        """Add requests to a session. One that it has already stays as it is."""
        (epoch,) = self._db.execute("SELECT epoch FROM sessions WHERE id = ?", (session,)).fetchone()
        usage = map(
            UsageRow._make, self._other.execute(f"SELECT {_USAGE_COLUMNS} FROM usage WHERE session = ?", (original,))
        )
        self._db.executemany(
            f"INSERT OR IGNORE INTO usage (session, epoch, {_USAGE_COLUMNS}) VALUES (?, ?, {_marks(UsageRow._fields)})",
            ((session, epoch, *row) for row in usage if keys is None or row.key in keys),
        )
        self._db.execute(
            """UPDATE sessions SET (oldest, newest) = (
                   SELECT coalesce(min(oldest, min(instant)), oldest), coalesce(max(newest, max(instant)), newest)
                   FROM usage WHERE session = ?1) WHERE id = ?1""",
            (session,),
        )
        SPENDING.rebuild(self._db, session)
        self._tx.touched_sessions.add(session)
        self._tx.revisions.note_whole(session)

    def finish(self) -> None:
        self._tx.add_blocks(self._packer.finish())
        self._packer = BlockPacker()
        self._packed_bytes = 0

    def _copy_row(self, original: int, target: Target) -> int:
        # The index that labels a session does not come along, so its words become the session's own.
        selected = [labelled(name) if name in _LABELLED else f"s.{name}" for name in _COPIED]
        query = f"SELECT {labelled('alias')}, {', '.join(selected)} FROM sessions s WHERE id = ?"
        alias, *values = self._other.execute(query, (original,)).fetchone()
        row = dict(zip(_COPIED, values, strict=True))
        row |= zip(PROJECT_COLUMNS, (storable(text, None) for text in target.project), strict=True)
        row |= {"source": target.source, "file": target.file, "slot": target.slot, "former_slot": target.former_slot}
        row["invalid"] = 0
        if target.project.id:
            row["project_cwd"] = row["cwd"]
        session = self._db.execute(
            f"INSERT INTO sessions ({', '.join(row)}) VALUES ({_marks(row)})", (*row.values(),)
        ).lastrowid
        assert session is not None
        if alias:
            self._db.execute(
                "INSERT INTO labels (source, file, session, title, alias, cwd) VALUES (?, ?, ?, '', ?, '')",
                (target.source, target.file, row["name"], alias),
            )
        return session

    def _copy_records(self, original: int, session: int, keys: Collection[int] | None) -> None:
        insert = f"""INSERT INTO records (id, session, epoch, replaces, {_RECORD_COLUMNS})
                     VALUES (?, ?, 0, 0, {_marks(RecordRow._fields)})"""
        in_order = "SELECT id FROM records WHERE session = ? ORDER BY place, piece"
        for (record_id,) in self._other.execute(in_order, (original,)):
            found = self._other.execute(f"SELECT {_RECORD_COLUMNS} FROM records WHERE id = ?", (record_id,))
            record = RecordRow._make(found.fetchone())
            if keys is None or record.key in keys:
                self._tx.change += 1
                self._db.execute(insert, (self._tx.change, session, *self._with_text_here(record)))

    def _with_text_here(self, record: RecordRow) -> RecordRow:
        part = PARTS[record.part]
        if not record.block or part is None:
            return record
        if self._packed_bytes > _TEXT_HELD_BYTES:
            self.finish()
        text = self._texts.text(record.block, record.start, record.size)
        block, start = self._packer.add(LANES[part], text, record.instant)
        self._packed_bytes += len(text)
        return record._replace(block=self._tx.block + block, start=start)

    def _copy_states(self, original: int, session: int) -> None:
        last_change = 0
        query = "SELECT key, time, instant, state, detail FROM transitions WHERE session = ? ORDER BY id"
        for transition in self._other.execute(query, (original,)):
            self._tx.change += 1
            last_change = self._tx.change
            self._db.execute(
                "INSERT INTO transitions (id, session, key, time, instant, state, detail) VALUES (?, ?, ?, ?, ?, ?, ?)",
                (last_change, session, *transition),
            )
        for state in self._other.execute(f"SELECT {_STATE_COLUMNS} FROM states WHERE session = ?", (original,)):
            self._db.execute(
                f"""INSERT INTO states (session, change, is_reported, {_STATE_COLUMNS})
                    VALUES (?, ?, 0, {_marks(state)})""",
                (session, last_change, *state),
            )


def _marks(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))
