"""Applying a batch: files, their sessions and their labels."""

import json
import os
from collections.abc import Callable
from operator import itemgetter
from typing import NamedTuple

from backtrail_service.store import erasing
from backtrail_service.store.batch import (
    CONTENT_COLUMNS,
    POSITION_COLUMNS,
    USAGE_COLUMNS,
    Batch,
    FileUpdate,
    SessionRow,
    SessionUpdate,
)
from backtrail_service.store.packing import identity_of
from backtrail_service.store.transaction import Transaction
from backtrail_service.store.upserts import StoredSession, Upserts

_SESSION_COLUMNS = ("source", "file", *SessionRow._fields)
_MARKS = ", ".join("?" * len(_SESSION_COLUMNS))
_DIGEST = (*POSITION_COLUMNS, *CONTENT_COLUMNS).index("digest")
_INSTANT = itemgetter((*POSITION_COLUMNS, *CONTENT_COLUMNS).index("instant"))
_USAGE_INSTANT = itemgetter(USAGE_COLUMNS.index("instant"))


class Destination(NamedTuple):
    source: int
    agent: str
    transient: bool
    keeps_deleted: bool
    is_gone: Callable[[str], bool]
    """Whether a path has ceased to be a log."""


def apply_batch(tx: Transaction, batch: Batch, destination: Destination) -> None:
    writer = _BatchWriter(tx, destination)
    tx.add_blocks(batch.blocks)
    for update in batch.files:
        writer.write_file(update)
    writer.upserts.finish()


class _BatchWriter:
    def __init__(self, tx: Transaction, destination: Destination) -> None:
        self._tx = tx
        self._db = tx.db
        self._to = destination
        self.upserts = Upserts(tx)

    def write_file(self, update: FileUpdate) -> None:
        inode, size, mtime_ns, _ = update.stamp
        stamps = "" if update.side_files is None else json.dumps([update.stamp, update.side_files])
        values = (
            str(inode),
            size,
            mtime_ns,
            update.is_index,
            update.is_generic,
            update.readers,
            stamps,
            update.checkpoint,
        )
        self._db.execute(
            """INSERT INTO files VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, 0)
               ON CONFLICT (source, path) DO UPDATE SET (inode, size, mtime_ns, is_index, is_generic, readers, stamps, checkpoint,
                                          invalid, problem, gone) = (?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, 0)""",
            (self._to.source, os.fsencode(update.path), *values, update.invalid, update.problem),
        )
        (file,) = self._db.execute(
            "SELECT id FROM files WHERE source = ? AND path = ?", (self._to.source, os.fsencode(update.path))
        ).fetchone()
        for session in update.sessions:
            self._write_session(file, str(inode), session)
        if update.slots is not None:
            present = set(update.slots)
            stored = self._db.execute("SELECT id, slot FROM sessions WHERE file = ? AND NOT archived", (file,))
            missing = [session for session, slot in stored.fetchall() if slot not in present]
            erasing.retire_sessions(self._tx, missing, archive=update.archives and self._to.keeps_deleted)
        if update.labels is not None:
            self._write_labels(file, update)

    def _write_session(self, file: int, inode: str, update: SessionUpdate) -> None:
        row = update.row
        session = self._find("file = ? AND slot = ?", file, row.slot) or self._moved_here(inode, update)
        if update.is_excluded or self._is_purged(row.identity):
            self.upserts.skip(update.records)
            erasing.delete_sessions(self._tx, [session.id] if session else [])
            self._db.execute("UPDATE files SET checkpoint = '' WHERE id = ?", (file,))
            return
        values = (self._to.source, file, *row)
        if session is None:
            cursor = self._db.execute(f"INSERT INTO sessions ({', '.join(_SESSION_COLUMNS)}) VALUES ({_MARKS})", values)
            session = StoredSession(cursor.lastrowid or 0)
            self.upserts.fill(session, update.records, update.usage)
        else:
            self._db.execute(
                f"UPDATE sessions SET ({', '.join(_SESSION_COLUMNS)}) = ({_MARKS}) WHERE id = ?", (*values, session.id)
            )
            if update.restarts:
                session = StoredSession(session.id, session.epoch + 1, places=0, unswept=True)
                erasing.unlink(self._tx, [session.id])
            self.upserts.merge(session, update.records, update.usage)
        if update.is_complete and session.unswept:
            self.upserts.sweep(session)
        instants = [*map(_INSTANT, update.records), *map(_USAGE_INSTANT, update.usage)]
        self._db.execute(
            """UPDATE sessions SET epoch = ?1, places = ?2, unswept = ?3, archived = 0,
                                   oldest = coalesce(min(oldest, ?4), oldest, ?4),
                                   newest = coalesce(max(newest, ?5), newest, ?5) WHERE id = ?6""",
            (
                session.epoch,
                session.places,
                session.unswept,
                min(instants, default=None),
                max(instants, default=None),
                session.id,
            ),
        )
        self._db.executemany("INSERT OR IGNORE INTO links VALUES (?, ?)", ((link, session.id) for link in update.links))
        self._tx.touched_sessions.add(session.id)

    def _find(self, where: str, *values: object) -> StoredSession | None:
        found = self._db.execute(f"SELECT id, epoch, places, unswept FROM sessions WHERE {where}", values).fetchone()
        return StoredSession(*found) if found else None

    def _moved_here(self, inode: str, update: SessionUpdate) -> StoredSession | None:
        """The stored session whose file was renamed, compressed or archived to become this one."""
        if not update.records or not update.restarts:
            return None
        candidates = self._db.execute(
            """SELECT s.id, f.id, f.path FROM sessions s JOIN files f ON f.id = s.file JOIN sources o ON o.id = s.source
               WHERE s.id IN (SELECT id FROM sessions WHERE identity = ?1 UNION ALL
                              SELECT s.id FROM files f JOIN sessions s ON s.file = f.id WHERE inode = ?2 AND slot = ?3)
                 AND (s.source = ?4 OR NOT (o.transient OR ?5))""",
            (update.row.identity, inode, update.row.slot, self._to.source, self._to.transient),
        )
        for session, file, path in candidates.fetchall():
            if self._to.is_gone(os.fsdecode(path)) and self._begins_alike(session, update):
                self._db.execute("UPDATE files SET checkpoint = '', stamps = '' WHERE id = ?", (file,))
                return self._find("id = ?", session)
        return None

    def _begins_alike(self, session: int, update: SessionUpdate) -> bool:
        """Inodes are reused and short ids collide, and a wrong match would overwrite an archive."""
        stored = self._db.execute("SELECT digest FROM records WHERE session = ? ORDER BY place, piece", (session,))
        digests = [digest for (digest,) in stored]
        shared = len(update.records) if not update.is_complete else len(digests)
        return bool(digests) and digests[:shared] == [row[_DIGEST] for row in update.records[: len(digests)]]

    def _is_purged(self, identity: int) -> bool:
        return bool(self._db.execute("SELECT 1 FROM tombstones WHERE identity = ?", (identity,)).fetchone())

    def _write_labels(self, file: int, update: FileUpdate) -> None:
        purged = {identity for (identity,) in self._db.execute("SELECT identity FROM tombstones")}
        labels = [label for label in update.labels or () if identity_of(self._to.agent, label.session) not in purged]
        where = "source = ? AND file = ?", (self._to.source, file)
        query = f"SELECT session, title, alias, cwd FROM labels WHERE {where[0]} ORDER BY rowid"
        if labels != self._db.execute(query, where[1]).fetchall():
            self._db.execute(f"DELETE FROM labels WHERE {where[0]}", where[1])
            self._db.executemany(f"INSERT INTO labels VALUES ({file:d}, {self._to.source:d}, ?, ?, ?, ?)", labels)
