"""Gathering what readers produce into batches of bounded size."""

from collections.abc import Callable

from backtrail_service.readers.base import Reader
from backtrail_service.readers.log import Log
from backtrail_service.readers.transcript import Transcript
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.store import packing
from backtrail_service.store.batch import Batch, FileUpdate, SessionUpdate
from backtrail_service.store.blocks import BlockPacker

BATCH_TEXT = 8 << 20


class Batcher:
    def __init__(self, emit: Callable[[Batch], None], exclusions: Exclusions) -> None:
        self._emit = emit
        self._exclusions = exclusions
        self._begin()

    def _begin(self) -> None:
        self._files: list[FileUpdate] = []
        self._blocks = BlockPacker()
        self._size = self.log_bytes = 0

    def grow(self, size: int) -> None:
        self._size += size

    @property
    def is_full(self) -> bool:
        return self._size >= BATCH_TEXT

    def add(self, update: FileUpdate) -> None:
        self._files.append(update)

    def flush(self) -> None:
        if self._files:
            self._emit(Batch(self._files, self._blocks.finish(), self.log_bytes))
        self._begin()

    def pack(self, out: Transcript, log: Log, reader: type[Reader]) -> SessionUpdate:
        """Take what a transcript has gathered since it was last packed."""
        facts = out.session
        scope = reader.agent if reader.global_ids and facts.native_id else f"{log.path}\0{out.slot}"
        row = packing.session_row(facts, out.slot, scope, reader.agent or log.source.agent, out.opening)
        if is_excluded := self._exclusions.hides_session(row.agent, row.cwd):
            out.messages, out.usages = {}, {}
        fingerprint = packing.storable(out.fingerprint, None) if out.is_complete else ""
        links = [row.identity, *(packing.identity_of(scope, token) for token in out.links)]
        if facts.relation == "fork" and facts.parent:
            links.append(row.parent_identity)
        salt = packing.identity_of(facts.native_id) if reader.global_ids else 1
        update = SessionUpdate(
            row._replace(fingerprint=fingerprint, invalid=out.invalid),
            packing.record_rows(out.messages.values(), salt, self._blocks),
            packing.usage_rows(out.usages.values(), salt),
            links if scope == reader.agent else [],
            out.restarts,
            out.is_complete,
            is_excluded,
        )
        out.messages, out.usages, out.links, out.restarts = {}, {}, set(), False
        return update
