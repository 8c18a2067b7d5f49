"""Keeping purged and excluded sessions out of the store when their logs are read again.

A barred session is known by marks, which are hashes and hold no text. It has several, because its identity can
change as its log grows, and because an index beside the logs calls it by name.
"""

import json
import os
from collections.abc import Collection, Iterable
from dataclasses import replace

from backtrail_service.records import Label
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.homes import Move
from backtrail_service.store import homes
from backtrail_service.store.blocks import BlockPacker, decompress
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import listed
from backtrail_service.store.write.batch import Batch, RecordRow, SessionUpdate
from backtrail_service.store.write.packing import identity_of


def marks_of(db: Connection, sessions: Collection[int]) -> list[tuple[int, int]]:
    """Return the source and each mark of these stored sessions."""
    rows = db.execute(f"""
        SELECT s.source, s.identity, s.name, s.native_id, f.path, coalesce(s.former_slot, s.slot),
               (SELECT digest FROM records WHERE session = s.id ORDER BY place, piece LIMIT 1)
        FROM sessions s JOIN files f ON f.id = s.file WHERE s.id IN {listed(sessions)}
    """)
    marks = []
    for source, identity, name, native_id, path, slot, first_digest in rows:
        own = [identity, _name_mark(source, name), _name_mark(source, native_id)]
        if first_digest is not None:
            own.append(_beginning_mark(os.fsdecode(path), slot, first_digest))
        marks += [(source, mark) for mark in own]
    return marks


def delete_labels(db: Connection, sessions: Collection[int]) -> None:
    for column in ("name", "native_id"):
        db.execute(f"""DELETE FROM labels WHERE (source, session) IN
                       (SELECT source, {column} FROM sessions WHERE id IN {listed(sessions)})""")
    # One index can label the sessions of several sources.
    db.execute(f"""DELETE FROM labels WHERE session IN (SELECT native_id FROM sessions s WHERE id IN {listed(sessions)}
                   AND EXISTS (SELECT 1 FROM links WHERE session = s.id))""")


class Gate:
    """Decides what of one source may be stored."""

    def __init__(self, db: Connection, source: int, agent: str) -> None:
        self._db = db
        self._source = source
        self._agent = agent
        (stored,) = db.execute("SELECT exclusions FROM sources WHERE id = ?", (source,)).fetchone() or ("",)
        self._exclusions = Exclusions(*map(tuple, json.loads(stored))) if stored else Exclusions()
        any_marks = "SELECT EXISTS (SELECT 1 FROM tombstones) OR EXISTS (SELECT 1 FROM excluded)"
        self._has_marks = bool(db.execute(any_marks).fetchone()[0])
        self._moves = homes.moves(db) if self._has_marks else []

    def screened(self, batch: Batch) -> Batch:
        """Return the batch with its barred sessions flagged as excluded, and without a byte of their text."""
        has_barred_text = False
        files = []
        for file in batch.files:
            sessions = []
            for update in file.sessions:
                if self._bars(file.path, update):
                    has_barred_text |= bool(update.records)
                    update = replace(update, records=[], usage=[], is_excluded=True)
                sessions.append(update)
            files.append(replace(file, sessions=sessions))
        screened = replace(batch, files=files)
        return _repacked(screened) if has_barred_text else screened

    def allowed_labels(self, labels: Iterable[Label]) -> list[Label]:
        """Return the labels that may be stored. A title often quotes the session's first prompt."""
        allowed = []
        for label in labels:
            if self._exclusions.hides_session("", label.cwd):
                allowed.append(Label(label.session, cwd=label.cwd))  # the reason to keep its log out
            elif not self._is_marked([identity_of(self._agent, label.session), self._name_mark(label.session)]):
                allowed.append(label)
        return allowed

    def _bars(self, path: str, update: SessionUpdate) -> bool:
        row = update.row
        if update.is_excluded or self._is_labelled_with_excluded_folder(update):
            marks = (row.identity, self._name_mark(row.name), self._name_mark(row.native_id))
            self._db.executemany("INSERT OR IGNORE INTO excluded VALUES (?, ?)", [(self._source, m) for m in marks])
            self._has_marks = True
            return True
        if not self._has_marks:
            return False
        if self._is_marked([row.identity]):
            return True
        if not update.restarts or not update.records:
            return False
        beginnings = beginning_marks(path, row.slot, RecordRow._make(update.records[0]).digest, self._moves)
        # The rest of the log may come in later batches, which are known by the identity alone.
        self._db.execute(
            f"INSERT OR IGNORE INTO tombstones SELECT ? FROM tombstones WHERE identity IN {listed(beginnings)}",
            (row.identity,),
        )
        self._db.execute(
            f"""INSERT OR IGNORE INTO excluded
                SELECT source, ? FROM excluded WHERE source = ? AND mark IN {listed(beginnings)}""",
            (row.identity, self._source),
        )
        return self._is_marked(beginnings)

    def _is_labelled_with_excluded_folder(self, update: SessionUpdate) -> bool:
        row = update.row
        if row.cwd or not self._exclusions.projects:
            return False
        query = "SELECT cwd FROM labels WHERE source = ? AND session IN (?, ?)"
        folders = self._db.execute(query, (self._source, row.name, row.native_id))
        return any(self._exclusions.hides_session("", cwd) for (cwd,) in folders)

    def _is_marked(self, marks: list[int]) -> bool:
        query = f"""SELECT 1 FROM tombstones WHERE identity IN {listed(marks)}
                    UNION ALL SELECT 1 FROM excluded WHERE source = ? AND mark IN {listed(marks)}"""
        return self._has_marks and bool(self._db.execute(query, (self._source,)).fetchone())

    def _name_mark(self, name: str) -> int:
        return _name_mark(self._source, name)


def _name_mark(source: int, name: str) -> int:
    return identity_of("\0name", str(source), name)


def is_purged(db: Connection, marks: Iterable[int]) -> bool:
    return bool(db.execute(f"SELECT 1 FROM tombstones WHERE identity IN {listed(marks)}").fetchone())


def remnant_marks(db: Connection, remnants: Collection[int]) -> list[int]:
    """Return the marks that keep a restore from bringing back remnants that were purged alone."""
    query = f"""SELECT name, (SELECT digest FROM records WHERE session = s.id ORDER BY place, piece LIMIT 1)
                FROM sessions s WHERE id IN {listed(remnants)}"""
    return [remnant_mark(name, first_digest) for name, first_digest in db.execute(query)]


def remnant_mark(name: str, first_digest: int) -> int:
    return identity_of("\0remnant", name, str(first_digest))


def beginning_marks(path: str, slot: str, first_digest: int, moves: Iterable[Move]) -> list[int]:
    """Return the marks of a log that begins so, at this path and at those that it had in former homes."""
    paths = {path, *(move.undo(path) for move in moves)}
    return [_beginning_mark(each, slot, first_digest) for each in paths]


def _beginning_mark(path: str, slot: str, first_digest: int) -> int:
    return identity_of("\0beginning", path, slot, str(first_digest))


def _repacked(batch: Batch) -> Batch:
    """Return the batch with new blocks, which hold only the text that its records point to."""
    texts = {block.info.id: decompress(block.data) for block in batch.blocks}
    lanes = {block.info.id: block.info.lane for block in batch.blocks}
    packer = BlockPacker()

    def moved(record: RecordRow) -> RecordRow:
        if not record.block:
            return record
        text = texts[record.block][record.start : record.start + record.size]
        block, start = packer.add(lanes[record.block], text, record.instant)
        return record._replace(block=block, start=start)

    for file in batch.files:
        file.sessions = [
            replace(update, records=[moved(RecordRow._make(record)) for record in update.records])
            for update in file.sessions
        ]
    return replace(batch, blocks=packer.finish())
