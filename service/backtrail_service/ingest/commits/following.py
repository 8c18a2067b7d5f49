"""Finding the sessions that were touched since a database was last read."""

import io
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from typing import BinaryIO, NamedTuple, Self

from backtrail_service.ingest.commits.btrees import values_of
from backtrail_service.ingest.commits.changed_rows import ChangedRows, changed_rows
from backtrail_service.ingest.commits.wal_file import CannotTellError, Wal, generation_of, read_wal
from backtrail_service.ingest.jobs import Job
from backtrail_service.readers.base import DatabaseReader
from backtrail_service.readers.database import Database
from backtrail_service.sources.opening import open_source
from backtrail_service.sources.stamps import Stamp, stamp_of
from backtrail_service.store.catalogue import ResumePoint

_MARK_PREFIX = "wal "
_MOST_SESSIONS = 500
"""Readers name them all in one query."""
_USUAL_JOB_BYTES = 32 << 10


class Mark(NamedTuple):
    """How far a database's `-wal` went when a reading began. It is stored as the file's checkpoint."""

    run: str
    """Of the daemon. A power cut can take back commits that were read."""
    stamp: Stamp
    """Of the database's own file, which changes when commits are copied into it."""
    generation: int
    commits: int
    checksum: int

    def dump(self) -> str:
        return _MARK_PREFIX + json.dumps(self)

    @classmethod
    def load(cls, checkpoint: str) -> Self | None:
        """Return None for a checkpoint of another kind."""
        if not checkpoint.startswith(_MARK_PREFIX):
            return None
        run, stamp, *rest = json.loads(checkpoint.removeprefix(_MARK_PREFIX))
        return cls(run, Stamp(*stamp), *rest)

    def holds_for(self, stamp: Stamp | None, run: str) -> bool:
        """Whether all that has happened since can still be in the `-wal`."""
        return stamp == self.stamp and run == self.run


class Progress(NamedTuple):
    mark: Mark | None = None
    """Where the next reading can go on."""
    rows: ChangedRows | None = None
    """What has changed since the last; None if that is not known."""


def resuming(job: Job, stored: ResumePoint | None) -> Job:
    """Return the job with what the store has of its file. A few commits are not worth starting a worker for."""
    mark = Mark.load(stored.checkpoint) if stored else None
    if mark and mark.holds_for(job.stamp, job.run):
        return job._replace(resume=stored, size=min(job.size, _USUAL_JOB_BYTES))
    return job._replace(resume=stored)


def progress_since(last: Mark | None, path: str, stamp: Stamp, run: str) -> Progress:
    """Look at a database's files. Call it before the database is opened: closing them drops this process's locks."""
    progress = Progress()
    with suppress(CannotTellError, OSError), ExitStack() as files:
        wal_path = f"{os.path.realpath(path)}-wal"
        wal_file: BinaryIO = files.enter_context(open_source(wal_path)) if os.path.exists(wal_path) else io.BytesIO()
        wal = read_wal(wal_file)
        checksum = wal.commits[-1].checksum if wal.commits else 0
        progress = Progress(Mark(run, stamp, wal.generation, len(wal.commits), checksum))
        if last and last.holds_for(stamp, run):
            database = files.enter_context(open_source(path))
            rows = changed_rows(database, wal_file, wal.commits, _first_unread(last, wal))
            if _has_stood_still(path, stamp, wal_path, wal):
                progress = progress._replace(rows=rows)
    return progress


def _first_unread(last: Mark, wal: Wal) -> int:
    """Return the number of the first commit that the last reading may have missed."""
    # A `-wal` is begun again only when all of it is in the database's file, and that has not changed.
    if not last.commits or wal.generation == (last.generation + 1) % 2**32:
        return 0
    # A commit is in the file before queries can see it, so the last one is looked at again.
    number = last.commits - 1
    if number >= len(wal.commits) or wal.commits[number].checksum != last.checksum:
        raise CannotTellError
    return number


def _has_stood_still(path: str, stamp: Stamp, wal_path: str, wal: Wal) -> bool:
    """Whether no page that was compared can have been overwritten meanwhile."""
    if wal.commits:
        with open_source(wal_path) as file:
            if generation_of(file) != wal.generation:
                return False
    return stamp_of(os.stat(path)) == stamp


async def touched_sessions(reader: type[DatabaseReader], db: Database, rows: ChangedRows) -> set[str] | None:
    """Return the sessions that these rows belong to, or None if all have to be compared."""
    touched: set[str] = set()
    with suppress(CannotTellError, UnicodeDecodeError):
        for table, columns in reader.session_columns.items():
            if table in rows and not rows[table]:
                continue
            listed = await db.rows("SELECT name FROM pragma_table_xinfo(?) WHERE hidden != 2", table)  # 2: not stored
            for value in _values_in(rows, table, [row["name"] for row in listed], columns):
                sessions = reader.sessions_named_by(table, value)
                if sessions is None:
                    return None
                touched.update(sessions)
        if len(touched) <= _MOST_SESSIONS:
            return touched
    return None


def _values_in(rows: ChangedRows, table: str, stored: list[str], columns: tuple[str, ...]) -> Iterator[str]:
    """Yield the texts that a table's changed rows have in these columns. The first must always hold one."""
    if not stored:
        return
    if table not in rows or columns[0] not in stored:  # a view, or a table without row ids
        raise CannotTellError
    for cell in rows[table]:
        row = dict(zip(stored, values_of(cell.record), strict=False))
        for column in columns:
            value = row.get(column)
            if value is None and column != columns[0]:
                continue
            if not isinstance(value, bytes):
                raise CannotTellError
            yield value.decode()
