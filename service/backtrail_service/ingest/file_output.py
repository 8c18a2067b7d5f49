"""Turning what a reader has gathered from one file into updates for the store."""

from collections.abc import Sequence

from backtrail_service.ingest.batching import Batcher
from backtrail_service.ingest.jobs import Job
from backtrail_service.readers.base import READER_FAULTS, DatabaseReader, DocumentReader, Reader
from backtrail_service.readers.choice import GENERIC
from backtrail_service.readers.log import Log
from backtrail_service.readers.transcript import Transcript
from backtrail_service.records import Time
from backtrail_service.sources.formats import format_by_suffix
from backtrail_service.sources.stamps import Stamp
from backtrail_service.store.write.batch import FileUpdate, Upkeep

NO_STAMP = Stamp(inode=0, size=0, mtime_ns=0, ctime_ns=0)


class FileOutput:
    """The state of one file's reading. Each update records it, so it must at any time be safe to resume from."""

    def __init__(self, job: Job, log: Log, batcher: Batcher, candidates_hash: str) -> None:
        self.job = job
        self.log = log
        self.batcher = batcher
        self.stamp = NO_STAMP
        self.revision = 0
        """A database's own count of its changes."""
        self.reader: type[Reader] = Reader
        self.has_yielded = False
        """Whether the file has given a message, in this reading or before its checkpoint."""
        self.lacks_fingerprint = False
        """Whether a session was given that has to be read again each time."""
        # Until a reader takes the file over, these stay as the store has them.
        self.checkpoint = job.resume.checkpoint if job.resume else ""
        self.reader_mark = job.resume.reader_mark if job.resume else ""
        self.candidates_hash = job.resume.candidates_hash if job.resume else candidates_hash
        self._reported_bytes = 0

    def add_update(self, transcripts: Sequence[Transcript], done_bytes: int) -> FileUpdate:
        """Move what these transcripts hold into the batch. `done_bytes` is how much of the job is then done."""
        log = self.log
        if any(out.messages for out in transcripts):
            self.has_yielded = True
        if any(out.is_complete and not out.fingerprint for out in transcripts):
            self.lacks_fingerprint = True
        self.report_odd_times(transcripts)
        update = FileUpdate(
            path=log.path,
            stamp=self.stamp,
            readers=self.candidates_hash,
            reader_mark=self.reader_mark,
            is_index=self.job.is_index,
            is_generic=self.reader in GENERIC.values(),
            checkpoint=self.checkpoint,
            invalid=log.invalid,
            upkeep=self._upkeep(),
            revision=self.revision,
        )
        for out in transcripts:
            try:
                update.sessions.append(self.batcher.pack(out, log, self.reader))
            except READER_FAULTS as error:  # a reader passed on a value of the wrong type
                log.report(f"has a session of a shape that its reader does not expect ({type(error).__name__})")
        self.batcher.add(update)
        if done_bytes > self._reported_bytes:
            self.batcher.log_bytes += done_bytes - self._reported_bytes
            self._reported_bytes = done_bytes
        return update

    def flush_when_full(self, added_size: int) -> None:
        """Count text that a document or a database has given, and send the batch off once it is full."""
        self.batcher.grow(added_size)
        if not self.batcher.is_full:
            return
        transcripts = self.log.transcripts
        self.add_update([out for out in transcripts.values() if out.messages or out.is_complete], done_bytes=0)
        self.batcher.flush()
        finished_slots = [slot for slot, out in transcripts.items() if out.is_complete]
        for slot in finished_slots:
            del transcripts[slot]

    def report_odd_times(self, transcripts: Sequence[Transcript]) -> None:
        """Report times that could not be understood. Agents keep to one spelling, but people do not."""
        if self.reader.global_ids:
            return
        times = (message.time for out in transcripts for message in out.messages.values())
        dated = (time for time in times if isinstance(time, Time))  # a plugin may pass anything
        if any(time.written and not time.instant for time in dated):
            self.log.report("has times that are ambiguous or unknown, which filters miss; write 2026-03-01T09:00Z")

    def _upkeep(self) -> Upkeep:
        if issubclass(self.reader, DatabaseReader):
            return Upkeep.DATABASE
        if not issubclass(self.reader, DocumentReader):
            return Upkeep.APPENDED
        if format_by_suffix(self.log.path) == "jsonl":
            return Upkeep.JOURNAL
        return Upkeep.SAVED
