"""Noticing that two live sessions have edited one file.

Only sessions of the last hours are looked at, so indexing history costs nothing.
"""

import posixpath
import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

from backtrail_service.store import call_facts
from backtrail_service.store.blocks import BlockCache
from backtrail_service.store.schema import Connection, Flag
from backtrail_service.store.selection import listed

_LIVE_MS = 30 * 60 * 1000
"""A session is live for this long after its last record, and for as long as it is in the turn of its edit."""
REMEMBERED_MS = 12 * 3600 * 1000
_APPLIED_EDIT = Flag.EDITS | Flag.SUCCEEDED
# A source that was named for one call takes nothing from the others.
_IS_COPY = """EXISTS (SELECT 1 FROM copies c JOIN sources o ON o.id = c.source
                      WHERE c.session = r.session AND c.key = r.key AND (o.id = s.source OR NOT o.transient))"""


class _Edit(NamedTuple):
    instant: int
    session: int
    key: int
    piece: int
    path: str


def now_ms() -> int:
    return round(time.time() * 1000)


def record_clashes(db: Connection, sessions: Collection[int], change: int) -> int:
    """Store the clashes of these sessions' new edits, numbered on from `change`. Return the last number."""
    now = now_ms()
    db.execute("DELETE FROM recent_edits WHERE instant < ?", (now - REMEMBERED_MS,))
    for edit in sorted(set(_new_edits(db, sessions, now))):
        before = _neighbour(db, edit, "r.instant <= :instant ORDER BY r.instant DESC, r.rowid DESC")
        # Logs are read in any order, so the later edit may be stored already.
        after = _neighbour(db, edit, "r.instant > :instant ORDER BY r.instant, r.rowid")
        db.execute("INSERT INTO recent_edits VALUES (?, ?, ?, ?, ?)", edit)
        for earlier, later in ((before, edit), (edit, after)):
            if earlier and later and _is_clash(db, earlier, later, now):
                change += 1
                db.execute("INSERT INTO clashes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (change, *later[1:], *earlier[1:4]))
    return change


def _new_edits(db: Connection, sessions: Collection[int], now: int) -> Iterator[_Edit]:
    rows = db.execute(f"""
        SELECT r.instant, r.session, r.key, r.piece, r.files, s.cwd, r.facts, r.block, r.start, r.size
        FROM sessions s CROSS JOIN records r INDEXED BY records_with_files ON r.session = s.id
        WHERE s.id IN {listed(sessions)} AND r.files != '' AND r.flags & {_APPLIED_EDIT:d} = {_APPLIED_EDIT:d}
          AND r.instant >= {now - REMEMBERED_MS:d} AND NOT {_IS_COPY} AND NOT EXISTS (
              SELECT 1 FROM recent_edits e WHERE e.session = r.session AND e.key = r.key AND e.piece = r.piece)
    """)
    texts = BlockCache(db)
    for instant, session, key, piece, files, cwd, facts, block, start, size in rows.fetchall():
        workdir = call_facts.decode(facts, texts.text(block, start, size).decode()).workdir
        for file in files.splitlines():
            if path := _absolute(cwd, workdir, file):
                yield _Edit(instant, session, key, piece, path)


def _absolute(*parts: str) -> str:
    """Join paths, of which each may be absolute. Return "" if none is, since the file is then not known."""
    path = ""
    for part in parts:
        step = part.replace("\\", "/")
        if step.startswith(("/", "~/")) or step[1:3] == ":/":
            path = step
        elif path:
            path = posixpath.join(path, step)
    return path and posixpath.normpath(path)


def _neighbour(db: Connection, edit: _Edit, nearest: str) -> _Edit | None:
    """Return the nearest edit of the same file. A session and its own sub-agents work together, and do not count."""
    row = db.execute(
        f"""SELECT r.* FROM recent_edits r JOIN sessions s ON s.id = r.session JOIN sessions own ON own.id = :session
            WHERE r.path = :path AND NOT {_IS_COPY}
              AND (s.id = own.id OR s.identity != own.identity)
              AND NOT (s.relation = 'subagent' AND s.parent_identity = own.identity)
              AND NOT (own.relation = 'subagent' AND own.parent_identity = s.identity)
              AND {nearest} LIMIT 1""",
        edit._asdict(),
    ).fetchone()
    return _Edit._make(row) if row else None


def _is_clash(db: Connection, earlier: _Edit, later: _Edit, now: int) -> bool:
    if earlier.session == later.session or later.instant < now - _LIVE_MS:
        return False
    was_live = """SELECT 1 FROM sessions s LEFT JOIN states t ON t.session = s.id
                  WHERE s.id = :session AND NOT s.archived
                    AND (s.newest >= :lately OR (t.state IN ('working', 'asking') AND t.since <= :edited))"""
    values = {"session": earlier.session, "lately": later.instant - _LIVE_MS, "edited": earlier.instant}
    return db.execute(was_live, values).fetchone() is not None
