"""Turning conversations into a batch that has only what the store lacks. An import never takes a message away."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from backtrail_service.imports.export import Export
from backtrail_service.ingest.batching import BATCH_TEXT, Batcher
from backtrail_service.readers.exports.base import ExportReader
from backtrail_service.readers.log import Log
from backtrail_service.readers.shapes.odd_rows import skip_if_odd
from backtrail_service.readers.transcript import Transcript
from backtrail_service.readers.values import as_row
from backtrail_service.records import Message
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.model import Source
from backtrail_service.sources.stamps import stamp_of
from backtrail_service.store.write import packing
from backtrail_service.store.write.batch import Batch, FileUpdate
from backtrail_service.store.write.importing import Imported

_ITEMS_A_BATCH = 500


@dataclass
class SessionCounts:
    added: int = 0
    extended: int = 0
    present: int = 0
    purged: int = 0
    empty: int = 0


class Merger:
    """Goes through an export in portions. Call `read_some`, and then `pack`, until `is_finished`."""

    def __init__(self, export: Export, items: Iterator[object], reader: ExportReader, source: Source) -> None:
        self.sessions = SessionCounts()
        self.messages = 0
        self.unreadable = 0
        self.is_finished = False
        self._export = export
        self._items = items
        self._reader = reader
        self._log = Log(str(export.path), source)
        self._log.on_growth = self._grow
        self._size = 0

    def read_some(self) -> dict[int, Transcript]:
        """Read the next conversations, and return them by identity."""
        log = self._log
        self._size = 0
        for count, item in enumerate(self._items, 1):
            with skip_if_odd(log):
                self._read(item)
            if self._size >= BATCH_TEXT or count >= _ITEMS_A_BATCH:
                break
        else:
            self.is_finished = True
        portion = {packing.identity_of(self._reader.agent, slot): out for slot, out in log.transcripts.items()}
        self.unreadable += log.invalid + sum(out.invalid for out in portion.values())
        log.transcripts = {}
        log.invalid = 0
        return portion

    def pack(
        self, portion: Mapping[int, Transcript], stored: Mapping[int, Imported], purged: Collection[int]
    ) -> list[Batch]:
        """Return what is new in a portion. The rest is not even packed, or a purge would miss that copy of it."""
        batches: list[Batch] = []
        batcher = Batcher(batches.append, Exclusions())
        for identity, out in portion.items():
            before = stored.get(identity)
            if identity in purged:
                self.sessions.purged += 1
            elif not out.messages:
                self.sessions.empty += 1
            elif before is None:
                self.sessions.added += 1
                self._add(batcher, out, self._log.path)
            else:
                self._extend(batcher, out, before)
        batcher.flush()
        return batches

    def _grow(self, size: int) -> None:
        self._size += size

    def _read(self, item: object) -> None:
        conversation = as_row(item)
        name = self._reader.id_of(conversation)
        if not name or not self._reader.claims(conversation):
            self._log.invalid += 1
            return
        with self._log.transcript(name) as out:
            out.session.native_id = name
            self._reader.read(conversation, out)
            instants = (message.time.instant for message in out.messages.values())
            out.fingerprint = str(max([self._reader.changed(conversation).instant, *instants]))

    def _extend(self, batcher: Batcher, out: Transcript, before: Imported) -> None:
        salt = packing.identity_of(out.session.native_id)
        # A reply may have been unfinished when the earlier export was made.
        out.messages = {
            key: message
            for key, message in out.messages.items()
            if _text_bytes(message) > before.sizes.get(packing.message_key(message, salt), -1)
        }
        out.slot = before.slot
        out.restarts = False
        if int(out.fingerprint or 0) < before.changed:  # the older export knows of no later title
            out.session.title = before.title
            out.fingerprint = str(before.changed)
        if out.messages:
            self.sessions.extended += 1
        else:
            self.sessions.present += 1
        if out.messages or out.session.title.strip() != before.title:
            self._add(batcher, out, before.path)

    def _add(self, batcher: Batcher, out: Transcript, path: str) -> None:
        self.messages += sum(message.counted for message in out.messages.values())
        out.invalid = 0  # the import reports them once; no later reading could mend them
        session = batcher.pack(out, self._log, type(self._reader))
        stamp = stamp_of(self._export.status)._replace(inode=0)  # or a log that reuses the inode would pass for it
        batcher.add(FileUpdate(path, stamp, readers="", sessions=[session]))


def _text_bytes(message: Message) -> int:
    return sum(len(piece.text.encode(errors="replace")) for piece in message.pieces)
