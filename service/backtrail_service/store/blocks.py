"""Record text, packed end to end into compressed blocks."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import xxhash
import zstandard

from backtrail_service.records import Part
from backtrail_service.store.cold.dictionaries import Dictionary, dictionary_of
from backtrail_service.store.cold.parts import is_part_of
from backtrail_service.store.exact.grams import signature
from backtrail_service.store.schema import Connection

BLOCK_SIZE = 32 << 10
_SEALED_TOGETHER = 64

# Text that is searched together is stored together, so a search opens only the lanes that it asks for.
LANES = {Part.MESSAGE: 0, Part.SUMMARY: 0, Part.TOOL_CALL: 1, Part.TOOL_RESULT: 1, Part.REASONING: 2, Part.INJECTED: 2}

_CACHED_BLOCKS = 64
_BLOCK_ROWS = f"""SELECT id, data FROM block_data WHERE id = ?1
                  UNION ALL SELECT id, data FROM cold_parts WHERE {is_part_of("?1")} ORDER BY id"""
_local = threading.local()


class BlockInfo(NamedTuple):
    id: int
    lane: int
    oldest: int
    newest: int
    digest: int
    small: bool


class Block(NamedTuple):
    info: BlockInfo
    data: bytes
    signature: bytes


class StoredBlock(NamedTuple):
    """All that it takes to get a block's text, in any thread."""

    data: bytes
    dictionary: Dictionary | None
    """That of a cold block."""

    def text(self) -> bytes:
        """Return the text, which is empty if there is no data."""
        if self.dictionary is None:
            return decompress(self.data) if self.data else b""
        # A new decompressor is faster than a kept one, since zstd then prefetches from the dictionary.
        return zstandard.ZstdDecompressor(dict_data=self.dictionary).decompress(self.data)


@dataclass(slots=True)
class _OpenBlock:
    id: int
    size: int = 0
    texts: list[bytes] = field(default_factory=list)
    instants: list[int] = field(default_factory=list)


class BlockPacker:
    """Packs texts into blocks with ids from 1. The store moves those past its own."""

    def __init__(self) -> None:
        self._open: dict[int, _OpenBlock] = {}
        self._sealed: list[Block] = []
        self._full: list[tuple[int, _OpenBlock]] = []
        """With their lanes. They wait to be sealed together, since each sealing empties the processor's caches."""

    def add(self, lane: int, text: bytes, instant: int) -> tuple[int, int]:
        """Take a text. Return the block that it will be in, and where it starts."""
        block = self._open.get(lane)
        if block is None:
            block = self._open[lane] = _OpenBlock(len(self._sealed) + len(self._full) + len(self._open) + 1)
        start = block.size
        block.size += len(text)
        block.texts.append(text)
        block.instants.append(instant)
        if block.size >= BLOCK_SIZE:
            self._full.append((lane, self._open.pop(lane)))
            if len(self._full) >= _SEALED_TOGETHER:
                self._seal_full()
        return block.id, start

    def finish(self) -> list[Block]:
        self._full += self._open.items()
        self._open.clear()
        self._seal_full()
        return sorted(self._sealed)

    def _seal_full(self) -> None:
        for lane, block in self._full:
            self._seal(lane, block)
        self._full.clear()

    def _seal(self, lane: int, block: _OpenBlock) -> None:
        text = b"".join(block.texts)
        data = compress(text)
        info = BlockInfo(
            id=block.id,
            lane=lane,
            oldest=min(block.instants),
            newest=max(block.instants),
            digest=xxhash.xxh3_64_intdigest(data) >> 1,
            small=block.size < BLOCK_SIZE // 2,
        )
        self._sealed.append(Block(info, data, signature(text)))


def compress(text: bytes) -> bytes:
    """Compress quickly, with a checksum."""
    if not hasattr(_local, "compressor"):
        _local.compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    data: bytes = _local.compressor.compress(text)
    return data


def decompress(data: bytes) -> bytes:
    """Undo `compress`. A cold block needs `StoredBlock` instead."""
    if not hasattr(_local, "decompressor"):
        _local.decompressor = zstandard.ZstdDecompressor()
    text: bytes = _local.decompressor.decompress(data)
    return text


def stored_block(db: Connection, block: int) -> StoredBlock:
    """Read a block, warm or cold. It has no data if it is not in this snapshot."""
    data = b"".join([part for _, part in db.execute(_BLOCK_ROWS, (block,))])
    return StoredBlock(data, dictionary_of(db, data) if data else None)


def block_text(db: Connection, block: int) -> bytes:
    """Return a block's text, which is empty if the block is not in this snapshot."""
    return stored_block(db, block).text()


def block_infos(db: Connection, after: int = 0) -> Iterable[BlockInfo]:
    rows = db.execute("SELECT id, lane, oldest, newest, digest, small FROM blocks WHERE id > ?", (after,))
    return map(BlockInfo._make, rows)


class BlockCache:
    """The blocks last read in one snapshot. Neighbouring records share theirs."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._texts: dict[int, bytes] = {}

    def keep(self, block: int, text: bytes) -> None:
        if len(self._texts) >= _CACHED_BLOCKS:
            del self._texts[next(iter(self._texts))]
        self._texts[block] = text

    def text(self, block: int, start: int, size: int) -> bytes:
        if not size:
            return b""
        if block not in self._texts:
            self.keep(block, block_text(self._db, block))
        return self._texts[block][start : start + size]
