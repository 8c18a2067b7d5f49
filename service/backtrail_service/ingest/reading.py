"""Running readers over files. A file that fails is reported, and the others are read."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable
from typing import NamedTuple

from backtrail_service.ingest import line_reading, versions, wal
from backtrail_service.ingest.batching import Batcher
from backtrail_service.ingest.checkpoint import Checkpoint
from backtrail_service.ingest.commits.following import Mark, progress_since, touched_sessions
from backtrail_service.ingest.file_output import NO_STAMP, FileOutput
from backtrail_service.ingest.jobs import Job, SourceJobs
from backtrail_service.readers.base import READER_FAULTS, DatabaseReader, DocumentReader, LineReader, Reader
from backtrail_service.readers.choice import candidates, choose_reader, format_of
from backtrail_service.readers.database import Database
from backtrail_service.readers.generic.jsonl import JsonlReader
from backtrail_service.readers.lines import UnreadableError
from backtrail_service.readers.log import Log
from backtrail_service.sources.model import Source
from backtrail_service.sources.refusals import cause_of
from backtrail_service.sources.stamps import seconds_until_distinct, side_files_differ, stamp_of
from backtrail_service.store.catalogue import ResumePoint
from backtrail_service.store.write import packing
from backtrail_service.store.write.batch import Batch, UnchangedFile

_CHANGE_COUNTER = slice(24, 28)  # in the header of a SQLite database


def read_files(emit: Callable[[Batch], None], work: SourceJobs) -> None:
    """Read the files in order, and emit what they hold in batches. This runs in a thread or in a worker."""
    batcher = Batcher(emit, work.exclusions)
    candidates_hash = versions.candidates_hash(work.source)
    for job in work.jobs:
        _FileReading(job, work.source, candidates_hash, batcher).run()
        if batcher.is_full:
            batcher.flush()
    batcher.flush()


class _Failure(NamedTuple):
    reason: str
    may_pass: bool = False
    """Another try may succeed though the file has not changed."""


def _failure_of(error: BaseException) -> _Failure:
    match error:
        case OSError() | sqlite3.OperationalError():
            cause = cause_of(error) if isinstance(error, OSError) else error
            return _Failure(f"cannot be read: {cause}", may_pass=True)
        case sqlite3.DatabaseError():
            return _Failure(f"is damaged: {error}")
        case UnreadableError():
            return _Failure(str(error))
        case RecursionError():
            return _Failure("is nested too deeply")
        case MemoryError():
            return _Failure("needs more memory than the daemon may take")
    return _Failure(f"has a shape that its reader does not expect ({type(error).__name__})")


class _FileReading:
    """Chooses how one file is read, and tells the store how that ended."""

    def __init__(self, job: Job, source: Source, candidates_hash: str, batcher: Batcher) -> None:
        self._job = job
        self._candidates_hash = candidates_hash
        self._log = Log(job.path, source, job.resume.fingerprints if job.resume else None)
        self._output = FileOutput(job, self._log, batcher, candidates_hash)
        self._began_ns = time.time_ns()
        self._mark: Mark | None = None

    def run(self) -> None:
        failure = None
        try:
            self._take_stamps()
            if self._needs_no_reading():
                return
            self._read()
        except READER_FAULTS as error:
            failure = _failure_of(error)
        if failure and self._output.stamp == NO_STAMP and not os.path.lexists(self._log.path):
            return  # gone since it was listed; the next listing will miss it
        self._finish(failure)

    def _take_stamps(self) -> None:
        """Note the state of the file before any of it is read, so that a later change cannot be missed."""
        log = self._log
        prefetched = self._job.prefetched
        if prefetched:
            self._output.stamp = prefetched.stamp
            if not prefetched.tail_offset:
                log.content = prefetched.tail
        else:
            self._output.stamp = stamp_of(os.stat(log.path))
            if pause_s := seconds_until_distinct(self._output.stamp):
                time.sleep(pause_s)
        if format_of(log) == "sqlite":
            log.depend_on(f"{os.path.realpath(log.path)}-wal")
            # Only archiving needs the counter. Opening the daemon's own memory.db here would drop its locks.
            if log.source.kind == "session" and not log.source.transient:
                self._output.revision = int.from_bytes(log.head(_CHANGE_COUNTER.stop)[_CHANGE_COUNTER])

    def _needs_no_reading(self) -> bool:
        """After an upgrade, keep what the store has of the file if its own reader is as it was.

        Return True if the file has not changed either.
        """
        stored = self._job.resume
        if stored is None or stored.candidates_hash == self._candidates_hash:
            return False
        reader = choose_reader(self._log, self._job.is_index)
        is_same_reader = versions.was_read_by(reader, stored)
        if is_same_reader and self._is_as_stored(stored):
            unchanged = UnchangedFile(self._log.path, versions.reader_mark(reader), stored.known)
            self._output.batcher.add_unchanged(unchanged, self._job.size)
            return True
        if not is_same_reader:
            self._output.checkpoint = ""
            self._log.forget_fingerprints()
        self._output.candidates_hash = self._candidates_hash
        self._output.reader_mark = versions.reader_mark(reader)
        return False

    def _is_as_stored(self, stored: ResumePoint) -> bool:
        """Whether the file is unchanged, and choosing its reader brought up no complaint and no other file."""
        return (
            stored.known.stamp == self._output.stamp
            and not (stored.has_problem or self._log.notes)
            and self._log.side_files.keys() <= stored.known.side_files.keys()
            and not side_files_differ(stored.known.side_files)
        )

    def _read(self) -> None:
        output = self._output
        last_mark = Mark.load(output.checkpoint)
        if last_mark:
            output.checkpoint = ""
        saved = Checkpoint.load(output.checkpoint) if output.checkpoint else None
        if saved and self._resume_as_agent(saved):
            return
        reader = choose_reader(self._log, self._job.is_index)
        output.reader_mark = versions.reader_mark(reader)
        if reader is None:
            return
        output.reader = reader
        # A file of no known agent may yet grow into one's shape, so it resumes only after the choice.
        is_still_generic = saved is not None and reader is JsonlReader and saved.reader == reader.stored_name
        if saved and is_still_generic and line_reading.resume(output, JsonlReader, saved):
            return
        if issubclass(reader, LineReader):
            line_reading.read_from_start(output, reader)
        else:
            self._read_whole(reader, last_mark)

    def _resume_as_agent(self, saved: Checkpoint) -> bool:
        """Go on with the agent's reader that made the checkpoint. Return False if that cannot be done."""
        for reader in candidates(self._log.source):
            if reader.stored_name == saved.reader and issubclass(reader, LineReader):
                self._output.reader_mark = versions.reader_mark(reader)
                return line_reading.resume(self._output, reader, saved)
        return False

    def _read_whole(self, reader: type[Reader], last_mark: Mark | None) -> None:
        self._log.on_growth = self._output.flush_when_full
        self._output.checkpoint = ""
        if issubclass(reader, DatabaseReader):
            asyncio.run(self._read_database(reader, last_mark))
        elif issubclass(reader, DocumentReader) and self._output.stamp.size:
            reader().read(self._log)
        for out in self._log.transcripts.values():
            out.is_complete = True

    async def _read_database(self, reader: type[DatabaseReader], last_mark: Mark | None) -> None:
        """Read the sessions that were touched since the mark, or else have the reader compare them all."""
        log = self._log
        rows = None
        stored = self._job.resume
        if reader.session_columns and not log.source.transient:
            usable_mark = last_mark if stored and self._has_only_new_commits(stored) else None
            self._mark, rows = progress_since(usable_mark, log.path, self._output.stamp, self._job.run)
        async with Database(log.path) as db:
            touched = None if rows is None else await touched_sessions(reader, db, rows)
            if stored and touched is not None:
                log.keep_all_but(touched)
                log.side_files = stored.known.side_files | log.side_files
            await reader().read(db, log)

    def _has_only_new_commits(self, stored: ResumePoint) -> bool:
        """Whether the reader, and the other files that it looked at, are as they were."""
        others = {path: stamp for path, stamp in stored.known.side_files.items() if not path.endswith("-wal")}
        return stored.reader_mark == self._output.reader_mark and not side_files_differ(others)

    def _finish(self, failure: _Failure | None) -> None:
        """Add the file's last update. Only a reading without failure may say which sessions the file holds."""
        log = self._log
        complete = [out for out in log.transcripts.values() if out.is_complete]
        update = self._output.add_update(complete, done_bytes=self._job.size)
        if failure is None or not failure.may_pass:
            update.side_files = wal.distrusting_young_wals(log.side_files, self._began_ns)
        if failure:
            log.notes.insert(0, failure.reason)
            if not failure.may_pass and not self._job.is_index:
                update.invalid += 1
        else:
            update.slots = [packing.storable(slot) for slot in log.slots]
            if self._job.is_index:
                update.labels = [packing.label_row(label) for label in log.labels]
            self._report_if_without_messages()
        update.problem = packing.storable("; ".join(log.notes))
        # Complaints are not kept by session, so only a reading of all sessions can make them again.
        if self._mark and not (update.problem or update.invalid or self._output.lacks_fingerprint):
            update.checkpoint = self._mark.dump()

    def _report_if_without_messages(self) -> None:
        log = self._log
        has_stored_sessions = len(log.slots) > len(log.transcripts)
        may_be_empty = self._job.is_index or log.may_be_empty or not self._output.stamp.size
        if self._output.has_yielded or has_stored_sessions or may_be_empty:
            return
        if issubclass(self._output.reader, LineReader) and log.transcript().invalid:
            log.notes.insert(0, "holds no message: it needs one JSON object a line, in UTF-8")
        elif not log.notes:
            log.report("holds no message in a form that is known")
