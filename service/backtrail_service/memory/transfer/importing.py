"""Adding the memories of a file to the store: all of them, or none."""

from typing import NamedTuple

from backtrail_service.memory.db import rows
from backtrail_service.memory.db.transaction import Transaction
from backtrail_service.memory.errors import InvalidError
from backtrail_service.memory.model import History, Memory
from backtrail_service.memory.transfer.exporting import OWN_FORMAT, dsh_ltm_record
from backtrail_service.memory.transfer.parsing import Parsed


class Imported(NamedTuple):
    format: str
    imported: int
    skipped: int
    renumbered: dict[int, int]


def import_memories(tx: Transaction, parsed: Parsed, renumber: bool) -> Imported:
    """Add the memories that the store lacks. One whose id is taken fails them all, unless `renumber`."""
    by_id = _by_id(parsed.histories)
    tx.reserve_ids(max([parsed.last_id, *by_id]))
    new_ids: dict[int, int] = {}
    added = []
    for memory_id, history in by_id.items():
        memory = history[-1].memory
        stored = rows.find(tx.db, memory_id)
        if stored is None and _may_reuse_id(tx, memory):
            added.append(memory_id)
            continue
        candidates = [stored] if stored else []
        if renumber:  # an earlier import of the same file may have renumbered it
            candidates += rows.with_same_origin(tx.db, memory)
        twins = (each for each in candidates if _is_same(tx, each, history, parsed.format))
        if twin := next(twins, None):
            new_ids[memory_id] = twin.id
        elif renumber:
            new_ids[memory_id] = tx.new_id()
            added.append(memory_id)
        else:
            holder = "a different memory" if stored else "a memory that was forgotten"
            message = f"id {memory_id} belongs to {holder}, so nothing was imported; --renumber gives new ids"
            raise InvalidError(message, id=memory_id)
    for memory_id in added:
        tx.add([step._replace(memory=_renumbered(step.memory, new_ids)) for step in by_id[memory_id]])
    renumbered = {memory_id: new_ids[memory_id] for memory_id in added if memory_id in new_ids}
    return Imported(
        format=parsed.format, imported=len(added), skipped=len(parsed.histories) - len(added), renumbered=renumbered
    )


def _may_reuse_id(tx: Transaction, memory: Memory) -> bool:
    """Tell whether no forgotten memory had the id, or else this very memory did."""
    created_at = rows.forgotten_created_at(tx.db, memory.id)
    return created_at is None or created_at == memory.created_at


def _by_id(histories: list[History]) -> dict[int, History]:
    by_id: dict[int, History] = {}
    for history in histories:
        memory_id = history[-1].memory.id
        if by_id.setdefault(memory_id, history) != history:
            message = f"the file has two different records of id {memory_id}, so nothing was imported"
            raise InvalidError(message, id=memory_id)
    return by_id


def _is_same(tx: Transaction, stored: Memory, history: History, file_format: str) -> bool:
    """Tell whether they agree in all that the file's format can say, ids aside."""
    if file_format != OWN_FORMAT:
        return dsh_ltm_record(stored._replace(id=0)) == dsh_ltm_record(history[-1].memory._replace(id=0))
    return _without_ids(rows.history(tx.db, stored.id)) == _without_ids(history)


def _without_ids(history: History) -> History:
    return [step._replace(memory=step.memory._replace(id=0, merged_into=0)) for step in history]


def _renumbered(memory: Memory, new_ids: dict[int, int]) -> Memory:
    return memory._replace(
        id=new_ids.get(memory.id, memory.id), merged_into=new_ids.get(memory.merged_into, memory.merged_into)
    )
