"""The writes that make blocks cold, and warm again.

A dictionary quotes the blocks that it was trained on, its samples. When one of them is removed, a trigger marks the
dictionary stale. It is deleted once its blocks no longer need it.
"""

from collections.abc import Collection, Mapping

from backtrail_service.store.blocks import BlockInfo, block_text, compress
from backtrail_service.store.cold import dictionaries
from backtrail_service.store.cold.compressing import Trained
from backtrail_service.store.cold.parts import cut_into_parts
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import listed
from backtrail_service.store.write.transaction import Transaction

BLOCKS_A_DICTIONARY = 4096
"""It bounds what a purge has to compress again for each dictionary that it makes stale."""

_THAWED_A_ROUND = 256


def add_dictionary(tx: Transaction, trained: Trained, samples: Collection[BlockInfo]) -> None:
    """Store a dictionary, unless a sample has gone since it was read: that text may have been purged."""
    if len(_still_warm(tx.db, samples)) < len(samples):
        return
    tx.db.execute("INSERT INTO dictionaries (id, room, stale) VALUES (?, ?, 0)", (trained.id, BLOCKS_A_DICTIONARY))
    for table in (dictionaries.FIRST_COPIES, dictionaries.SPARE_COPIES):
        tx.db.execute(f"INSERT INTO {table} (id, data) VALUES (?, ?)", trained)
    rows = [(sample.id, trained.id) for sample in samples]
    tx.db.executemany("INSERT INTO dictionary_samples (block, dictionary) VALUES (?, ?)", rows)


def freeze(tx: Transaction, dictionary: int, blocks: Collection[BlockInfo], data: Mapping[int, bytes]) -> None:
    """Replace blocks by their cold `data`. Those that have gone meanwhile are left out, and all if the dictionary has.

    A block keeps its id, its digest and its text, so its records and its signature stay as they are.
    """
    if not tx.db.execute("SELECT 1 FROM dictionaries WHERE id = ? AND NOT stale", (dictionary,)).fetchone():
        return
    cold = {block: data[block] for block in _still_warm(tx.db, blocks)}
    tx.db.execute(f"DELETE FROM block_data WHERE id IN {listed(cold)}")
    tx.db.executemany("INSERT INTO cold_blocks (id, dictionary) VALUES (?, ?)", [(block, dictionary) for block in cold])
    tx.db.executemany("INSERT INTO cold_parts (id, data) VALUES (?, ?)", cut_into_parts(cold))
    tx.db.execute("UPDATE dictionaries SET room = room - ? WHERE id = ?", (len(cold), dictionary))


def has_stale_dictionary(db: Connection) -> bool:
    return db.execute("SELECT 1 FROM dictionaries WHERE stale").fetchone() is not None


def thaw(tx: Transaction) -> None:
    """Free a bounded number of blocks from a stale dictionary, or delete it if it has none left."""
    (dictionary,) = tx.db.execute("SELECT id FROM dictionaries WHERE stale").fetchone()
    query = "SELECT id FROM cold_blocks WHERE dictionary = ? ORDER BY id LIMIT ?"
    blocks = [block for (block,) in tx.db.execute(query, (dictionary, _THAWED_A_ROUND))]
    if not blocks:
        _delete_dictionary(tx.db, dictionary)
        return
    warm = [(block, compress(block_text(tx.db, block))) for block in blocks]
    tx.db.execute(f"DELETE FROM cold_blocks WHERE id IN {listed(blocks)}")
    tx.db.executemany("INSERT INTO block_data (id, data) VALUES (?, ?)", warm)


def _delete_dictionary(db: Connection, dictionary: int) -> None:
    for table in ("dictionaries", dictionaries.FIRST_COPIES, dictionaries.SPARE_COPIES):
        db.execute(f"DELETE FROM {table} WHERE id = ?", (dictionary,))
    db.execute("DELETE FROM dictionary_samples WHERE dictionary = ?", (dictionary,))
    dictionaries.unload(dictionary)


def _still_warm(db: Connection, blocks: Collection[BlockInfo]) -> list[int]:
    """Return those that are as they were read. The digest tells, since a repaired store may give an id out again."""
    ids = listed(block.id for block in blocks)
    digests = dict(db.execute(f"SELECT id, digest FROM blocks JOIN block_data USING (id) WHERE id IN {ids}"))
    return [block.id for block in blocks if digests.get(block.id) == block.digest]
