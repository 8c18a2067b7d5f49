"""Applying a batch: files, their sessions and their labels."""

import json
import os
from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple

from backtrail_service.records import Label
from backtrail_service.store.schema import RESTORED_SLOT
from backtrail_service.store.write import barring, erasing, states
from backtrail_service.store.write.batch import (
    Batch,
    FileUpdate,
    RecordRow,
    SessionRow,
    SessionUpdate,
    Upkeep,
    UsageRow,
)
from backtrail_service.store.write.losses import FileState, Suspicion, suspicion_of
from backtrail_service.store.write.projects import store_project
from backtrail_service.store.write.remnants import Remnants
from backtrail_service.store.write.transaction import Transaction
from backtrail_service.store.write.upserts import StoredSession, Upserts

_SESSION_COLUMNS = ", ".join(("source", "file", *SessionRow._fields))
_SESSION_VALUES = ", ".join("?" * (2 + len(SessionRow._fields)))
_digest_of = itemgetter(RecordRow._fields.index("digest"))
_instant_of_record = itemgetter(RecordRow._fields.index("instant"))
_instant_of_usage = itemgetter(UsageRow._fields.index("instant"))
_LARGEST_INTEGER = 2**63 - 1  # as nanoseconds, the year 2262


class Destination(NamedTuple):
    """The source that a batch was read from."""

    source: int
    agent: str
    transient: bool
    keeps_deleted: bool
    is_gone: Callable[[str], bool]
    """Whether a path has ceased to be a log."""


class _File(NamedTuple):
    id: int
    inode: str
    suspicion: Suspicion
    is_database: bool


def apply_batch(tx: Transaction, batch: Batch, destination: Destination) -> None:
    gate = barring.Gate(tx.db, destination.source, destination.agent)
    batch = gate.screened(batch)
    writer = _BatchWriter(tx, destination, gate)
    tx.add_blocks(batch.blocks)
    for update in batch.files:
        writer.write_file(update)
    writer.finish()


class _BatchWriter:
    def __init__(self, tx: Transaction, destination: Destination, gate: barring.Gate) -> None:
        self._tx = tx
        self._db = tx.db
        self._to = destination
        self._gate = gate
        self._upserts = Upserts(tx)
        self._remnants = Remnants(tx, self._upserts)

    def finish(self) -> None:
        self._upserts.finish()

    def write_file(self, update: FileUpdate) -> None:
        file = self._write_file_row(update)
        for session in update.sessions:
            self._write_session(file, session)
        if update.slots is not None:
            self._retire_missing_sessions(file, update, set(update.slots))
        if update.labels is not None:
            self._write_labels(file, self._gate.allowed_labels(update.labels))

    def _write_file_row(self, update: FileUpdate) -> _File:
        inode, size, mtime_ns, _ = update.stamp
        mtime_ns = max(-_LARGEST_INTEGER, min(mtime_ns, _LARGEST_INTEGER))
        state = FileState(inode, size, mtime_ns, update.revision, update.readers)
        path = os.fsencode(update.path)
        stored = self._db.execute(
            """SELECT id, suspicion, inode, size, mtime_ns, revision, readers FROM files
               WHERE source = ? AND path = ?""",
            (self._to.source, path),
        ).fetchone()
        file_id = None
        suspicion = Suspicion.NONE
        if stored:
            file_id, lingering, old_inode, *old_facts = stored
            if self._to.keeps_deleted:
                before = FileState(int(old_inode), *old_facts)
                suspicion = max(Suspicion(lingering), suspicion_of(before, state, update))
        columns = {
            **state._asdict(),
            "id": file_id,
            "source": self._to.source,
            "path": path,
            "inode": str(inode),  # may not fit a signed integer
            "is_index": update.is_index,
            "is_generic": update.is_generic,
            "reader_mark": update.reader_mark,
            "stamps": "" if update.side_files is None else json.dumps([update.stamp, update.side_files]),
            "checkpoint": update.checkpoint,
            "invalid": update.invalid,
            "problem": update.problem,
            "gone": False,
            # The next batch, or the next try after a failure, will find the file's old facts overwritten.
            "suspicion": suspicion if update.slots is None else Suspicion.NONE,
        }
        cursor = self._db.execute(
            f"INSERT OR REPLACE INTO files ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})",
            tuple(columns.values()),
        )
        assert cursor.lastrowid is not None
        return _File(cursor.lastrowid, str(inode), suspicion, is_database=update.upkeep is Upkeep.DATABASE)

    def _retire_missing_sessions(self, file: _File, update: FileUpdate, present: set[str]) -> None:
        stored = self._db.execute("SELECT id, slot FROM sessions WHERE file = ? AND NOT archived", (file.id,))
        missing = [session for session, slot in stored.fetchall() if slot not in present]
        # Else the file is the same, and another reader divides it into other sessions.
        were_deleted = update.upkeep is Upkeep.DATABASE or file.suspicion is not Suspicion.NONE
        erasing.retire_sessions(self._tx, missing, archive=were_deleted and self._to.keeps_deleted)

    def _write_session(self, file: _File, update: SessionUpdate) -> None:
        session = self._find("file = ? AND slot = ?", file.id, update.row.slot) or self._moved_here(file, update)
        if update.is_excluded:
            self._keep_out(file, session)
        elif session is None:
            self._add_session(file, update)
        else:
            self._update_session(file, session, update)

    def _keep_out(self, file: _File, session: StoredSession | None) -> None:
        self._forget_checkpoint(file)  # it holds the session's title and first prompt
        if session:
            erasing.exclude_sessions(self._tx, [session.id])
            self._tx.erases_text = True

    def _add_session(self, file: _File, update: SessionUpdate) -> None:
        cursor = self._db.execute(
            f"INSERT INTO sessions ({_SESSION_COLUMNS}) VALUES ({_SESSION_VALUES})",
            (self._to.source, file.id, *update.row),
        )
        assert cursor.lastrowid is not None
        session = StoredSession(cursor.lastrowid)
        self._upserts.fill(session, update.records, update.usage)
        states.begin(self._tx, session.id, update)
        self._save_progress(session, update)
        self._link(session, update)
        self._tx.touched_sessions.add(session.id)

    def _update_session(self, file: _File, session: StoredSession, update: SessionUpdate) -> None:
        if update.restarts:
            if self._to.keeps_deleted and self._remnants.keep_before_restart(session, update, file.suspicion):
                self._forget_checkpoint(file)  # what is written next begins the log again
                return
            session = StoredSession(session.id, session.epoch + 1, places=0, unswept=True)
            erasing.unlink(self._tx, [session.id])
        kinship_facts = self._kinship_facts(session)
        self._db.execute(
            f"UPDATE sessions SET ({_SESSION_COLUMNS}, former_slot) = ({_SESSION_VALUES}, NULL) WHERE id = ?",
            (self._to.source, file.id, *update.row, session.id),
        )
        self._upserts.settle(session, update.late_outcomes)
        records = list(map(RecordRow._make, update.records))
        new_keys = self._upserts.merge(session, records, list(map(UsageRow._make, update.usage)))
        self._remnants.release(file.id, update)
        was_read_again = session.unswept
        states.advance(self._tx, session.id, update, new_keys, is_reread=was_read_again)
        if update.is_complete and session.unswept:
            if not update.restarts:
                self._remnants.keep_before_sweep(session, update, file.suspicion)
            self._upserts.sweep(session)
            erasing.forget_quotes(self._tx, [session.id])
        self._save_progress(session, update)
        has_new_links = self._link(session, update)
        has_other_kinship = kinship_facts != self._kinship_facts(session)
        if has_other_kinship or session.unswept:  # a hub's keys go by the identity and the order
            self._tx.revisions.note_whole(session.id)
        if was_read_again or has_new_links or has_other_kinship:
            self._tx.touched_sessions.add(session.id)
        else:
            keys = new_keys | {record.key for record in records}
            self._tx.note_growth(session.id, keys, min((record.instant for record in records), default=None))

    def _kinship_facts(self, session: StoredSession) -> object:
        """Return what decides a session's rank among its relatives, apart from its messages."""
        query = "SELECT identity, parent_identity, relation, started_instant, archived FROM sessions WHERE id = ?"
        return self._db.execute(query, (session.id,)).fetchone()

    def _save_progress(self, session: StoredSession, update: SessionUpdate) -> None:
        instants = [*map(_instant_of_record, update.records), *map(_instant_of_usage, update.usage)]
        self._tx.note_activity(session.id, max(instants, default=None))
        self._tx.revisions.note(session.id)
        self._db.execute(
            """UPDATE sessions SET epoch = :epoch, places = :places, unswept = :unswept, archived = 0,
                                   oldest = coalesce(min(oldest, :oldest), oldest, :oldest),
                                   newest = coalesce(max(newest, :newest), newest, :newest) WHERE id = :id""",
            {**vars(session), "oldest": min(instants, default=None), "newest": max(instants, default=None)},
        )
        if update.project:
            store_project(self._db, session.id, update.row.cwd, update.project)

    def _link(self, session: StoredSession, update: SessionUpdate) -> bool:
        """Store the session's links. Returns whether any is new."""
        links = [(link, session.id) for link in update.links]
        return self._db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?)", links).rowcount > 0

    def _forget_checkpoint(self, file: _File) -> None:
        if not file.is_database:  # whose checkpoint holds nothing of any session
            self._db.execute("UPDATE files SET checkpoint = '' WHERE id = ?", (file.id,))

    def _find(self, where: str, *values: object) -> StoredSession | None:
        query = f"SELECT id, epoch, places, unswept, archived, invalid FROM sessions WHERE {where}"
        found = self._db.execute(query, values).fetchone()
        return StoredSession(*found) if found else None

    def _moved_here(self, file: _File, update: SessionUpdate) -> StoredSession | None:
        """Find the stored session whose file was renamed, compressed or rotated to become this one."""
        if not update.records or not update.restarts:
            return None
        candidates = self._db.execute(
            """SELECT s.id, f.id, f.path, s.archived AND NOT f.gone
               FROM sessions s JOIN files f ON f.id = s.file JOIN sources o ON o.id = s.source
               WHERE s.id IN (
                   SELECT id FROM sessions WHERE identity = :identity
                   UNION ALL
                   SELECT s.id FROM files f JOIN sessions s ON s.file = f.id WHERE inode = :inode AND slot = :slot
                   UNION ALL
                   SELECT s.id FROM sessions s INDEXED BY sessions_archived JOIN files f ON f.id = s.file
                   WHERE :lacks_ids AND archived AND s.source = :source AND started_instant = :started AND NOT gone
               ) AND (s.source = :source OR NOT (o.transient OR :transient))
               ORDER BY s.source != :source""",
            {
                "identity": update.row.identity,
                "inode": file.inode,
                "slot": update.row.slot,
                "lacks_ids": not update.links,
                "started": update.row.started_instant,
                "source": self._to.source,
                "transient": self._to.transient,
            },
        )
        for session, old_file, path, has_left_its_file in candidates.fetchall():
            if (has_left_its_file or self._to.is_gone(os.fsdecode(path))) and self._begins_alike(session, update):
                self._db.execute("UPDATE files SET checkpoint = '', stamps = '' WHERE id = ?", (old_file,))
                return self._find("id = ?", session)
        return None

    def _begins_alike(self, session: int, update: SessionUpdate) -> bool:
        """Whether the log begins with all of a stored session.

        Inodes are reused and short ids collide, and a wrong match would overwrite an archive.
        """
        rows = self._db.execute("SELECT digest FROM records WHERE session = ? ORDER BY place, piece", (session,))
        stored = [digest for (digest,) in rows]
        read = list(map(_digest_of, update.records[: len(stored)]))
        # A backup may have more than the log, which only the log's end would show.
        (slot,) = self._db.execute("SELECT slot FROM sessions WHERE id = ?", (session,)).fetchone()
        expected = stored if update.is_complete or RESTORED_SLOT in slot else stored[: len(read)]
        return bool(stored) and read == expected

    def _write_labels(self, file: _File, labels: list[Label]) -> None:
        owner = (self._to.source, file.id)
        query = "SELECT session, title, alias, cwd FROM labels WHERE source = ? AND file = ? ORDER BY rowid"
        stored = self._db.execute(query, owner).fetchall()
        if labels != stored:
            # If only their order has changed, another of a session's labels may now be its first.
            changed = set(labels) ^ set(stored) or labels
            self._tx.revisions.note_named(self._to.source, {session for session, *_ in changed})
            self._db.execute("DELETE FROM labels WHERE source = ? AND file = ?", owner)
            self._db.executemany(
                "INSERT INTO labels (source, file, session, title, alias, cwd) VALUES (?, ?, ?, ?, ?, ?)",
                [(*owner, *label) for label in labels],
            )
