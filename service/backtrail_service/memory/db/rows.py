"""Reading memories from their tables."""

import json
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, NamedTuple

from backtrail_service.memory.access import Access
from backtrail_service.memory.db.schema import Connection
from backtrail_service.memory.errors import MissingError
from backtrail_service.memory.model import History, Memory, Revision, checked_number, checked_tags
from backtrail_service.store.selection import listed

COLUMNS = ", ".join(Memory._fields)

Scopes = Collection[str] | None
"""None for all."""

_NEWEST_FIRST = "ORDER BY updated_at DESC, id DESC"


class Filters(NamedTuple):
    scope: str | None = None
    tags: tuple[str, ...] = ()
    stale: bool = False
    pinned: bool = False
    include_void: bool = False
    limit: int = 0


def to_row(memory: Memory) -> tuple[object, ...]:
    """Return the memory's values in the order of `COLUMNS`."""
    evidence = json.dumps(memory.evidence) if memory.evidence else ""
    return (
        memory.id,
        memory.revision,
        memory.scope,
        memory.text,
        " ".join(memory.tags),
        evidence,
        memory.pinned,
        memory.summary,
        memory.void,
        memory.merged_into,
        memory.created_at,
        memory.updated_at,
        memory.confirmed_at,
    )


def in_scopes(scopes: Scopes) -> str:
    """Return an SQL condition that takes the scopes as its parameters."""
    return "1" if scopes is None else f"scope IN ({', '.join('?' * len(scopes))})"


def find(db: Connection, memory_id: int) -> Memory | None:
    return next(_select(db, "id = ?", memory_id), None)


def visible(db: Connection, access: Access, memory_id: int) -> Memory:
    """Return the memory, void or not. One that the caller does not see counts as missing."""
    memory = find(db, checked_number(memory_id, "an id"))
    if memory is None or not access.sees(memory.scope):
        where = "" if access.all_scopes else " in this project or among the global ones"
        raise MissingError(f"there is no memory {memory_id}{where}", id=memory_id)
    return memory


def texts_by_id(db: Connection, ids: Sequence[int]) -> dict[int, str]:
    return dict(db.execute(f"SELECT id, text FROM memories WHERE id IN {listed(ids)}"))


def active(db: Connection, scopes: Scopes) -> list[Memory]:
    """Return the memories that are not void, the newest first."""
    return list(_select(db, f"{in_scopes(scopes)} AND void = 0 {_NEWEST_FIRST}", *(scopes or ())))


def newest(db: Connection, scopes: Scopes, pinned: bool, limit: int = -1) -> list[Memory]:
    where = f"{in_scopes(scopes)} AND void = 0 AND pinned = ? {_NEWEST_FIRST} LIMIT ?"
    return list(_select(db, where, *(scopes or ()), pinned, limit))


def count(db: Connection, scopes: Scopes, void: bool = False) -> int:
    query = f"SELECT count(*) FROM memories WHERE {in_scopes(scopes)} AND void = ?"
    return int(db.execute(query, (*(scopes or ()), void)).fetchone()[0])


def listing(db: Connection, access: Access, filters: Filters) -> list[Memory]:
    """Return the memories that pass the filters: the pinned first, then the newest."""
    scopes = access.visible if filters.scope is None else (access.named_scope(filters.scope),)
    tags = set(checked_tags(filters.tags))
    where = f"{in_scopes(scopes)} AND void <= ? AND pinned >= ? ORDER BY pinned DESC, updated_at DESC, id DESC"
    found = _select(db, where, *(scopes or ()), filters.include_void, filters.pinned)
    chosen = [memory for memory in found if tags.issubset(memory.tags)]
    if filters.stale:
        chosen = [memory for memory in chosen if access.is_stale(memory)]
    return chosen[: filters.limit or None]


def with_same_origin(db: Connection, memory: Memory) -> list[Memory]:
    """Return the memories of the same text and creation time, under whatever id."""
    return list(_select(db, "created_at = ? AND text = ?", memory.created_at, memory.text))


def history(db: Connection, memory_id: int) -> History:
    return list(_revisions(db, "id = ?", memory_id))


def visible_history(db: Connection, access: Access, memory_id: int) -> History:
    return history(db, visible(db, access, memory_id).id)


def revision(db: Connection, memory_id: int, number: int) -> Revision | None:
    return next(_revisions(db, "id = ? AND revision = ?", memory_id, number), None)


def histories(db: Connection) -> Iterator[History]:
    return (list(steps) for _, steps in groupby(_revisions(db, "1"), lambda step: step.memory.id))


def last_id(db: Connection) -> int:
    return int(db.execute("SELECT last_id FROM counters").fetchone()[0])


def forgotten_created_at(db: Connection, memory_id: int) -> int | None:
    """Return when the forgotten memory of this id was written, or None if there was none."""
    found = db.execute("SELECT created_at FROM forgotten WHERE id = ?", (memory_id,)).fetchone()
    return found[0] if found else None


def unerased(db: Connection) -> list[int]:
    """Return the ids of forgotten memories whose text may still be in a file."""
    return [memory_id for (memory_id,) in db.execute("SELECT id FROM forgotten WHERE NOT erased")]


def occupied_scopes(db: Connection) -> frozenset[str]:
    return frozenset(scope for scope in _scopes(db) if is_occupied(db, scope))


def has_others(db: Connection, scopes: Collection[str]) -> bool:
    """Tell whether any memory is outside these scopes."""
    return any(scope not in scopes for scope in _scopes(db))


def is_occupied(db: Connection, scope: str) -> bool:
    """Tell whether the scope has a memory that is not void."""
    return bool(db.execute("SELECT 1 FROM memories WHERE scope = ? AND void = 0 LIMIT 1", (scope,)).fetchone())


def is_intact(db: Connection) -> bool:
    # Newer SQLite checks the text index as this connection last read it, and takes later writes for damage.
    with suppress(sqlite3.DatabaseError):
        db.execute("SELECT rowid FROM terms LIMIT 1").fetchall()
    return db.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]


def _scopes(db: Connection) -> Iterator[str]:
    """Yield each scope by one step through the index, where DISTINCT would read all of it."""
    (scope,) = db.execute("SELECT min(scope) FROM memories").fetchone()
    while scope is not None:
        yield scope
        (scope,) = db.execute("SELECT min(scope) FROM memories WHERE scope > ?", (scope,)).fetchone()


def _select(db: Connection, where: str, *values: object) -> Iterator[Memory]:
    return map(_from_row, db.execute(f"SELECT {COLUMNS} FROM memories WHERE {where}", values).fetchall())


def _revisions(db: Connection, where: str, *values: object) -> Iterator[Revision]:
    found = db.execute(f"SELECT operation, at, {COLUMNS} FROM revisions WHERE {where} ORDER BY id, revision", values)
    return (Revision(operation, at, _from_row(columns)) for operation, at, *columns in found.fetchall())


def _from_row(row: Sequence[Any]) -> Memory:
    # By position, since this runs for every row of a list or an export.
    memory_id, number, scope, text, tags, evidence, pinned, summary, void, *merged_into_and_times = row
    pointers = tuple(json.loads(evidence)) if evidence else ()
    return Memory(
        memory_id,
        number,
        scope,
        text,
        tuple(tags.split()),
        pointers,
        bool(pinned),
        bool(summary),
        bool(void),
        *merged_into_and_times,
    )
