"""One change to memory.db: its rows, their history and the search index move together."""

from collections.abc import Collection

from backtrail_service.memory.db import rows
from backtrail_service.memory.db.schema import Connection
from backtrail_service.memory.errors import InvalidError, RevisionOverflowError
from backtrail_service.memory.model import LARGEST_NUMBER, History, Memory, Revision, now
from backtrail_service.memory.search import ranking
from backtrail_service.memory.search.duplicates import DuplicateIndex

_MARKS = ", ".join("?" * len(Memory._fields))
_MOST_PATCHES = 100  # past this, building a duplicate index anew is quicker
_KEPT_INDEXES = 16


class Transaction:
    def __init__(self, db: Connection, indexes: dict[str, DuplicateIndex]) -> None:
        self.db = db
        self.now = now()
        self._indexes = indexes
        self._changes: list[tuple[Memory | None, Memory | None]] = []
        """Memories before and after."""

    @property
    def touched_scopes(self) -> set[str]:
        return {memory.scope for change in self._changes for memory in change if memory}

    def duplicates(self, scope: str) -> DuplicateIndex:
        """As of the last commit, so ask before changing anything."""
        index = self._indexes.pop(scope, None)
        self._indexes[scope] = index if index and not index.is_worn else DuplicateIndex(rows.active(self.db, (scope,)))
        if len(self._indexes) > _KEPT_INDEXES:
            del self._indexes[next(iter(self._indexes))]
        return self._indexes[scope]

    def new_id(self) -> int:
        memory_id = rows.last_id(self.db) + 1
        if memory_id > LARGEST_NUMBER:
            raise InvalidError(f"every id up to {LARGEST_NUMBER} has been used")
        self.reserve_ids(memory_id)
        return memory_id

    def reserve_ids(self, through: int) -> None:
        self.db.execute("UPDATE counters SET last_id = ?1 WHERE last_id < ?1", (through,))

    def add(self, history: History) -> None:
        self._save(None, history)
        self.db.execute("DELETE FROM forgotten WHERE id = ?", (history[-1].memory.id,))

    def revise(self, operation: str, before: Memory, after: Memory) -> Memory:
        if before.revision >= LARGEST_NUMBER:
            message = f"memory {before.id} is at the last revision there is; write it anew"
            raise RevisionOverflowError(message, id=before.id, currentRevision=before.revision)
        after = after._replace(revision=before.revision + 1)
        self._save(before, [Revision(operation, self.now, after)])
        return after

    def delete(self, memory: Memory) -> None:
        for table in ("memories", "revisions"):
            self.db.execute(f"DELETE FROM {table} WHERE id = ?", (memory.id,))
        ranking.unindex(self.db, memory.id)
        self.db.execute("INSERT INTO forgotten VALUES (?, ?, 0)", (memory.id, memory.created_at))
        self._changes.append((memory, None))

    def note_erased(self, ids: Collection[int]) -> None:
        self.db.executemany("UPDATE forgotten SET erased = 1 WHERE id = ?", [(each,) for each in ids])

    def update_duplicate_indexes(self) -> None:
        """After the commit, since they cannot be rolled back."""
        changes = [(before, after) for before, after in self._changes if _searched(before) != _searched(after)]
        if len(changes) > _MOST_PATCHES:
            self._indexes.clear()
        for before, after in changes:
            if before and before.scope in self._indexes:
                self._indexes[before.scope].remove(before.id)
            if after and not after.void and after.scope in self._indexes:
                self._indexes[after.scope].add([after])

    def _save(self, before: Memory | None, steps: History) -> None:
        after = steps[-1].memory
        self.db.execute(f"INSERT OR REPLACE INTO memories VALUES ({_MARKS})", rows.to_row(after))
        self.db.executemany(
            f"INSERT INTO revisions VALUES (?, ?, {_MARKS})",
            [(step.operation, step.at, *rows.to_row(step.memory)) for step in steps],
        )
        if _searched(before) != _searched(after):
            if _searched(before):
                ranking.unindex(self.db, after.id)
            if _searched(after):
                ranking.index(self.db, after)
        self._changes.append((before, after))


def _searched(memory: Memory | None) -> tuple[str, tuple[str, ...]] | None:
    return (memory.text, memory.tags) if memory and not memory.void else None
