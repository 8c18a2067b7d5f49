"""Running readers over files. A file that fails is reported, and the others are read."""

import asyncio
import os
import sqlite3
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from backtrail_service.ingest.batching import Batcher
from backtrail_service.ingest.checkpoint import Checkpoint, PrefixHash, edge_hash
from backtrail_service.readers.base import READER_FAULTS, DatabaseReader, DocumentReader, LineReader, Reader
from backtrail_service.readers.choice import GENERIC, candidates, choose_reader, format_of
from backtrail_service.readers.database import Database
from backtrail_service.readers.generic.jsonl import JsonlReader
from backtrail_service.readers.lines import Lines, UnreadableError
from backtrail_service.readers.log import Log
from backtrail_service.readers.transcript import Transcript
from backtrail_service.records import Time
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.formats import format_by_suffix
from backtrail_service.sources.listing import stamp_of
from backtrail_service.sources.model import Source
from backtrail_service.store.catalogue import ResumePoint
from backtrail_service.store.write import packing
from backtrail_service.store.write.batch import Batch, FileUpdate, Upkeep

# Raise it when code that all readers share improves, and files still on disk are read again.
_SHARED_VERSION = 1
_CLOCK_TICK_NS = 10_000_000
_CHANGE_COUNTER = slice(24, 28)  # in the header of a SQLite database


class Job(NamedTuple):
    path: str
    is_index: bool
    size: int
    """About how many bytes there are to read."""
    resume: ResumePoint = ResumePoint()
    run: str = uuid.uuid4().hex
    """Names this run of the daemon, also to a worker, which is sent the job."""


def reader_versions(source: Source) -> str:
    versions = (f"{reader.stored_name} {reader.version}" for reader in (*candidates(source), *GENERIC.values()))
    return f"{packing.identity_of(str(_SHARED_VERSION), *versions):x}"


def read_files(emit: Callable[[Batch], None], jobs: Sequence[Job], source: Source, exclusions: Exclusions) -> None:
    batcher, versions = Batcher(emit, exclusions), reader_versions(source)
    for job in jobs:
        _FileReading(job, source, versions, batcher).run()
        if batcher.is_full:
            batcher.flush()
    batcher.flush()


class _FileReading:
    def __init__(self, job: Job, source: Source, versions: str, batcher: Batcher) -> None:
        self._job = job
        self._versions = versions
        self._batcher = batcher
        self._log = Log(job.path, source, job.resume.fingerprints)
        self._reader: type[Reader] = Reader
        self._stamp = (0, 0, 0, 0)
        self._checkpoint = job.resume.checkpoint
        self._prefix_hash = PrefixHash()
        self._revision = 0
        self._has_yielded = False
        self._reported_bytes = 0

    def run(self) -> None:
        log, failure, may_pass = self._log, "", False
        try:
            self._read()
        except (OSError, sqlite3.OperationalError) as error:
            failure, may_pass = f"cannot be read: {getattr(error, 'strerror', None) or error}", True
        except sqlite3.DatabaseError as error:
            failure = f"is damaged: {error}"
        except UnreadableError as error:
            failure = str(error)
        except RecursionError:
            failure = "is nested too deeply"
        except MemoryError:
            failure = "needs more memory than the daemon may take"
        except READER_FAULTS as error:
            failure = f"has a shape that its reader does not expect ({type(error).__name__})"
        if failure and not self._stamp[0] and not os.path.lexists(log.path):
            return  # gone since it was listed; the next listing will miss it
        update = self._update(self._job.size, [out for out in log.transcripts.values() if out.is_complete])
        update.side_files = None if may_pass else log.side_files
        if failure:
            log.notes.insert(0, failure)
            update.invalid += not may_pass and not self._job.is_index
        else:
            update.slots = [packing.storable(slot) for slot in log.slots]
            update.labels = list(map(packing.label_row, log.labels)) if self._job.is_index else None
            self._report_if_barren()
        update.problem = packing.storable("; ".join(log.notes))

    def _read(self) -> None:
        log = self._log
        self._stamp = stamp_of(os.stat(log.path))
        # A write in the same tick of the clock would leave the stamp as it is, and never be noticed.
        if (tick_left := self._stamp[3] + _CLOCK_TICK_NS - time.time_ns()) > 0:
            time.sleep(min(tick_left, _CLOCK_TICK_NS) / 1e9)
        if format_of(log) == "sqlite":
            log.depend_on(f"{os.path.realpath(log.path)}-wal")
            self._revision = int.from_bytes(log.head(_CHANGE_COUNTER.stop)[_CHANGE_COUNTER])
        saved = Checkpoint.load(self._checkpoint) if self._checkpoint else None
        known = [reader for reader in candidates(log.source) if saved and reader.stored_name == saved.reader]
        if saved and known and issubclass(known[0], LineReader) and self._read_lines(known[0], saved):
            return
        reader = choose_reader(log, self._job.is_index)
        if reader is None:
            return
        self._reader = reader
        if issubclass(reader, LineReader):
            # A file of no known agent may yet grow into one's shape, so its reader is chosen every time.
            is_same = saved is not None and reader is JsonlReader and saved.reader == reader.stored_name
            if not (is_same and self._read_lines(reader, saved)):
                self._read_lines(reader, None)
            return
        log.on_growth, self._checkpoint = self._flush_when_full, ""
        if issubclass(reader, DatabaseReader):
            asyncio.run(self._read_database(reader()))
        elif issubclass(reader, DocumentReader) and self._stamp[1]:
            reader().read(log)
        for out in log.transcripts.values():
            out.is_complete = True

    async def _read_database(self, reader: DatabaseReader) -> None:
        async with Database(self._log.path) as db:
            await reader.read(db, self._log)

    def _read_lines(self, reader_type: type[LineReader], saved: Checkpoint | None) -> bool:
        """False if the checkpoint turns out not to hold."""
        log, batcher = self._log, self._batcher
        with open(log.path, "rb", buffering=1 << 18) as file:
            if saved and not saved.holds_for(file, self._stamp, self._job.run):
                return False
            lines = Lines(file, log.path, saved.offset, saved.line) if saved else Lines(file, log.path)
            if saved and saved.lacks_line_end and not lines.finish_line():
                return False
            self._reader, reader, out, log.on_growth = (reader_type, reader_type(), log.transcript(), batcher.grow)
            if saved:
                self._restore(saved, reader, lines, out)
            else:
                self._call_hook(reader.begin, out)
            start, self._checkpoint = lines.position, ""
            try:
                for row in () if lines.lacks_line_end else lines:
                    try:
                        if row is None:
                            out.invalid += 1
                        else:
                            reader.read(row, lines.line, out)
                    except READER_FAULTS:
                        out.invalid += 1
                    if batcher.is_full:
                        self._report_odd_times([out])
                        self._save(file, reader, lines, out)
                        self._update(lines.position - start, [out])
                        batcher.flush()
            except UnreadableError:
                out.is_complete = True  # what came before the damage is all there is
                raise
            self._report_odd_times([out])
            lasting_notes = list(log.notes)
            self._call_hook(reader.catch_up, out)
            self._save(file, reader, lines, out, lasting_notes)
            log.report_on(lines)
        out.is_complete = True
        return True

    def _call_hook(self, hook: Callable[[Log, Transcript], None], out: Transcript) -> None:
        """Call a reader's `begin` or `catch_up`. If it fails, the rows of the file are still worth having."""
        try:
            hook(self._log, out)
        except OSError:
            raise  # may pass, and then the file is tried again
        except UnreadableError as error:
            self._log.report(f"has a file beside it that {error}")
        except READER_FAULTS as error:
            self._log.report(f"is read only in part: its reader failed in {hook.__name__} ({type(error).__name__})")

    def _restore(self, saved: Checkpoint, reader: LineReader, lines: Lines, out: Transcript) -> None:
        vars(reader).update(saved.state)
        self._prefix_hash = saved.prefix_hash or PrefixHash()
        out.session, out.opening, out.echo_calls = saved.session, saved.opening, saved.echo_calls
        out.invalid, out.restarts = saved.invalid, False
        lines.oversized, self._has_yielded, self._log.notes = saved.oversized, saved.has_yielded, saved.notes
        for path in saved.side_files:
            self._log.depend_on(path)

    def _save(
        self, file: BinaryIO, reader: LineReader, lines: Lines, out: Transcript, notes: list[str] | None = None
    ) -> None:
        self._checkpoint = ""
        offset = lines.resume_offset
        if offset is None:
            return
        self._prefix_hash = self._prefix_hash.extended_to(file, offset)
        checkpoint = Checkpoint(
            stamp=self._stamp,
            offset=offset,
            witness=edge_hash(file, offset),
            prefix_hash=self._prefix_hash,
            run=self._job.run,
            line=lines.line,
            lacks_line_end=lines.lacks_line_end,
            reader=reader.stored_name,
            state=vars(reader),
            session=out.session,
            opening=out.opening,
            echo_calls=out.echo_calls,
            invalid=out.invalid,
            oversized=lines.oversized,
            has_yielded=self._has_yielded or bool(out.messages),
            notes=self._log.notes if notes is None else notes,
            side_files=list(self._log.side_files),
        )
        # A reader whose state is no JSON reads the file from its start each time.
        with suppress(TypeError, ValueError):
            self._checkpoint = checkpoint.dump()

    def _flush_when_full(self, size: int) -> None:
        self._batcher.grow(size)
        if self._batcher.is_full:
            transcripts = self._log.transcripts
            self._update(0, [out for out in transcripts.values() if out.messages or out.is_complete])
            self._batcher.flush()
            for slot in [slot for slot, out in transcripts.items() if out.is_complete]:
                del transcripts[slot]

    def _update(self, done_bytes: int, transcripts: list[Transcript]) -> FileUpdate:
        log = self._log
        self._has_yielded |= any(out.messages for out in transcripts)
        self._report_odd_times(transcripts)
        update = FileUpdate(
            log.path, self._stamp, self._versions, self._job.is_index, None, self._checkpoint, log.invalid
        )
        for out in transcripts:
            try:
                update.sessions.append(self._batcher.pack(out, log, self._reader))
            except READER_FAULTS as error:  # a reader passed on a value of the wrong type
                log.report(f"has a session of a shape that its reader does not expect ({type(error).__name__})")
        update.is_generic = self._reader in GENERIC.values()
        update.upkeep = self._upkeep()
        update.revision = self._revision
        self._batcher.add(update)
        self._batcher.log_bytes += max(done_bytes - self._reported_bytes, 0)
        self._reported_bytes = max(done_bytes, self._reported_bytes)
        return update

    def _upkeep(self) -> Upkeep:
        if issubclass(self._reader, DatabaseReader):
            return Upkeep.DATABASE
        if not issubclass(self._reader, DocumentReader):
            return Upkeep.APPENDED
        if format_by_suffix(self._log.path) == "jsonl":
            return Upkeep.JOURNAL
        return Upkeep.SAVED

    def _report_odd_times(self, transcripts: list[Transcript]) -> None:
        """Agents keep to one spelling, but people do not."""
        times = (message.time for out in transcripts for message in out.messages.values())
        dated = (time for time in times if isinstance(time, Time))  # a plugin may pass anything
        if not self._reader.global_ids and any(time.written and not time.instant for time in dated):
            self._log.report("has times that are ambiguous or unknown, which filters miss; write 2026-03-01T09:00Z")

    def _report_if_barren(self) -> None:
        log = self._log
        has_stored_sessions = len(log.slots) > len(log.transcripts)
        if self._stamp[1] and not (self._has_yielded or has_stored_sessions or self._job.is_index or log.may_be_empty):
            if issubclass(self._reader, LineReader) and log.transcript().invalid:
                log.notes.insert(0, "holds no message: it needs one JSON object a line, in UTF-8")
            elif not log.notes:
                log.report("holds no message in a form that is known")
