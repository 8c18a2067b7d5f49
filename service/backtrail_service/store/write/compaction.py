"""Repacking the small blocks that live appends make, and those that hold deleted text."""

from typing import NamedTuple

from backtrail_service.store.blocks import BlockCache, BlockPacker
from backtrail_service.store.cold import changes as cold
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import listed
from backtrail_service.store.write.transaction import Transaction

TOLERATED_LOOSE_BLOCKS = 48
_BLOCKS_A_ROUND = 256


class LooseBlocks(NamedTuple):
    total: int
    stale: int


def loose_blocks(db: Connection) -> LooseBlocks:
    """Count the blocks that are small or stale."""
    total, stale = db.execute("SELECT count(*), total(stale) FROM blocks WHERE small OR stale").fetchone()
    return LooseBlocks(total, int(stale))


def holds_deleted_text(db: Connection) -> bool:
    return bool(loose_blocks(db).stale) or cold.has_stale_dictionary(db)


def drop_deleted_text(tx: Transaction) -> None:
    """Take a bounded step towards holding no deleted text. Blocks go first, since that can make a dictionary stale."""
    if loose_blocks(tx.db).stale:
        compact(tx)
    else:
        cold.thaw(tx)


def compact(tx: Transaction) -> None:
    """Repack a bounded number of loose blocks."""
    found = tx.db.execute(f"SELECT id FROM blocks WHERE small OR stale ORDER BY id LIMIT {_BLOCKS_A_ROUND}")
    loose = [block for (block,) in found]
    records = tx.db.execute(f"""
        SELECT r.id, b.lane, r.instant, r.block, r.start, r.size FROM blocks b JOIN records r ON r.block = b.id
        WHERE b.id IN {listed(loose)} ORDER BY b.id, r.start
    """).fetchall()
    packer = BlockPacker()
    texts = BlockCache(tx.db)
    moves = []
    for record, lane, instant, *location in records:
        block, start = packer.add(lane, texts.text(*location), instant)
        moves.append((tx.block + block, start, record))
    tx.db.executemany("UPDATE records SET block = ?, start = ? WHERE id = ?", moves)
    tx.remove_blocks(loose)
    tx.add_blocks(packer.finish())
