"""Gathering what readers produce into batches of bounded size."""

from collections.abc import Callable

from backtrail_service.readers.base import READER_FAULTS, DatabaseReader, Reader
from backtrail_service.readers.log import Log
from backtrail_service.readers.transcript import Transcript
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.store.blocks import BlockPacker
from backtrail_service.store.write import packing
from backtrail_service.store.write.batch import (
    Batch,
    FileUpdate,
    PackedRecord,
    PackedUsage,
    SessionUpdate,
    UnchangedFile,
)
from backtrail_service.store.write.signals import signals_of

BATCH_TEXT = 8 << 20


class Batcher:
    """Collects the updates of files, and emits them as one batch at each `flush`."""

    def __init__(self, emit: Callable[[Batch], None], exclusions: Exclusions) -> None:
        self._emit = emit
        self._exclusions = exclusions
        self._begin()

    def _begin(self) -> None:
        self._files: list[FileUpdate] = []
        self._blocks = BlockPacker()
        self._unchanged: list[UnchangedFile] = []
        self._size = 0
        self.log_bytes = 0
        """How much of the files the batch covers."""

    def grow(self, size: int) -> None:
        """Count text that a reader has gathered for this batch."""
        self._size += size

    @property
    def is_full(self) -> bool:
        return self._size >= BATCH_TEXT

    def add(self, update: FileUpdate) -> None:
        self._files.append(update)

    def add_unchanged(self, file: UnchangedFile, log_bytes: int) -> None:
        self._unchanged.append(file)
        self.log_bytes += log_bytes

    def flush(self) -> None:
        if self._files or self._unchanged:
            self._emit(Batch(self._files, self._blocks.finish(), self.log_bytes, self._unchanged))
        self._begin()

    def pack(self, out: Transcript, log: Log, reader: type[Reader]) -> SessionUpdate:
        """Take what a transcript has gathered since it was last packed."""
        facts = out.session
        # An agent's ids hold wherever the file lies; any other holds only within its file.
        scope = reader.agent if reader.global_ids and facts.native_id else f"{log.path}\0{out.slot}"
        row = packing.session_row(facts, out.slot, scope, reader.agent or log.source.agent, out.opening)
        is_excluded = self._exclusions.hides_session(row.agent, row.cwd)
        if is_excluded:
            out.messages = {}
            out.usages = {}
        fingerprint = packing.storable(out.fingerprint, None) if out.is_complete else ""
        links = [row.identity, *(packing.identity_of(scope, token) for token in out.links)]
        if facts.relation == "fork" and facts.parent:
            links.append(row.parent_identity)
        salt = packing.identity_of(facts.native_id) if reader.global_ids else 1
        try:
            late_outcomes = packing.outcome_rows(out.late_outcomes)
            signals = signals_of(out.messages.values(), salt, reader.marks_turn_ends, out.restarts)
            records, usage = self._rows(out, salt)
        except READER_FAULTS:
            _drop_malformed(out, salt)
            late_outcomes = packing.outcome_rows(out.late_outcomes)
            signals = signals_of(out.messages.values(), salt, reader.marks_turn_ends, out.restarts)
            records, usage = self._rows(out, salt)
        has_ids = issubclass(reader, DatabaseReader) or any(message.copyable for message in out.messages.values())
        update = SessionUpdate(
            row=row._replace(fingerprint=fingerprint, invalid=out.invalid),
            records=records,
            usage=usage,
            links=links if scope == reader.agent else [],
            restarts=out.restarts,
            is_complete=out.is_complete,
            is_excluded=is_excluded,
            has_stable_keys=has_ids,
            late_outcomes=late_outcomes,
            signals=signals,
        )
        out.messages = {}
        out.usages = {}
        out.open_calls = {}
        out.late_outcomes = {}
        out.links = set()
        out.restarts = False
        return update

    def _rows(self, out: Transcript, salt: int) -> tuple[list[PackedRecord], list[PackedUsage]]:
        usage = packing.usage_rows(out.usages.values(), salt)
        return packing.record_rows(out.messages.values(), salt, self._blocks), usage


def _drop_malformed(out: Transcript, salt: int) -> None:
    """Count as bad lines the messages and requests in which a reader passed on a value of the wrong type."""
    for key, message in list(out.messages.items()):
        try:
            packing.record_rows([message], salt, BlockPacker())
            signals_of([message], salt, marks_turn_ends=False, restarts=False)
        except READER_FAULTS:
            del out.messages[key]
            out.invalid += 1
    for call_id, outcome in list(out.late_outcomes.items()):
        try:
            packing.outcome_rows({call_id: outcome})
        except READER_FAULTS:
            del out.late_outcomes[call_id]
            out.invalid += 1
    for key, usage in list(out.usages.items()):
        try:
            packing.usage_rows([usage], salt)
        except READER_FAULTS:
            del out.usages[key]
            out.invalid += 1
