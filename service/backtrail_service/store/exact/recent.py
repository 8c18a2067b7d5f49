"""The signatures that are still in memory, since they do not fill a segment yet."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from backtrail_service.store.blocks import BlockInfo
from backtrail_service.store.exact.grams import BITS

INFO = np.dtype([(name, np.int64) for name in BlockInfo._fields])

Bytes = NDArray[np.uint8]

_BIT_MASKS = np.uint8(0x80) >> np.arange(8, dtype=np.uint8)
_SPARE_COLUMNS = 128


class RecentSignatures:
    """A column for each block, and a row for each byte of a signature, so that a query reads a few short rows."""

    def __init__(self) -> None:
        self.infos = np.zeros(0, INFO)
        """By column."""
        self._with_spare = np.zeros((BITS // 8, 0), np.uint8)

    @property
    def columns(self) -> Bytes:
        return self._with_spare[:, : len(self.infos)]

    def rows(self, bits: NDArray[np.intp]) -> Bytes:
        """Return a packed row for each of these bits, as a segment has them."""
        return np.packbits(self.columns[bits >> 3] & _BIT_MASKS[bits & 7, None], axis=1)

    def add(self, added: Collection[tuple[BlockInfo, bytes]]) -> None:
        start = len(self.infos)
        end = start + len(added)
        if end > self._with_spare.shape[1]:
            wider = np.zeros((BITS // 8, end + _SPARE_COLUMNS), np.uint8)
            wider[:, :start] = self.columns
            self._with_spare = wider
        signatures = np.frombuffer(b"".join(signature for _, signature in added), np.uint8)
        self._with_spare[:, start:end] = signatures.reshape(-1, BITS // 8).T
        infos = np.array([info for info, _ in added], np.int64).ravel()
        self.infos = np.concatenate([self.infos.view(np.int64), infos]).view(INFO)

    def remove(self, is_removed: NDArray[np.bool_]) -> None:
        """Remove columns. The last ones move into the holes, so the cost is that of the few that go."""
        count = len(self.infos) - np.count_nonzero(is_removed)
        holes = np.flatnonzero(is_removed[:count])
        moved = count + np.flatnonzero(~is_removed[count:])
        self._with_spare[:, holes] = self._with_spare[:, moved]
        self.infos[holes] = self.infos[moved]
        self.infos = self.infos[:count]
