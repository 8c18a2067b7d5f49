"""The index behind ranked search: which records hold each stemmed term.

It lives in a file of its own and is disposable. FTS5 keeps neither text nor positions, which makes it
small but unable to delete: a record that is gone is ruled out in memory until the next rebuild.
"""

import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from backtrail_service.matching.terms import FTS_TOKENIZER
from backtrail_service.ranking.layout import LastLayout
from backtrail_service.ranking.postings import DOCUMENT, Integers, Postings
from backtrail_service.runtime.storage_errors import is_damage
from backtrail_service.store.blocks import compress, decompress
from backtrail_service.store.ranked.doclists import Doclists
from backtrail_service.store.ranked.documents import IS_INDEXED, integers, of_sessions
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import listed

_REVISITS_A_STEP = 4000
_SCHEMA = f"""
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 1000000;
CREATE TABLE IF NOT EXISTS state (edition TEXT NOT NULL, through INTEGER NOT NULL, documents INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS documents (data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS revisits (id INTEGER PRIMARY KEY AUTOINCREMENT, record INTEGER NOT NULL);
CREATE VIRTUAL TABLE IF NOT EXISTS words
    USING fts5(text, content = '', detail = none, columnsize = 0, tokenize = '{FTS_TOKENIZER}');
CREATE VIRTUAL TABLE IF NOT EXISTS stems USING fts5vocab(words, row);
INSERT INTO state SELECT '', 0, 0 WHERE NOT EXISTS (SELECT 1 FROM state);
"""


class Bookmark(NamedTuple):
    """How far the index has come."""

    generation: int
    through: int
    revisits: dict[int, int]
    """The next records to index anew, by their places in the queue."""


class Entry(NamedTuple):
    """A document as it is indexed."""

    record: int
    session: int
    length: int
    is_tool: bool
    words: str


class PostingsFile:
    """The postings on disk. Safe to use from any thread."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._db: Connection | None = None
        self._doclists: Doclists | None = None
        self._generation = 0
        self._forget_documents()

    def close(self) -> None:
        with self._lock:
            for each in (self._doclists, self._db):
                if each is not None:
                    each.close()
            self._doclists = self._db = None
            self._forget_documents()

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

    def check_anew(self) -> None:
        """Have the next look-up compare all documents with the store, and drop the step that is under way."""
        with self._lock:
            self._generation += 1
            self._forget_documents()

    def bookmark(self, edition: str, change: int) -> Bookmark:
        """Return how far the index has come. One of another `edition`, which names all it depends on, is discarded."""
        with self._lock:
            stored, through = self._open().execute("SELECT edition, through FROM state").fetchone()
            if stored != edition or through > change:
                self.discard()
                with self._open() as db:
                    db.execute("UPDATE state SET edition = ?", (edition,))
                through = 0
            revisits = self._open().execute("SELECT id, record FROM revisits ORDER BY id LIMIT ?", (_REVISITS_A_STEP,))
            return Bookmark(self._generation, through, dict(revisits))

    def reached(self, edition: str) -> int:
        """Return the last change that is indexed; 0 if the index is of another edition."""
        with self._lock:
            stored, through = self._open().execute("SELECT edition, through FROM state").fetchone()
        return int(through) if stored == edition else 0

    def revisit(self, records: Sequence[int]) -> None:
        """Queue records that have become tool text under their old change numbers."""
        with self._lock, self._open() as db:
            db.executemany("INSERT INTO revisits (record) VALUES (?)", [(record,) for record in records])

    def add(self, bookmark: Bookmark, through: int, entries: Sequence[Entry]) -> None:
        """Index documents. Do nothing if the index has moved from the bookmark."""
        with self._lock, self._open() as db:
            reached, count = db.execute("SELECT through, documents FROM state").fetchone()
            if bookmark.generation != self._generation or bookmark.through != reached:
                return
            if entries:
                texts = (entry.words for entry in entries)
                db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", enumerate(texts, count))
                rows = np.array([(each.record, each.session, each.length, each.is_tool) for each in entries], DOCUMENT)
                db.execute("INSERT INTO documents VALUES (?)", (compress(rows.tobytes()),))
            db.execute("UPDATE state SET through = ?, documents = ?", (through, count + len(entries)))
            db.execute("DELETE FROM revisits WHERE id <= ?", (max(bookmark.revisits, default=0),))

    def look_up(self, store: Connection, terms: Sequence[str]) -> Postings:
        """Look up terms. Call it first in a snapshot of the store, so that the snapshot is no older than the index."""
        with self._lock:
            self._load_new_documents()
            self._rule_out_gone(store)
            self._doclists = self._doclists or Doclists(self._open())
            return Postings(self._documents, list(map(self._doclists.holders, terms)), last_layout=self._last_layout)

    def stems_from(self, letter: str) -> list[str]:
        """Return the stems that begin with a letter, whoever's records hold them."""
        query = "SELECT term FROM stems WHERE term >= ?1 AND term <= ?1 || char(0x10FFFF)"
        with self._lock:
            return [term for (term,) in self._open().execute(query, (letter,))]

    def has_remains(self, store: Connection) -> bool:
        """Tell whether it holds the terms of records that are gone."""
        with self._lock:
            through, count = self._open().execute("SELECT through, documents FROM state").fetchone()
        query = f"SELECT count(*) FROM records r WHERE r.id <= ? AND {IS_INDEXED}"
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

    def _forget_documents(self) -> None:
        self._room = np.zeros(0, DOCUMENT)
        self._documents = self._room
        """The start of `_room`, so that adding a few does not copy them all."""
        self._last_layout = LastLayout()
        self._loaded_rows = self._checked_through = 0

    def _load_new_documents(self) -> None:
        (count,) = self._open().execute("SELECT documents FROM state").fetchone()
        loaded = len(self._documents)
        if count > len(self._room):
            self._room = np.zeros(count + count // 8, DOCUMENT)
            self._room[:loaded] = self._documents
        for (data,) in self._open().execute("SELECT data FROM documents WHERE rowid > ?", (self._loaded_rows,)):
            added = np.frombuffer(decompress(data), DOCUMENT)
            self._room[loaded : loaded + len(added)] = added
            loaded += len(added)
            self._documents = self._room[:loaded]
            self._loaded_rows += 1

    def _rule_out_gone(self, store: Connection) -> None:
        """Mark the documents whose records the store has replaced or removed since the last look."""
        change, horizon = store.execute("SELECT change, horizon FROM counters").fetchone()
        if self._checked_through <= horizon:
            suspects = np.flatnonzero(self._documents["session"])
            self._keep_only(suspects, left=integers(store, "SELECT group_concat(id) FROM records"))
            self._move_to_remnants(store)
        elif shrunk := _shrunk_sessions(store, self._checked_through):
            suspects = np.flatnonzero(of_sessions(self._documents, np.array(shrunk)))
            query = f"SELECT group_concat(id) FROM records WHERE session IN {listed(shrunk)}"
            self._keep_only(suspects, left=integers(store, query))
        # What is indexed later was read at or after this point, but may be gone before it is loaded.
        (indexed_through,) = self._open().execute("SELECT through FROM state").fetchone()
        self._checked_through = min(change, indexed_through)

    def _move_to_remnants(self, store: Connection) -> None:
        """Correct the documents that were indexed before their log lost them. No other record changes its session."""
        moved = "FROM sessions s CROSS JOIN records r ON r.session = s.id WHERE s.former_slot IS NOT NULL"
        remnant_of = dict(store.execute(f"SELECT r.id, s.id {moved} AND {IS_INDEXED}"))
        places = np.flatnonzero(np.isin(self._documents["record"], list(remnant_of)))
        records = self._documents["record"][places].tolist()
        self._documents["session"][places] = [remnant_of[record] for record in records]

    def _keep_only(self, suspects: Integers, left: Integers) -> None:
        """Mark those of some documents whose records are not among the ones that are left."""
        is_gone = ~np.isin(self._documents["record"][suspects], left)
        self._documents["session"][suspects[is_gone]] = 0


def _shrunk_sessions(store: Connection, change: int) -> list[int]:
    query = "SELECT session FROM records WHERE id > ?1 AND replaces UNION SELECT session FROM removals WHERE id > ?1"
    return [session for (session,) in store.execute(query, (change,))]
