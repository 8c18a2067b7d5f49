"""What the store knows of sources and files."""

import json
import os
import time
from collections.abc import Collection
from typing import NamedTuple

from backtrail_service.records import Problem
from backtrail_service.sources.listing import Stamp
from backtrail_service.sources.model import Source
from backtrail_service.store.schema import Connection, Flag
from backtrail_service.store.selection import Selection, listed
from backtrail_service.store.transaction import Transaction


class StoredSource(NamedTuple):
    id: int
    path: str
    reading: str
    root: str
    transient: bool
    born: int
    used_at: float


class KnownFile(NamedTuple):
    stamp: Stamp | None
    """None if it has to be read, whatever its stamp."""
    side_files: dict[str, list[int]]
    is_index: bool


class ResumePoint(NamedTuple):
    checkpoint: str = ""
    fingerprints: dict[str, str] | None = None


class Faults(NamedTuple):
    bad_lines: int
    cut_records: int
    problems: list[tuple[int, Problem]]
    """With the number of each one's source."""


def stored_sources(db: Connection) -> list[StoredSource]:
    rows = db.execute("SELECT id, path, reading, root, transient, born, used_at FROM sources")
    return [StoredSource(source, os.fsdecode(path), *rest) for source, path, *rest in rows]


def add_source(tx: Transaction, source: Source) -> None:
    values = (os.fsencode(source.path), source.reading, source.root, source.transient, tx.change, time.time())
    tx.db.execute("INSERT OR IGNORE INTO sources VALUES (NULL, ?, ?, ?, ?, ?, ?)", values)
    tx.changes_sources = True


def note_use(tx: Transaction, sources: Collection[int]) -> None:
    tx.db.execute(f"UPDATE sources SET used_at = ? WHERE id IN {listed(sources)}", (time.time(),))
    tx.changes_sources = True


def known_files(db: Connection, source: int, readers: str) -> dict[str, KnownFile]:
    """`readers` names today's versions. What others read has to be read again."""
    known = {}
    query = "SELECT path, iif(readers = ?, stamps, ''), is_index FROM files WHERE source = ? AND NOT gone"
    for path, stamps, is_index in db.execute(query, (readers, source)):
        stamp, side_files = json.loads(stamps) if stamps else (None, {})
        known[os.fsdecode(path)] = KnownFile(stamp and tuple(stamp), side_files, is_index)
    return known


def resume_points(db: Connection, source: int, readers: str, paths: Collection[str]) -> dict[str, ResumePoint]:
    points = {}
    for path in paths:
        query = "SELECT id, checkpoint FROM files WHERE source = ? AND path = ? AND readers = ?"
        for file, checkpoint in db.execute(query, (source, os.fsencode(path), readers)).fetchall():
            fingerprints = db.execute(
                "SELECT slot, fingerprint FROM sessions WHERE file = ? AND fingerprint != ''", (file,)
            )
            points[path] = ResumePoint(checkpoint, dict(fingerprints))
    return points


def has_sessions(db: Connection, source: int) -> bool:
    return bool(db.execute("SELECT 1 FROM sessions WHERE source = ? LIMIT 1", (source,)).fetchone())


def faults(db: Connection, selection: Selection) -> Faults:
    """Bad lines count against the selected sessions only; what is wrong with whole files, against all."""
    files = db.execute(f"""
        SELECT source, path, problem, invalid FROM files INDEXED BY files_with_faults
        WHERE (invalid > 0 OR problem != '') AND +source IN {listed(selection.sources)} ORDER BY source, path
    """).fetchall()
    bad_lines, cut = db.execute(
        f"""SELECT (SELECT total(invalid) FROM sessions s INDEXED BY sessions_with_faults
                    WHERE invalid > 0 AND {selection.of_sessions}),
                   (SELECT count(*) FROM records r INDEXED BY records_cut CROSS JOIN sessions s ON s.id = r.session
                    WHERE flags & {Flag.CUT:d} AND {selection.of_sessions})""",
        selection.parameters,
    ).fetchone()
    if selection.sessions is None:
        bad_lines += sum(invalid for *_, invalid in files)
    problems = [(source, Problem(os.fsdecode(path), reason)) for source, path, reason, _ in files if reason]
    return Faults(int(bad_lines), cut, problems)
