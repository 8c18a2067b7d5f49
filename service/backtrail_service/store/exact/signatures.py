"""Which blocks may hold a text.

Signatures are gathered in memory until there are enough for a segment. A segment is a file laid out
bit-sliced, with a row for each bit and a column for each block, so a query reads only its own bits' rows.
Segments are disposable: a block that none covers is signed again from its text.
"""

import os
import shutil
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from backtrail_service.matching.required import AllOf, RequiredText
from backtrail_service.store.blocks import BlockInfo
from backtrail_service.store.derived import Commit
from backtrail_service.store.exact.grams import BITS, query_bits
from backtrail_service.store.exact.recent import INFO, Bytes, RecentSignatures

SEGMENT_BLOCKS = 1024

_ABSENT = BlockInfo(id=0, lane=0, oldest=0, newest=0, digest=0, small=False)
_FEW_TEXTS = 4
_ROW_BYTES = SEGMENT_BLOCKS // 8
_SUFFIX = ".bits4"  # change it when signatures change, and they are made anew; a test pins the bits to it
_RECENT_FILE = f"recent{_SUFFIX}"
_SAVED = np.dtype([("id", np.int64), ("digest", np.int64), ("signature", f"V{BITS // 8}")])

Rows = Callable[[Sequence[int]], Bytes]


class Candidates(NamedTuple):
    """Blocks that may match, in no order."""

    ids: NDArray[np.int64]
    oldest: NDArray[np.int64]
    newest: NDArray[np.int64]
    known_through: int
    """Nothing is known of blocks with higher numbers."""


class _Table(NamedTuple):
    """What a query needs of blocks' infos, with a column for each block."""

    fields: NDArray[np.int64]
    """Three rows: ids, oldest and newest."""
    lane_marks: Bytes
    """The bit of its lane, or 0 for a block that is gone."""

    @classmethod
    def of(cls, infos: Iterable[NDArray[Any]]) -> Self:
        # numpy moves plain numbers many times faster than records.
        numbers = np.concatenate([np.zeros(0, np.int64), *(each.view(np.int64) for each in infos)])
        ids, lanes, oldest, newest = numbers.reshape(-1, len(BlockInfo._fields)).T[:4]
        return cls(np.array([ids, oldest, newest]), ((ids > 0) << lanes).astype(np.uint8))

    def chosen(self, is_passed: NDArray[np.bool_], lanes: Collection[int]) -> NDArray[np.int64]:
        """Return the fields of the blocks that have passed, and are in one of these lanes."""
        is_in_lanes = self.lane_marks & sum(1 << lane for lane in set(lanes)) != 0
        (columns,) = (is_in_lanes & is_passed[: len(is_in_lanes)]).nonzero()
        fields: NDArray[np.int64] = self.fields.take(columns, axis=1)
        return fields


@dataclass
class _Segment:
    """After its bit rows come its blocks' numbers and digests, by which it is checked against the store."""

    path: Path
    rows: Bytes
    infos: NDArray[Any]
    """By column. A block that is gone has number 0."""

    def unmap(self) -> None:
        """Let go of the file, which Windows refuses to delete while it is mapped. Queries hold only copies of rows."""
        self.rows = np.zeros((0, _ROW_BYTES), np.uint8)


class Signatures:
    """A derived index that the store's writer owns, and keeps current with each commit. Any thread may query it."""

    def __init__(self, folder: Path, blocks: Iterable[BlockInfo], sign: Callable[[int], bytes]) -> None:
        self._folder = folder
        self._sign = sign
        self._lock = threading.Lock()
        self._segments: list[_Segment] = []
        self._table: _Table | None = None
        """The infos of all segments, end to end; None when one has changed."""
        self._recent = RecentSignatures()
        unsigned = {block.id: block for block in blocks}
        self._known_through = max(unsigned, default=0)
        folder.mkdir(exist_ok=True)
        self._take_saved(unsigned)
        for path in sorted(folder.iterdir()):
            self._load(path, unsigned)
        self._sign_again(list(unsigned.values()))

    @property
    def paths(self) -> list[Path]:
        return [self._folder]

    async def catch_up(self, should_give_way: Callable[[], bool]) -> None:
        """Do nothing, since it is never behind."""

    def note_commit(self, commit: Commit) -> None:
        self.update(commit.added_blocks, commit.removed_blocks)

    def erase(self) -> None:
        self._rewrite_segments(below_share=1)

    def discard(self) -> None:
        self._forget_all()
        shutil.rmtree(self._folder, ignore_errors=True)

    def tidy(self) -> None:
        self._rewrite_segments(below_share=0.5)
        for segment in self._segments:
            if segment.path.exists():
                segment.rows = _mapped(segment.path)  # unmaps the pages that queries have touched

    def close(self) -> None:
        """Save the recent signatures, to spare the next start from making them again."""
        saved = np.zeros(len(self._recent.infos), _SAVED)
        saved["id"] = self._recent.infos["id"]
        saved["digest"] = self._recent.infos["digest"]
        saved["signature"] = np.ascontiguousarray(self._recent.columns.T).view(_SAVED["signature"]).ravel()
        with suppress(OSError):
            _write(self._folder / _RECENT_FILE, saved.tobytes())
        self._forget_all()

    def update(self, added: Collection[tuple[BlockInfo, bytes]], removed: Collection[int]) -> None:
        with self._lock:
            if removed:
                self._remove(np.fromiter(removed, np.int64))
            self._add(added)
        self._seal()

    def candidates(self, required: RequiredText, lanes: Collection[int]) -> Candidates:
        """Return the blocks of these lanes that may hold what is required."""
        test = _compile(required)
        with self._lock:
            known_through = self._known_through
            is_passed = np.unpackbits(test(self._rows)).view(np.bool_)
            if self._table is None:
                self._table = _Table.of([each.infos for each in self._segments])
            sealed = self._table
            recent = _Table.of([self._recent.infos])
        passed = [sealed.chosen(is_passed, lanes), recent.chosen(is_passed[len(sealed.lane_marks) :], lanes)]
        ids, oldest, newest = np.concatenate(passed, axis=1)
        return Candidates(ids, oldest, newest, known_through)

    def _rows(self, bits: Sequence[int]) -> Bytes:
        """Return a row for each of these bits. Its columns are the segments' blocks, and then the recent ones."""
        chosen = np.array(bits, np.intp)
        sealed = [segment.rows.take(chosen, axis=0) for segment in self._segments]
        return np.concatenate([*sealed, self._recent.rows(chosen)], axis=1)

    def has(self, block: int) -> bool:
        with self._lock:
            return any(block in infos["id"] for infos in (self._recent.infos, *(each.infos for each in self._segments)))

    def _forget_all(self) -> None:
        """Let go of every file. A query that still comes learns that nothing is known, and opens all blocks."""
        with self._lock:
            for segment in self._segments:
                segment.unmap()
            self._segments = []
            self._table = None
            self._recent = RecentSignatures()
            self._known_through = 0

    def _rewrite_segments(self, below_share: float) -> None:
        """Rewrite the segments of whose blocks less than this share is left. At 1, no trace of any stays."""
        for segment in self._segments:
            left = segment.infos[segment.infos["id"] > 0]
            if len(left) < below_share * SEGMENT_BLOCKS:
                signed = [(BlockInfo(*info), self._sign(info[0])) for info in left.tolist()]
                with self._lock:
                    self._segments = [other for other in self._segments if other is not segment]
                    self._table = None
                    self._add(signed)
                segment.unmap()
                segment.path.unlink(missing_ok=True)
                self._seal()

    def _add(self, added: Collection[tuple[BlockInfo, bytes]]) -> None:
        self._recent.add(added)
        self._known_through = max([self._known_through, *(info.id for info, _ in added)])

    def _remove(self, ids: NDArray[np.int64]) -> None:
        is_recent = np.isin(self._recent.infos["id"], ids)
        self._recent.remove(is_recent)
        if is_recent.sum() == len(ids):
            return
        self._table = None
        for segment in self._segments:
            segment.infos["id"][np.isin(segment.infos["id"], ids)] = 0

    def _seal(self) -> None:
        """Move recent signatures into segments, as long as there are enough to fill one."""
        while True:
            # Small blocks wait in memory to be merged, and would leave holes in a segment.
            chosen = np.flatnonzero(self._recent.infos["small"] == 0)[:SEGMENT_BLOCKS]
            if len(chosen) < SEGMENT_BLOCKS:
                return
            infos = self._recent.infos[chosen]
            by_byte = self._recent.columns.take(chosen, axis=1)
            rows = np.stack([np.packbits(by_byte & (0x80 >> bit), axis=1) for bit in range(8)], axis=1)
            path = self._folder / f"{infos['id'][0]}-{infos['id'][-1]}{_SUFFIX}"
            _write(path, rows.tobytes() + infos["id"].tobytes() + infos["digest"].tobytes())
            with self._lock:
                self._segments = [*self._segments, _Segment(path, _mapped(path), infos)]
                self._table = None
                self._recent.remove(np.isin(self._recent.infos["id"], infos["id"]))

    def _take_saved(self, unsigned: dict[int, BlockInfo]) -> None:
        """Take over what `close` saved. The file is gone while the daemon runs, so a purge need not think of it."""
        path = self._folder / _RECENT_FILE
        if not path.exists():
            return
        saved = np.fromfile(path, _SAVED).tolist()
        path.unlink()
        signed = [(_claim(unsigned, block, digest), bits) for block, digest, bits in saved]
        self._add([(info, bits) for info, bits in signed if info is not _ABSENT])

    def _load(self, path: Path, unsigned: dict[int, BlockInfo]) -> None:
        if path.suffix != _SUFFIX or path.stat().st_size != BITS * _ROW_BYTES + 16 * SEGMENT_BLOCKS:
            path.unlink()
            return
        rows = _mapped(path)
        ids, digests = rows[BITS:].view(np.int64).reshape(2, -1).tolist()
        columns = [_claim(unsigned, block, digest) for block, digest in zip(ids, digests, strict=True)]
        self._segments.append(_Segment(path, rows, np.array(columns, np.int64).ravel().view(INFO)))

    def _sign_again(self, blocks: list[BlockInfo]) -> None:
        self._rewrite_segments(below_share=0.5)
        for start in range(0, len(blocks), SEGMENT_BLOCKS):
            self.update([(block, self._sign(block.id)) for block in blocks[start : start + SEGMENT_BLOCKS]], ())


def _claim(unsigned: dict[int, BlockInfo], block: int, digest: int) -> BlockInfo:
    """Take a block from those that lack a signature, if it is the one for which a saved signature was made."""
    if block in unsigned and unsigned[block].digest == digest:
        return unsigned.pop(block)
    return _ABSENT


def _write(path: Path, content: bytes) -> None:
    with open(path.with_suffix(".new"), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path)


def _mapped(path: Path) -> Bytes:
    return np.asarray(np.memmap(path, np.uint8, "r")).reshape(-1, _ROW_BYTES)


def _compile(required: RequiredText) -> Callable[[Rows], Bytes]:
    """Return a test that, given a way to fetch bit rows, gives the row of the blocks that may hold what is required."""
    bits = {text: query_bits(text) for text in _texts_of(required)}
    if len(bits) == 1 or len(bits) > _FEW_TEXTS:
        return lambda fetch: _passing(required, lambda text: fetch(bits[text]))
    # The spellings of one query share most of their bits, so each row is fetched once for all of them.
    shared = {bit: row for row, bit in enumerate(set().union(*bits.values()))}

    def test(fetch: Rows) -> Bytes:
        rows = fetch(list(shared))
        return _passing(required, lambda text: rows.take([shared[bit] for bit in bits[text]], axis=0))

    return test


def _texts_of(required: RequiredText) -> set[bytes]:
    if isinstance(required, bytes):
        return {required}
    return set().union(*map(_texts_of, required.parts or (b"",)))


def _passing(required: RequiredText, rows_of: Callable[[bytes], Bytes]) -> Bytes:
    """Return the row of the blocks that may hold what is required."""
    if isinstance(required, bytes):
        passed: Bytes = np.bitwise_and.reduce(rows_of(required), axis=0)
        return passed
    combine = np.bitwise_and if isinstance(required, AllOf) else np.bitwise_or
    return reduce(combine, (_passing(each, rows_of) for each in required.parts or (b"",)))
