"""The index behind ranked search: which conversation records hold each stemmed term.

It lives in a file of its own and is disposable. FTS5 keeps neither text nor positions, which makes it
small but unable to delete: a record that is gone is ruled out in memory until the next rebuild.
"""

import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail_service.matching.terms import FTS_TOKENIZER, any_of
from backtrail_service.records import Part
from backtrail_service.store.blocks import BlockCache
from backtrail_service.store.health import is_damage
from backtrail_service.store.read.feed import Span
from backtrail_service.store.schema import PART_CODES, Connection
from backtrail_service.store.selection import Selection, listed

RANKED_PARTS = (Part.MESSAGE, Part.SUMMARY)

_DOCUMENT = np.dtype([("record", "<i8"), ("session", "<i4"), ("length", "<f4")])
_IS_RANKED = f"r.part IN {listed(PART_CODES[part] for part in RANKED_PARTS)}"
_SCHEMA = f"""
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 1000000;
CREATE TABLE IF NOT EXISTS state (edition TEXT NOT NULL, through INTEGER NOT NULL, documents INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS documents (data BLOB NOT NULL);
CREATE VIRTUAL TABLE IF NOT EXISTS words
    USING fts5(text, content = '', detail = none, columnsize = 0, tokenize = '{FTS_TOKENIZER}');
INSERT INTO state SELECT '', 0, 0 WHERE NOT EXISTS (SELECT 1 FROM state);
"""

Numbers = NDArray[np.int64]


class Said(NamedTuple):
    record: int
    session: int
    time: str
    text: bytes


class Bookmark(NamedTuple):
    """How far the index has come."""

    generation: int
    through: int


class Postings(NamedTuple):
    documents: NDArray[Any]
    """Each one's record, session and length. Session 0 marks a record that is gone."""
    by_term: list[Numbers]


class RankedIndex:
    """Safe to use from any thread."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "ranked.db"
        self._lock = threading.RLock()
        self._db: Connection | None = None
        self._generation = 0
        self._documents = np.zeros(0, _DOCUMENT)
        self._loaded_rows = self._checked_through = 0

    def close(self) -> None:
        with self._lock:
            if self._db is not None:
                self._db.close()
            self._db, self._documents = None, np.zeros(0, _DOCUMENT)
            self._loaded_rows = self._checked_through = 0

    def tidy(self) -> None:
        with self._lock:
            if self._db is not None:
                self._db.executescript("PRAGMA wal_checkpoint(TRUNCATE); PRAGMA shrink_memory")

    def discard(self) -> None:
        with self._lock:
            self.close()
            self._generation += 1
            for suffix in ("-wal", "-shm", ""):
                Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def bookmark(self, edition: str, change: int) -> Bookmark:
        """`edition` names all that the terms depend on. An index of another is discarded."""
        with self._lock:
            stored, through = self._open().execute("SELECT edition, through FROM state").fetchone()
            if stored != edition or through > change:
                self.discard()
                with self._open() as db:
                    db.execute("UPDATE state SET edition = ?", (edition,))
                through = 0
            return Bookmark(self._generation, through)

    def add(self, bookmark: Bookmark, through: int, said: Sequence[Said], texts: Sequence[str]) -> None:
        """Does nothing if the index has moved from the bookmark."""
        with self._lock, self._open() as db:
            reached, count = db.execute("SELECT through, documents FROM state").fetchone()
            if bookmark != (self._generation, reached):
                return
            if said:
                db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", enumerate(texts, count))
                documents = np.array([(each.record, each.session, len(each.text)) for each in said], _DOCUMENT)
                db.execute("INSERT INTO documents VALUES (?)", (documents.tobytes(),))
            db.execute("UPDATE state SET through = ?, documents = ?", (through, count + len(said)))

    def postings(self, store: Connection, terms: Sequence[str]) -> Postings:
        """Call it first in a snapshot of the store, so that the snapshot is no older than the index."""
        with self._lock:
            self._load(store)
            query = "SELECT group_concat(rowid) FROM words WHERE words MATCH ?"
            return Postings(self._documents, [_numbers(self._open(), query, (any_of([term]),)) for term in terms])

    def has_remains(self, store: Connection) -> bool:
        """Whether it holds the terms of records that are gone."""
        with self._lock:
            through, count = self._open().execute("SELECT through, documents FROM state").fetchone()
        query = f"SELECT count(*) FROM records r WHERE r.id <= ? AND {_IS_RANKED}"
        return bool(store.execute(query, (through,)).fetchone()[0] < count)

    def _open(self) -> Connection:
        if self._db is None:
            self._db = sqlite3.connect(self.path, check_same_thread=False)
            try:
                self._db.executescript(_SCHEMA)
            except sqlite3.DatabaseError as error:
                self.discard()
                if not is_damage(error):
                    raise
                return self._open()
        return self._db

    def _load(self, store: Connection) -> None:
        rows = self._open().execute("SELECT data FROM documents WHERE rowid > ?", (self._loaded_rows,)).fetchall()
        if rows:
            added = np.frombuffer(b"".join(data for (data,) in rows), _DOCUMENT)
            self._documents, self._loaded_rows = np.concatenate([self._documents, added]), self._loaded_rows + len(rows)
        change, horizon = store.execute("SELECT change, horizon FROM counters").fetchone()
        sessions, checked = self._documents["session"], self._checked_through
        if checked <= horizon:
            suspect, left = sessions > 0, _numbers(store, "SELECT group_concat(id) FROM records")
        else:
            query = """SELECT session FROM records WHERE id > ?1 AND replaces
                       UNION SELECT session FROM removals WHERE id > ?1"""
            shrunk = [session for (session,) in store.execute(query, (checked,))]
            suspect = np.isin(sessions, shrunk)
            left = _numbers(store, f"SELECT group_concat(id) FROM records WHERE session IN {listed(shrunk)}")
        sessions[suspect] *= np.isin(self._documents["record"][suspect], left)
        # What is indexed later was read at or after this point, but may be gone before it is loaded.
        self._checked_through = min(change, self._open().execute("SELECT through FROM state").fetchone()[0])


def conversation(db: Connection, span: Span) -> list[Said]:
    texts = BlockCache(db)
    query = f"""SELECT r.id, r.session, iif(r.instant, r.time, ''), r.block, r.start, r.size FROM records r
                WHERE {span.test} AND {_IS_RANKED} ORDER BY r.id"""
    return [Said(record, session, time, texts.text(*where)) for record, session, time, *where in db.execute(query)]


def selected(db: Connection, selection: Selection, documents: NDArray[Any]) -> NDArray[np.bool_]:
    sessions = f"FROM sessions s WHERE {selection.of_sessions_in_time}"
    chosen = np.isin(documents["session"], _numbers(db, f"SELECT group_concat(s.id) {sessions}", selection.parameters))
    if selection.filters_records:
        query = f"""SELECT group_concat(r.id) FROM records r
                    WHERE r.session IN (SELECT s.id {sessions}) AND {_IS_RANKED} AND {selection.of_records}"""
        return chosen & np.isin(documents["record"], _numbers(db, query, selection.parameters))
    query = f"""SELECT group_concat(r.id) FROM copies c CROSS JOIN records r ON r.session = c.session AND r.key = c.key
                WHERE c.source IN {listed(selection.sources)}"""
    return chosen & ~np.isin(documents["record"], _numbers(db, query))


def _numbers(db: Connection, query: str, parameters: Any = ()) -> Numbers:
    """One string of numbers crosses from SQLite many times faster than a row for each."""
    return np.fromstring(db.execute(query, parameters).fetchone()[0] or "", np.int64, sep=",")
