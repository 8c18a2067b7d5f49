"""What the store knows of sources and files."""

import json
import os
import time
from collections.abc import Collection
from typing import NamedTuple

from backtrail_service.records import Problem, Project
from backtrail_service.results import FileProblem, ReadErrors
from backtrail_service.sources.model import Source
from backtrail_service.sources.named import NamedFolder
from backtrail_service.sources.stamps import SideStamp, Stamp
from backtrail_service.store.read.sessions import PROJECT, labelled
from backtrail_service.store.schema import Connection, Flag
from backtrail_service.store.selection import Selection, listed
from backtrail_service.store.write.batch import KnownFile, UnchangedFile
from backtrail_service.store.write.transaction import Transaction


class StoredSource(NamedTuple):
    id: int
    path: str
    read_key: str
    root: str
    transient: bool
    used_at: float
    exclusions: str

    def as_source(self, name: str) -> Source:
        """Return a source that the store takes for this one."""
        root, file_format, kind, options, transient = json.loads(self.read_key)
        options = tuple(map(tuple, options))
        return Source(name, kind, file_format, self.path, root=root, options=options, transient=transient)


class Origin(NamedTuple):
    """The facts by which a config may exclude a session."""

    session: int
    path: str
    agent: str
    cwd: str
    archived: bool
    project: Project


class ResumePoint(NamedTuple):
    """What the store has of a file from its last reading."""

    known: KnownFile
    candidates_hash: str
    reader_mark: str
    is_generic: bool
    has_problem: bool
    checkpoint: str
    fingerprints: dict[str, str]
    """Of its sessions, by slot."""


def stored_sources(db: Connection) -> dict[tuple[str, str], StoredSource]:
    """By path and way of reading."""
    rows = db.execute("SELECT id, path, reading, root, transient, used_at, exclusions FROM sources")
    sources = (StoredSource(source, os.fsdecode(path), *rest) for source, path, *rest in rows)
    return {(source.path, source.read_key): source for source in sources}


def add_source(tx: Transaction, source: Source, exclusions: str) -> None:
    values = (os.fsencode(source.path), source.read_key, source.root, source.transient, time.time(), exclusions)
    tx.db.execute(
        "INSERT OR IGNORE INTO sources SELECT NULL, ?1, ?2, ?3, ?4, ?4 * evicted, ?5, ?6 FROM counters", values
    )
    tx.changes_sources = True


def note_use(tx: Transaction, sources: Collection[int]) -> None:
    tx.db.execute(f"UPDATE sources SET used_at = ? WHERE id IN {listed(sources)}", (time.time(),))
    tx.changes_sources = True


def read_again(tx: Transaction, source: int, exclusions: str) -> None:
    """What was left out may now be wanted."""
    tx.db.execute("UPDATE sources SET exclusions = ?1 WHERE id = ?2 AND exclusions != ?1", (exclusions, source))
    tx.db.execute("UPDATE files SET stamps = '', checkpoint = '' WHERE source = ?", (source,))
    tx.changes_sources = True


def origins(db: Connection, source: int) -> list[Origin]:
    query = f"""SELECT s.id, f.path, s.agent, {labelled("cwd")}, s.archived, {PROJECT}
                FROM sessions s JOIN files f ON f.id = s.file WHERE s.source = ?"""
    return [
        Origin(session, os.fsdecode(path), agent, cwd, bool(archived), Project(*project))
        for session, path, agent, cwd, archived, *project in db.execute(query, (source,))
    ]


def named_folders(db: Connection, after: int) -> tuple[int, set[NamedFolder]]:
    """Return the last session's row id, and the folders and checkouts of the sessions after a row id."""
    (last,) = db.execute("SELECT coalesce(max(id), 0) FROM sessions").fetchone()
    query = f"""SELECT DISTINCT o.path, o.reading, {labelled("cwd")}, s.project_root, s.project_main
                FROM sessions s CROSS JOIN sources o ON o.id = s.source WHERE s.id > ? AND NOT o.transient"""
    named = set()
    for path, read_key, *folders in db.execute(query, (after,)):
        named |= {NamedFolder((os.fsdecode(path), read_key), folder) for folder in folders if folder}
    return last, named


def known_files(db: Connection, source: int, candidates_hash: str) -> dict[str, KnownFile]:
    """Return a source's files by path. One that was read under another hash of readers has no stamp."""
    query = "SELECT path, iif(readers = ?, stamps, ''), is_index FROM files WHERE source = ? AND NOT gone"
    rows = db.execute(query, (candidates_hash, source))
    return {os.fsdecode(path): _known_file(stamps, is_index) for path, stamps, is_index in rows}


def _known_file(stamps: str, is_index: bool) -> KnownFile:
    if not stamps:
        return KnownFile(None, {}, is_index)
    stamp, side_stamps = json.loads(stamps)
    side_files = {path: SideStamp(*fields) if fields else None for path, fields in side_stamps.items()}
    return KnownFile(Stamp(*stamp), side_files, is_index)


def resume_points(db: Connection, source: int, paths: Collection[str]) -> dict[str, ResumePoint]:
    """Return what the store has of these files, by path."""
    file_query = """SELECT id, stamps, is_index, readers, reader_mark, is_generic, problem, checkpoint
                    FROM files WHERE source = ? AND path = ?"""
    session_query = "SELECT slot, fingerprint FROM sessions WHERE file = ? AND fingerprint != ''"
    points = {}
    for path in paths:
        row = db.execute(file_query, (source, os.fsencode(path))).fetchone()
        if row is None:
            continue
        file_id, stamps, is_index, candidates_hash, reader_mark, is_generic, problem, checkpoint = row
        points[path] = ResumePoint(
            known=_known_file(stamps, is_index),
            candidates_hash=candidates_hash,
            reader_mark=reader_mark,
            is_generic=bool(is_generic),
            has_problem=bool(problem),
            checkpoint=checkpoint,
            fingerprints=dict(db.execute(session_query, (file_id,))),
        )
    return points


def note_unchanged(tx: Transaction, source: int, candidates_hash: str, files: Collection[UnchangedFile]) -> None:
    """Record that today's readers would make the same of these files."""
    rows = [(candidates_hash, file.reader_mark, source, os.fsencode(file.path)) for file in files]
    tx.db.executemany("UPDATE files SET readers = ?, reader_mark = ? WHERE source = ? AND path = ?", rows)


def has_sessions(db: Connection, source: int) -> bool:
    return bool(db.execute("SELECT 1 FROM sessions WHERE source = ? LIMIT 1", (source,)).fetchone())


def has_orphan_after(db: Connection, instant: int) -> bool:
    """Whether a session that was active after this instant has a parent that is not stored whole."""
    query = """
        SELECT 1 FROM sessions child WHERE parent_identity != 0 AND newest > ? AND NOT EXISTS (
            SELECT 1 FROM sessions parent JOIN files ON files.id = parent.file
            WHERE parent.identity = child.parent_identity AND (files.stamps != '' OR parent.archived)
        )"""
    return db.execute(query, (instant,)).fetchone() is not None


def sources_with_sessions(db: Connection) -> set[int]:
    return {source for (source,) in db.execute("SELECT DISTINCT source FROM sessions")}


def session_counts(db: Connection) -> dict[int, int]:
    """Return how many sessions with messages each source has, for those that have any."""
    return dict(db.execute("SELECT source, count(*) FROM sessions WHERE places GROUP BY source"))


def read_errors(db: Connection, selection: Selection) -> ReadErrors:
    """Count the bad lines of the selected sessions, and list what is wrong with any file of their sources."""
    files = db.execute(f"""
        SELECT source, path, problem, invalid FROM files INDEXED BY files_with_faults
        WHERE (invalid > 0 OR problem != '') AND +source IN {selection.source_list} ORDER BY source, path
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
    problems = [FileProblem(source, Problem(os.fsdecode(path), reason)) for source, path, reason, _ in files if reason]
    return ReadErrors(int(bad_lines), cut, problems)
