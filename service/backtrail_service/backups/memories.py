"""Merging a backup's memories. Where a memory has gone two ways, both are kept."""

from dataclasses import dataclass, field
from itertools import groupby

from backtrail_service.memory.db import places, rows
from backtrail_service.memory.db.schema import Connection
from backtrail_service.memory.db.transaction import Transaction
from backtrail_service.memory.model import History, Memory, Revision


@dataclass
class MemoryCounts:
    added: int = 0
    updated: int = 0
    """The backup had later revisions."""
    present: int = 0
    forgotten: int = 0
    """Left out, since they were forgotten here."""
    renumbered: dict[int, int] = field(default_factory=dict)
    """The new id of each added memory whose own was taken."""
    conflicts: dict[int, int] = field(default_factory=dict)
    """By the id of a memory that both sides changed, the id that the backup's version was added under."""


def merge_memories(tx: Transaction, backup: Connection) -> MemoryCounts:
    counts = MemoryCounts()
    tx.reserve_ids(rows.last_id(backup))
    forgotten_here = {created_at for (created_at,) in tx.db.execute("SELECT created_at FROM forgotten")}
    ids_here: dict[int, int] = {}
    to_add = []
    to_update = []
    for (memory_id,) in backup.execute("SELECT id FROM memories ORDER BY id").fetchall():
        history = rows.history(backup, memory_id)
        kindred = _with_same_beginning(tx.db, history)
        later = {each[-1].memory.id: _later_steps(history, each) for each in kindred}
        same_way = {stored_id: steps for stored_id, steps in later.items() if steps is not None}
        if same_way:
            stored_id = min(same_way, key=lambda each: (len(same_way[each]), each != memory_id))
            ids_here[memory_id] = stored_id
            if same_way[stored_id]:
                to_update.append(same_way[stored_id])
            else:
                counts.present += 1
        elif not kindred and history[-1].memory.created_at in forgotten_here:
            counts.forgotten += 1
        else:
            ids_here[memory_id] = memory_id if _is_free(tx.db, memory_id) else tx.new_id()
            to_add.append(memory_id)
            if kindred:
                counts.conflicts[kindred[0][-1].memory.id] = ids_here[memory_id]
            elif ids_here[memory_id] != memory_id:
                counts.renumbered[memory_id] = ids_here[memory_id]

    # Only now is the id known of each memory that another was merged into.
    for memory_id in to_add:
        tx.add(_renumbered(rows.history(backup, memory_id), ids_here))
    for steps in to_update:
        tx.extend(_renumbered(steps, ids_here))
    counts.added = len(to_add)
    counts.updated = len(to_update)
    _merge_forgotten(tx, backup)
    _merge_places(tx, backup)
    return counts


def _with_same_beginning(db: Connection, history: History) -> list[History]:
    """Return the histories of the memories that were written as this one was, under whatever id and scope."""
    first = history[0].memory
    query = """SELECT DISTINCT id FROM memories m JOIN revisions r USING (id)
               WHERE m.created_at = ? AND r.revision = ? AND r.text = ? ORDER BY id"""
    found = db.execute(query, (first.created_at, first.revision, first.text)).fetchall()
    return [rows.history(db, memory_id) for (memory_id,) in found]


def _later_steps(history: History, stored: History) -> History | None:
    """Return the revisions that a history has beyond a stored one; None if they went different ways.

    Confirming a memory changes nothing that it says, so doing that on each side is no conflict.
    """
    runs = [list(steps) for _, steps in groupby(history, _saying)]
    stored_runs = [list(steps) for _, steps in groupby(stored, _saying)]
    if any(_saying(run[0]) != _saying(other[0]) for run, other in zip(runs, stored_runs, strict=False)):
        return None
    if len(runs) < len(stored_runs):
        return []
    last_shared, *later_runs = runs[len(stored_runs) - 1 :]
    confirmations = [step for step in last_shared if step.memory.confirmed_at > stored[-1].memory.confirmed_at]
    return confirmations + [step for run in later_runs for step in run]


def _saying(step: Revision) -> Memory:
    """Return what a revision says, without what differs from store to store."""
    return step.memory._replace(id=0, revision=0, scope="", merged_into=0, updated_at=0, confirmed_at=0)


def _is_free(db: Connection, memory_id: int) -> bool:
    return rows.find(db, memory_id) is None and rows.forgotten_created_at(db, memory_id) is None


def _renumbered(history: History, ids: dict[int, int]) -> History:
    def renumber(memory: Memory) -> Memory:
        return memory._replace(id=ids[memory.id], merged_into=ids.get(memory.merged_into, 0))

    return [step._replace(memory=renumber(step.memory)) for step in history]


def _merge_forgotten(tx: Transaction, backup: Connection) -> None:
    """Note what was forgotten there, so that an older backup does not bring it back."""
    for memory_id, created_at in backup.execute("SELECT id, created_at FROM forgotten").fetchall():
        if _is_free(tx.db, memory_id):
            tx.db.execute("INSERT INTO forgotten VALUES (?, ?, 1)", (memory_id, created_at))


def _merge_places(tx: Transaction, backup: Connection) -> None:
    known = places.all_places(tx.db)
    for scope, place in places.all_places(backup).items():
        if scope not in known:
            places.save(tx.db, place)
            tx.changes_places = True
