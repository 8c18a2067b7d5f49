"""One change to memory.db: its rows, their history and the search index move together."""

from collections.abc import Collection
from typing import NamedTuple

from backtrail_service.memory.db import rows
from backtrail_service.memory.db.schema import Connection
from backtrail_service.memory.errors import InvalidError, RevisionOverflowError
from backtrail_service.memory.model import LARGEST_NUMBER, History, Memory, Revision, now
from backtrail_service.memory.search import ranking
from backtrail_service.memory.search.duplicates import DuplicateIndex

_PLACEHOLDERS = ", ".join("?" * len(Memory._fields))
_MOST_PATCHES = 100  # past this, building a duplicate index anew is quicker
_KEPT_INDEXES = 16


class _Change(NamedTuple):
    before: Memory | None
    after: Memory | None

    @property
    def affects_search(self) -> bool:
        return _searched(self.before) != _searched(self.after)


class Transaction:
    def __init__(self, db: Connection, indexes: dict[str, DuplicateIndex]) -> None:
        self.db = db
        self.now = now()
        self.changes_places = False
        self._renamed_scopes: set[str] = set()
        self._indexes = indexes
        self._changes: list[_Change] = []

    @property
    def touched_scopes(self) -> set[str]:
        return {memory.scope for change in self._changes for memory in change if memory} | self._renamed_scopes

    def duplicates(self, scope: str) -> DuplicateIndex:
        """Return the scope's duplicate index. It is as of the last commit, so ask before changing anything."""
        index = self._indexes.pop(scope, None)  # put back last, so that the least recently used is first
        if index is None or index.is_worn:
            index = DuplicateIndex(rows.active(self.db, (scope,)))
        self._indexes[scope] = index
        if len(self._indexes) > _KEPT_INDEXES:
            least_recent = next(iter(self._indexes))
            del self._indexes[least_recent]
        return index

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

    def extend(self, steps: History) -> None:
        """Add revisions from another store to a memory. They take its scope, and the next numbers."""
        before = rows.find(self.db, steps[0].memory.id)
        assert before is not None
        numbered = [
            step._replace(memory=step.memory._replace(revision=number, scope=before.scope))
            for number, step in enumerate(steps, before.revision + 1)
        ]
        self._save(before, numbered)

    def revise(self, operation: str, before: Memory, after: Memory) -> Memory:
        """Store `after` as the next revision, and return it with that number."""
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
        self._changes.append(_Change(before=memory, after=None))

    def rename_scope(self, old: str, new: str) -> None:
        """Give all memories of a scope, with their histories, to another."""
        for table in ("memories", "revisions"):
            self.db.execute(f"UPDATE {table} SET scope = ? WHERE scope = ?", (new, old))
        self.db.execute("DELETE FROM places WHERE scope = ?", (old,))
        self.changes_places = True
        self._renamed_scopes |= {old, new}

    def note_erased(self, ids: Collection[int]) -> None:
        self.db.executemany("UPDATE forgotten SET erased = 1 WHERE id = ?", [(each,) for each in ids])

    def update_duplicate_indexes(self) -> None:
        """Apply the changes to the cached indexes. Call it after the commit: they cannot be rolled back."""
        changes = [change for change in self._changes if change.affects_search]
        if len(changes) > _MOST_PATCHES or self._renamed_scopes:
            self._indexes.clear()
        for before, after in changes:
            if before and before.scope in self._indexes:
                self._indexes[before.scope].remove(before.id)
            if after and not after.void and after.scope in self._indexes:
                self._indexes[after.scope].add([after])

    def _save(self, before: Memory | None, steps: History) -> None:
        after = steps[-1].memory
        self.db.execute(f"INSERT OR REPLACE INTO memories VALUES ({_PLACEHOLDERS})", rows.to_row(after))
        self.db.executemany(
            f"INSERT INTO revisions VALUES (?, ?, {_PLACEHOLDERS})",
            [(step.operation, step.at, *rows.to_row(step.memory)) for step in steps],
        )
        change = _Change(before, after)
        if change.affects_search:
            if _searched(before):
                ranking.unindex(self.db, after.id)
            if _searched(after):
                ranking.index(self.db, after)
        self._changes.append(change)


def _searched(memory: Memory | None) -> tuple[str, tuple[str, ...]] | None:
    """Return what the indexes hold of the memory, or None if they hold nothing."""
    return (memory.text, memory.tags) if memory and not memory.void else None
