"""Storing and deleting what is known of sessions besides their records."""

from collections.abc import Collection
from typing import NamedTuple

from backtrail_service.deltas import SessionHead
from backtrail_service.hub.sqlite import machines
from backtrail_service.store.read.sessions import PROJECT_COLUMNS
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import listed
from backtrail_service.store.write import erasing
from backtrail_service.store.write.transaction import Transaction


class StoredHead(NamedTuple):
    id: int
    revision: int
    last_event: int
    identity: int
    source: int
    file: int
    name: str


def find(db: Connection, machine: str, key: str) -> StoredHead | None:
    query = """SELECT h.id, h.revision, h.last_event, s.identity, s.source, s.file, s.name
               FROM hub_sessions h JOIN sessions s USING (id) WHERE h.machine = ? AND h.key = ?"""
    row = db.execute(query, (machine, key)).fetchone()
    return StoredHead._make(row) if row else None


def store(tx: Transaction, machine: str, key: str, head: SessionHead, old: StoredHead | None) -> StoredHead:
    """Add a session, or bring its head up to date."""
    source = machines.store_source(tx, machine, head.source)
    file = _store_file(tx.db, source, head)
    columns = {"source": source, "file": file, "slot": key, **_columns(head)}
    names = ", ".join(columns)
    marks = ", ".join("?" * len(columns))
    if old is None:
        statement = f"INSERT INTO sessions ({names}) VALUES ({marks}) RETURNING id"
        (session,) = tx.db.execute(statement, tuple(columns.values())).fetchone()
        tx.db.execute("INSERT INTO hub_sessions (id, machine, key) VALUES (?, ?, ?)", (session, machine, key))
        new = StoredHead(
            session, revision=0, last_event=0, identity=head.identity, source=source, file=file, name=head.name
        )
    else:
        tx.db.execute(f"UPDATE sessions SET ({names}) = ({marks}) WHERE id = ?", (*columns.values(), old.id))
        new = old._replace(identity=head.identity, source=source, file=file, name=head.name)
        if new != old:
            _delete_unused(tx.db, old)
    _store_alias(tx.db, new, head.alias)
    return new


def delete(tx: Transaction, sessions: Collection[StoredHead]) -> None:
    """Delete sessions with all that they hold."""
    ids = [session.id for session in sessions]
    erasing.delete_sessions(tx, ids)
    tx.db.execute(f"DELETE FROM hub_stamps WHERE session IN {listed(ids)}")
    tx.db.execute(f"DELETE FROM hub_sessions WHERE id IN {listed(ids)}")
    for session in sessions:
        _delete_unused(tx.db, session)


def _columns(head: SessionHead) -> dict[str, object]:
    return {
        "identity": head.identity,
        "parent_identity": head.parent_identity,
        "origin": head.origin,
        "name": head.name,
        "native_id": head.native_id,
        "agent": head.agent,
        "title": head.title,
        "opening": "",
        "cwd": head.cwd,
        "branch": head.branch,
        "model": head.model,
        "parent": head.parent,
        "relation": head.relation,
        "resume": head.resume,
        "started": head.started.written,
        "started_instant": head.started.instant,
        "fingerprint": "",
        "invalid": head.invalid,
        "archived": head.archived,
        "former_slot": head.remnant_of or None,
        **dict(zip(PROJECT_COLUMNS, head.project, strict=True)),
    }


def _store_file(db: Connection, source: int, head: SessionHead) -> int:
    (file,) = db.execute(
        """INSERT INTO files (source, path, size, mtime_ns,
                              inode, is_index, is_generic, readers, stamps, checkpoint, invalid, problem, gone)
           VALUES (?, ?, ?, ?, '', 0, 0, '', '', '', 0, '', 0)
           ON CONFLICT (source, path) DO UPDATE SET size = excluded.size, mtime_ns = excluded.mtime_ns RETURNING id""",
        (source, head.path.encode(), head.size, head.mtime_ns),
    ).fetchone()
    return int(file)


def _store_alias(db: Connection, session: StoredHead, alias: str) -> None:
    owner = (session.source, session.name, session.file)
    db.execute("DELETE FROM labels WHERE source = ? AND session = ? AND file = ?", owner)
    if alias:
        db.execute(
            "INSERT INTO labels (source, session, file, alias, title, cwd) VALUES (?, ?, ?, ?, '', '')", (*owner, alias)
        )


def _delete_unused(db: Connection, former: StoredHead) -> None:
    """Delete the alias and the file that a session had, unless another session has them."""
    db.execute(
        """DELETE FROM labels WHERE source = :source AND session = :name AND file = :file
             AND NOT EXISTS (SELECT 1 FROM sessions WHERE file = :file AND name = :name)""",
        former._asdict(),
    )
    db.execute(
        "DELETE FROM files WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM sessions WHERE file = ?1)", (former.file,)
    )
