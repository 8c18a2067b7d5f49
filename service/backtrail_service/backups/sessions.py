"""Merging a backup's sessions into the store.

Each becomes an archived session at the place that its log would have in the new home. One whose agent gives it an id
is stored whole beside any other form of it, and the store counts what they share once. One without an id is known
by its place alone, so what the log there lacks becomes a remnant.
"""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from backtrail_service.backups.comparing import Outline, keys_of, outline_of
from backtrail_service.ingest.excluding import ExcludedProjects
from backtrail_service.records import Project
from backtrail_service.sources.homes import Move
from backtrail_service.store import catalogue, homes
from backtrail_service.store.read.sessions import PROJECT, labelled
from backtrail_service.store.schema import RESTORED_SLOT, Connection
from backtrail_service.store.selection import listed
from backtrail_service.store.write import barring, erasing
from backtrail_service.store.write.copying import SessionCopier, Target
from backtrail_service.store.write.transaction import Transaction

_BYTES_A_TRANSACTION = 8 << 20
_BYTES_A_SESSION = 16 << 10
"""What a session costs besides its text, so that a transaction of tiny ones ends too."""


@dataclass
class SessionCounts:
    added: int = 0
    extended: int = 0
    """They were here, and the backup had more of them."""
    present: int = 0
    purged: int = 0
    excluded: int = 0
    out_of_scope: int = 0
    """Of the added, those that the backup's own home did not search either."""
    purged_there: list[str] = field(default_factory=list)
    """The names of those that are here, and were purged where the backup was made."""


class MarkedSession(NamedTuple):
    name: str
    marks: set[int]
    """All that would bar it."""


class _Incoming(NamedTuple):
    """A session of the backup, with its remnants."""

    parts: list[int]
    source: int
    path: str
    slot: str
    identity: int
    name: str
    agent: str
    cwd: str
    project: Project
    has_id: bool


class SessionMerger:
    """Merges the sessions a few at a time, each whole or not at all. Its methods run in the store's writer."""

    def __init__(
        self, backup: Connection, move: Move, own_sources: Collection[int], excluded: ExcludedProjects
    ) -> None:
        self.counts = SessionCounts()
        self.share_done = 0.0
        self.is_finished = False
        self.source_ids: dict[int, int] = {}
        """By its id in the backup, each source's id in the store."""
        self._backup = backup
        self._move = move
        self._own_sources = set(own_sources)
        self._excluded = excluded
        self._sources = {source.id: source for source in catalogue.stored_sources(backup).values()}
        self._pending = self._incoming()

    def merge_some(self, tx: Transaction, reached: Collection[int]) -> None:
        """Merge the next sessions. `reached` has the sources that the caller saw before."""
        copier = SessionCopier(tx, self._backup)
        moves = homes.moves(tx.db)
        size = 0
        while size < _BYTES_A_TRANSACTION:
            incoming = next(self._pending, None)
            if incoming is None:
                self.is_finished = True
                break
            whole = outline_of(self._backup, incoming.parts)
            size += whole.size + _BYTES_A_SESSION
            if self._is_purged(tx.db, incoming, moves):
                self.counts.purged += 1
            elif self._is_excluded(tx.db, incoming):
                self.counts.excluded += 1
            else:
                self._merge(tx, copier, incoming, whole, reached)
        copier.finish()

    def _incoming(self) -> Iterator[_Incoming]:
        logs = self._backup.execute("""
            SELECT group_concat(id), coalesce(former_slot, slot) AS log_slot FROM sessions
            WHERE places OR id IN (SELECT session FROM usage) GROUP BY file, log_slot ORDER BY min(id)
        """).fetchall()
        query = f"""SELECT s.source, f.path, s.identity, s.name, s.agent, {labelled("cwd")},
                           EXISTS (SELECT 1 FROM links WHERE session = s.id), {PROJECT}
                    FROM sessions s JOIN files f ON f.id = s.file WHERE s.id = ?"""
        for number, (ids, slot) in enumerate(logs):
            self.share_done = number / len(logs)
            these = listed(map(int, ids.split(",")))
            in_order = f"SELECT id FROM sessions WHERE id IN {these} ORDER BY former_slot IS NOT NULL, id"
            parts = [part for (part,) in self._backup.execute(in_order)]
            source, path, identity, name, agent, cwd, has_id, *project = self._backup.execute(
                query, parts[:1]
            ).fetchone()
            yield _Incoming(
                parts=parts,
                source=source,
                path=self._move.apply(os.fsdecode(path)),
                slot=slot.partition(RESTORED_SLOT)[0],
                identity=identity,
                name=name,
                agent=agent,
                cwd=cwd,
                project=homes.moved_project(Project(*project), cwd, self._move),
                has_id=bool(has_id),
            )

    def _is_purged(self, db: Connection, incoming: _Incoming, moves: list[Move]) -> bool:
        marks = [incoming.identity]
        for part in incoming.parts:
            query = "SELECT digest FROM records WHERE session = ? ORDER BY place, piece LIMIT 1"
            for (digest,) in self._backup.execute(query, (part,)):
                marks += barring.beginning_marks(incoming.path, incoming.slot, digest, moves)
        return barring.is_purged(db, marks)

    def _is_excluded(self, db: Connection, incoming: _Incoming) -> bool:
        exclusions = self._excluded.exclusions
        if not exclusions:
            return False
        return (
            any(exclusions.hides_session(incoming.agent, cwd) for cwd in (incoming.cwd, self._move.apply(incoming.cwd)))
            or any(exclusions.hides_file(path) for path in (incoming.path, self._move.undo(incoming.path)))
            or self._excluded.hides(incoming.project)
            or bool(db.execute("SELECT 1 FROM excluded WHERE mark = ?", (incoming.identity,)).fetchone())
        )

    def _merge(
        self, tx: Transaction, copier: SessionCopier, incoming: _Incoming, whole: Outline, reached: Collection[int]
    ) -> None:
        source = self._source_for(tx, incoming.source)
        forms = _stored_forms(tx.db, incoming, source, {*reached, *self.source_ids.values()})
        held = outline_of(tx.db, [part for form in forms for part in form.parts])
        lacking = {part: outline_of(self._backup, [part]).without(held) for part in incoming.parts}
        purged = {part for part, outline in lacking.items() if _is_purged_remnant(tx.db, incoming, outline)}
        lacking = {part: outline for part, outline in lacking.items() if part not in purged}
        has_more = any(outline.messages or outline.requests for outline in lacking.values())
        # Its last message may have been unfinished when an earlier backup was made.
        has_grown = bool(forms) and all(form.is_archived for form in forms) and whole.size > held.size
        outdone = [form for form in forms if not purged and _is_outdone(tx.db, form, whole)]
        if not has_more and not (has_grown and outdone):
            if purged:
                self.counts.purged += 1
            else:
                self.counts.present += 1
            return

        for form in outdone:
            erasing.delete_sessions(tx, form.parts, announce=False)
            tx.regroups_records = True
        staying = [form for form in forms if form not in outdone]
        target = Target(source, _file_for(tx.db, source, incoming.path), incoming.slot, None, incoming.project)
        if incoming.has_id:
            self._copy_whole(tx, copier, list(lacking), target._replace(slot=_unique(tx, target.slot + RESTORED_SLOT)))
        elif not staying:
            self._copy_whole(tx, copier, list(lacking), target)
        else:
            _copy_as_remnants(tx, copier, lacking, target, beside=staying[0].parts[0])
        if forms:
            self.counts.extended += 1
        else:
            self.counts.added += 1
            if incoming.source not in self._own_sources:
                self.counts.out_of_scope += 1

    def _copy_whole(self, tx: Transaction, copier: SessionCopier, parts: list[int], target: Target) -> None:
        first, *remnants = parts
        copier.copy(first, target)
        for remnant in remnants:
            copier.copy(remnant, _as_remnant(tx, target))

    def _source_for(self, tx: Transaction, backup_id: int) -> int:
        """Return the store's source for one of the backup's, and add it if there is none."""
        if backup_id not in self.source_ids:
            stored = self._sources[backup_id]
            source = replace(stored.as_source(""), path=self._move.apply(stored.path))
            catalogue.add_source(tx, source, str(self._excluded.exclusions))
            query = "SELECT id FROM sources WHERE path = ? AND reading = ?"
            (source_id,) = tx.db.execute(query, (os.fsencode(source.path), source.read_key)).fetchone()
            if backup_id in self._own_sources:
                homes.inherit(tx.db, self._move.new, sources=[source_id])
            self.source_ids[backup_id] = source_id
        return self.source_ids[backup_id]


def purged_elsewhere(
    db: Connection, backup: Connection, move: Move, former_homes: Collection[str]
) -> list[MarkedSession]:
    """Return the stored sessions that the backup marks as purged."""
    marks = {mark for (mark,) in backup.execute("SELECT identity FROM tombstones")}
    if not marks:
        return []
    moves = [move, *(Move(former, move.new) for former in former_homes)]
    rows = db.execute("""
        SELECT s.id, s.name, s.identity, f.path, coalesce(s.former_slot, s.slot),
               (SELECT digest FROM records WHERE session = s.id ORDER BY place, piece LIMIT 1)
        FROM sessions s JOIN files f ON f.id = s.file
    """)
    marked = []
    for session, name, identity, path, slot, digest in rows.fetchall():
        own = {identity, *barring.beginning_marks(os.fsdecode(path), slot, digest, moves)}
        if not own.isdisjoint(marks):
            own.update(mark for _, mark in barring.marks_of(db, [session]))
            marked.append(MarkedSession(name, own))
    return marked


def merge_marks(
    tx: Transaction, backup: Connection, home: str, former_homes: Collection[str], spared: Collection[MarkedSession]
) -> None:
    """Take over the backup's purge marks, and the homes that they and the memories' scopes were made in.

    The marks of `spared` stay out: a restore never erases, and a mark would keep a session from growing.
    """
    marks = {mark for (mark,) in backup.execute("SELECT identity FROM tombstones")}
    marks.difference_update(*(session.marks for session in spared))
    tx.db.executemany("INSERT OR IGNORE INTO tombstones VALUES (?)", [(mark,) for mark in marks])
    homes.inherit(tx.db, home, former_homes)
    tx.changes_sources = True


class _Form(NamedTuple):
    """A stored session with its remnants."""

    parts: list[int]
    is_archived: bool


def _stored_forms(db: Connection, incoming: _Incoming, source: int, reached: Collection[int]) -> list[_Form]:
    """Return what the store has of a session: by its id if it has one, else by its place."""
    values: tuple[object, ...]
    if incoming.has_id:
        where = f"identity = ? AND +source IN {listed(reached)}"
        values = (incoming.identity,)
    else:
        where = "file IN (SELECT id FROM files WHERE source = ? AND path = ?) AND coalesce(former_slot, slot) = ?"
        values = (source, os.fsencode(incoming.path), incoming.slot)
    query = (
        f"SELECT group_concat(id), min(archived) FROM sessions WHERE {where} GROUP BY file, coalesce(former_slot, slot)"
    )
    return [_Form(sorted(map(int, ids.split(","))), bool(archived)) for ids, archived in db.execute(query, values)]


def _is_outdone(db: Connection, form: _Form, whole: Outline) -> bool:
    """Whether the backup has all of an archived form, and can take its place."""
    if not form.is_archived:
        return False
    stored = outline_of(db, form.parts)
    own = stored.without(whole)
    return not own.messages and not own.requests and stored.size <= whole.size


def _is_purged_remnant(db: Connection, incoming: _Incoming, lacking: Outline) -> bool:
    if not lacking.messages:
        return False
    return barring.is_purged(db, [barring.remnant_mark(incoming.name, lacking.messages[0].content[0])])


def _copy_as_remnants(
    tx: Transaction, copier: SessionCopier, lacking: dict[int, Outline], target: Target, beside: int
) -> None:
    for part, outline in lacking.items():
        if outline.messages:
            copier.copy(part, _as_remnant(tx, target), keys_of(outline.messages), keys_of(outline.requests))
        elif outline.requests:
            copier.copy_usage(part, beside, keys_of(outline.requests))


def _as_remnant(tx: Transaction, target: Target) -> Target:
    return target._replace(slot=_unique(tx, f"{target.slot}\n"), former_slot=target.slot)


def _unique(tx: Transaction, slot: str) -> str:
    tx.change += 1
    return f"{slot}{tx.change}"


def _file_for(db: Connection, source: int, path: str) -> int:
    """Return the row of a log, and add it as one that is gone if there is none."""
    place = (source, os.fsencode(path))
    db.execute(
        """INSERT OR IGNORE INTO files (source, path, inode, size, mtime_ns, is_index, is_generic,
                                        readers, stamps, checkpoint, invalid, problem, gone)
           VALUES (?, ?, '0', 0, 0, 0, 0, '', '', '', 0, '', 1)""",
        place,
    )
    file_id: int = db.execute("SELECT id FROM files WHERE source = ? AND path = ?", place).fetchone()[0]
    return file_id
