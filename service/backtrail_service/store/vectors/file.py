"""The vectors on disk, and the queue of messages that wait for one.

A vector is stored under the hash of its text. So a log that is rewritten, a fork or a new mask pattern costs only
the texts that are new.
"""

import sqlite3
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backtrail_service.meaning.catalogue import DIMENSIONS
from backtrail_service.meaning.inference import Floats
from backtrail_service.ranking.postings import Integers
from backtrail_service.runtime.own_files import database_files
from backtrail_service.runtime.storage_errors import is_damage
from backtrail_service.store.ranked.documents import integers
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import listed
from backtrail_service.store.vectors.texts import Listed, Passage

_SCHEMA = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 1000000; PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS state (edition TEXT NOT NULL, through INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS queue (record INTEGER PRIMARY KEY, instant INTEGER NOT NULL);
CREATE INDEX IF NOT EXISTS queue_by_instant ON queue (instant);
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT, record INTEGER NOT NULL, key INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS vectors (key INTEGER NOT NULL UNIQUE, data BLOB NOT NULL);
INSERT INTO state SELECT '', 0 WHERE NOT EXISTS (SELECT 1 FROM state);
"""
_LARGEST_BYTE = 127


class Bookmark(NamedTuple):
    generation: int
    """Rises with each erasure, so that work which began before it is thrown away."""
    through: int
    """The change up to which messages have been queued."""


class Tally(NamedTuple):
    """In messages."""

    done: int = 0
    queued: int = 0
    through: int = 0

    def share_of(self, change: int) -> float:
        """Estimate the share of messages that have a vector, in a store that has come to this change."""
        if self.through >= change and not self.queued:
            return 1.0
        return self.done / max(self.done + self.queued, 1) * min(self.through / max(change, 1), 1)


class Vectors(NamedTuple):
    """A row for each message. Some of the records may be gone from the store."""

    records: Integers
    rows: NDArray[np.int8]
    lengths: Floats


NO_VECTORS = Vectors(np.zeros(0, np.int64), np.zeros((0, DIMENSIONS), np.int8), np.zeros(0, np.float32))


class VectorFile:
    """Safe to use from any thread. A file that turns out to be damaged is deleted, and the error raised."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._db: Connection | None = None
        self._generation = 0
        self._loaded = NO_VECTORS
        self._loaded_through = 0

    def close(self) -> None:
        with self._lock:
            if self._db is not None:
                self._db.close()
            self._db = None
            self._unload()

    def discard(self) -> None:
        with self._lock:
            self.close()
            self._generation += 1
            for path in reversed(database_files(self.path)):
                path.unlink(missing_ok=True)

    def bookmark(self, edition: str, change: int) -> Bookmark:
        """Return how far the queue has come. It begins again for another `edition`, which names all it depends on."""
        with self._transaction() as db:
            stored, through = db.execute("SELECT edition, through FROM state").fetchone()
            if stored != edition or through > change:
                db.execute("DELETE FROM queue")
                db.execute("DELETE FROM entries")
                db.execute("UPDATE state SET edition = ?, through = 0", (edition,))
                self._unload()
                through = 0
            return Bookmark(self._generation, through)

    def enqueue(self, bookmark: Bookmark, through: int, messages: Sequence[Listed]) -> None:
        with self._lock:
            if bookmark.generation != self._generation:
                return
            with self._transaction() as db:
                db.executemany("INSERT OR IGNORE INTO queue VALUES (?, ?)", messages)
                db.execute("UPDATE state SET through = ?", (through,))

    def newest_queued(self, most: int) -> list[int]:
        with self._transaction() as db:
            rows = db.execute("SELECT record FROM queue ORDER BY instant DESC, record DESC LIMIT ?", (most,))
            return [record for (record,) in rows]

    def known(self, keys: Collection[int]) -> set[int]:
        with self._transaction() as db:
            return {key for (key,) in db.execute(f"SELECT key FROM vectors WHERE key IN {listed(keys)}")}

    def add(self, bookmark: Bookmark, taken: list[int], passages: list[Passage], new: Mapping[int, Floats]) -> None:
        """Take records off the queue, and store the passages of those that still exist. `new` has vectors by key."""
        with self._lock:
            if bookmark.generation != self._generation:
                return
            with self._transaction() as db:
                db.execute(f"DELETE FROM queue WHERE record IN {listed(taken)}")
                db.executemany("INSERT INTO entries (record, key) VALUES (?, ?)", (each[:2] for each in passages))
                packed = ((key, _packed(vector)) for key, vector in new.items())
                db.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", packed)

    def tally(self, edition: str) -> Tally:
        """Count the messages. Those of another edition do not count."""
        if not self.path.exists():
            return Tally()
        with self._transaction() as db:
            query = "SELECT (SELECT count(*) FROM entries), (SELECT count(*) FROM queue), through FROM state"
            return Tally(*db.execute(f"{query} WHERE edition = ?", (edition,)).fetchone() or ())

    def load(self, edition: str) -> Vectors:
        """Return all vectors, unless they are of another edition. They stay in memory until `close`."""
        if not self.path.exists():
            return NO_VECTORS
        with self._transaction() as db:
            if db.execute("SELECT edition FROM state").fetchone() != (edition,):
                return NO_VECTORS
            query = (
                "SELECT e.id, e.record, v.data FROM entries e JOIN vectors v USING (key) WHERE e.id > ? ORDER BY e.id"
            )
            if found := db.execute(query, (self._loaded_through,)).fetchall():
                ids, records, data = zip(*found, strict=True)
                rows = np.frombuffer(b"".join(data), np.int8).reshape(-1, DIMENSIONS)
                lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float32))
                self._loaded = Vectors(
                    records=np.concatenate([self._loaded.records, records]),
                    rows=np.concatenate([self._loaded.rows, rows]),
                    lengths=np.concatenate([self._loaded.lengths, lengths]),
                )
                self._loaded_through = ids[-1]
            return self._loaded

    def sweep(self, store: Connection) -> int:
        """Delete the entries of records that are gone, and the vectors that no entry has. Return how many vectors.

        Call it first in a snapshot of the store, so that the snapshot is no older than the entries.
        """
        with self._transaction() as db:
            records = integers(db, "SELECT group_concat(record) FROM entries")
            query = "SELECT group_concat(value) FROM json_each(?) WHERE value NOT IN (SELECT id FROM records)"
            gone = integers(store, query, (str(records.tolist()),))
            db.execute(f"DELETE FROM entries WHERE record IN {listed(gone.tolist())}")
            return db.execute("DELETE FROM vectors WHERE key NOT IN (SELECT key FROM entries)").rowcount

    def erase(self, store: Connection) -> None:
        """Sweep, and leave no trace of what was swept: in the WAL, in memory or in work that is under way."""
        with self._lock:
            self._generation += 1
            if not self.path.exists():
                return
            try:
                if self.sweep(store):
                    self._open().execute("VACUUM")
                self._open().execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
                self._unload()
            except sqlite3.Error:  # on a full disk, say: the erasure matters more than the other vectors
                self.discard()

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        with self._lock:
            try:
                with self._open() as db:
                    yield db
            except sqlite3.DatabaseError as error:
                if is_damage(error):
                    self.discard()
                raise

    def _open(self) -> Connection:
        if not self.path.exists():
            self.close()
        if self._db is None:
            db = sqlite3.connect(self.path, check_same_thread=False)
            db.executescript(_SCHEMA)
            self._db = db
        return self._db

    def _unload(self) -> None:
        self._loaded = NO_VECTORS
        self._loaded_through = 0


def _packed(vector: Floats) -> bytes:
    """Return a vector as bytes. Only its direction matters, so no scale is kept."""
    scaled: Floats = vector * _LARGEST_BYTE / np.abs(vector).max()
    return np.rint(scaled).astype(np.int8).tobytes()
