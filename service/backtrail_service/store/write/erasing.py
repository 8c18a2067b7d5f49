"""Archiving and deleting sessions, files and sources."""

import os
from collections.abc import Collection

from backtrail_service.store.selection import listed
from backtrail_service.store.write import barring, forks, states
from backtrail_service.store.write.transaction import Transaction

_KEPT_REMOVALS = 100_000


def retire_files(tx: Transaction, source: int, paths: Collection[str], archive: bool) -> None:
    """These files are no longer on disk."""
    for path in paths:
        found = tx.db.execute("SELECT id FROM files WHERE source = ? AND path = ?", (source, os.fsencode(path)))
        for (file,) in found.fetchall():
            sessions = tx.db.execute(
                "SELECT id, places FROM sessions WHERE file = ? AND NOT archived", (file,)
            ).fetchall()
            retire_sessions(tx, [session for session, places in sessions if places], archive)
            delete_sessions(tx, [session for session, places in sessions if not places])
            tx.db.execute(
                "UPDATE files SET gone = 1, stamps = '', checkpoint = '', invalid = 0, problem = '' WHERE id = ?",
                (file,),
            )
    _delete_unused_files(tx)


def retire_sessions(tx: Transaction, sessions: Collection[int], archive: bool) -> None:
    if not archive:
        delete_sessions(tx, sessions)
    elif sessions:
        _keep_labels(tx, sessions)
        tx.db.execute(f"UPDATE sessions SET archived = 1, fingerprint = '' WHERE id IN {listed(sessions)}")
        states.archive(tx, sessions)
        tx.touched_sessions.update(sessions)


def delete_sessions(tx: Transaction, sessions: Collection[int], announce: bool = True) -> None:
    if not sessions:
        return
    unlink(tx, sessions)
    tx.revisions.note_deletion(sessions)
    tx.delete_records(f"r.session IN {listed(sessions)}", announce)
    for table in ("usage", "copies", "activity", "tool_uses", "spending", "states", "transitions", "recent_edits"):
        tx.db.execute(f"DELETE FROM {table} WHERE session IN {listed(sessions)}")
    tx.db.execute(f"DELETE FROM clashes WHERE session IN {listed(sessions)} OR other_session IN {listed(sessions)}")
    tx.db.execute(f"DELETE FROM sessions WHERE id IN {listed(sessions)}")


def unlink(tx: Transaction, sessions: Collection[int]) -> None:
    tx.touched_sessions |= forks.relatives(tx.db, sessions)
    tx.db.execute(f"DELETE FROM links WHERE session IN {listed(sessions)}")


def purge_sessions(tx: Transaction, sessions: Collection[int]) -> None:
    """Delete sessions, wherever else they are stored too, and keep their logs from bringing them back."""
    # A remnant can be purged alone, and must not take with it the live session of the same identity.
    lone_remnants = _ids(
        tx,
        f"""id IN {listed(sessions)} AND former_slot IS NOT NULL AND EXISTS (
                SELECT 1 FROM sessions live
                WHERE live.file = s.file AND live.slot = s.former_slot AND live.id NOT IN {listed(sessions)})""",
    )
    whole = set(sessions) - set(lone_remnants)
    everywhere = _ids(tx, f"identity IN (SELECT identity FROM sessions WHERE id IN {listed(whole)})")
    everywhere = _with_remnants(tx, everywhere)
    marks = [mark for _, mark in barring.marks_of(tx.db, everywhere)] + barring.remnant_marks(tx.db, lone_remnants)
    tx.db.executemany("INSERT OR IGNORE INTO tombstones VALUES (?)", [(mark,) for mark in marks])
    query = f"file IN (SELECT file FROM sessions WHERE id IN {listed(lone_remnants)})"
    former_homes = _ids(tx, query)
    delete_sessions(tx, lone_remnants)
    forget_quotes(tx, former_homes)
    _erase_sessions(tx, everywhere)


def forget_quotes(tx: Transaction, sessions: Collection[int]) -> None:
    """Delete what events quote of the messages that these sessions no longer have."""

    def is_gone(session: str, key: str) -> str:
        return f"""{session} IN {listed(sessions)}
                   AND NOT EXISTS (SELECT 1 FROM records r WHERE r.session = {session} AND r.key = {key})"""

    tx.db.execute(
        f"UPDATE transitions AS t SET detail = '' WHERE detail != '' AND key != 0 AND {is_gone('t.session', 't.key')}"
    )
    tx.db.execute(f"DELETE FROM recent_edits AS e WHERE {is_gone('e.session', 'e.key')}")
    for side in ("c.", "c.other_"):
        tx.db.execute(f"DELETE FROM clashes AS c WHERE {is_gone(f'{side}session', f'{side}key')}")


def exclude_sessions(tx: Transaction, sessions: Collection[int]) -> None:
    """Delete sessions, and keep them out until the config's exclusions change."""
    tx.db.executemany("INSERT OR IGNORE INTO excluded VALUES (?, ?)", barring.marks_of(tx.db, sessions))
    _erase_sessions(tx, sessions)


def _erase_sessions(tx: Transaction, sessions: Collection[int]) -> None:
    """Delete sessions with all that quotes them: their labels, and the checkpoints of their files."""
    barring.delete_labels(tx.db, sessions)
    files = f"SELECT file FROM sessions WHERE id IN {listed(sessions)}"
    tx.db.execute(f"UPDATE files SET checkpoint = '' WHERE id IN ({files})")
    delete_sessions(tx, sessions)
    _delete_unused_files(tx)


def _with_remnants(tx: Transaction, sessions: Collection[int]) -> list[int]:
    homes = f"SELECT file, slot FROM sessions WHERE id IN {listed(sessions)}"
    return _ids(tx, f"id IN {listed(sessions)} OR (file, former_slot) IN ({homes})")


def _ids(tx: Transaction, where: str) -> list[int]:
    return [session for (session,) in tx.db.execute(f"SELECT id FROM sessions s WHERE {where}")]


def delete_source(tx: Transaction, source: int) -> None:
    sessions = tx.db.execute("SELECT id FROM sessions WHERE source = ?", (source,)).fetchall()
    delete_sessions(tx, [session for (session,) in sessions], announce=False)
    for table in ("labels", "files", "removals", "excluded"):
        tx.db.execute(f"DELETE FROM {table} WHERE source = ?", (source,))
    tx.db.execute("DELETE FROM sources WHERE id = ?", (source,))
    tx.change += 1
    tx.db.execute("UPDATE counters SET evicted = ?", (tx.change,))
    tx.changes_sources = True


def forget_old_removals(tx: Transaction) -> None:
    for (horizon,) in tx.db.execute(
        f"SELECT id FROM removals ORDER BY id DESC LIMIT 1 OFFSET {_KEPT_REMOVALS}"
    ).fetchall():
        tx.db.execute("DELETE FROM removals WHERE id <= ?", (horizon,))
        tx.db.execute("UPDATE counters SET horizon = ?", (horizon,))


def _keep_labels(tx: Transaction, sessions: Collection[int]) -> None:
    """An agent's index forgets a deleted session too."""
    for column in ("title", "cwd"):
        tx.db.execute(f"""
            UPDATE sessions AS s SET {column} = l.{column} FROM labels l
            WHERE s.id IN {listed(sessions)} AND s.{column} = '' AND l.source = s.source AND l.session = s.native_id
        """)


def _delete_unused_files(tx: Transaction) -> None:
    unused = "SELECT id FROM files f WHERE gone AND NOT EXISTS (SELECT 1 FROM sessions WHERE file = f.id)"
    tx.revisions.note_where(f"source IN (SELECT source FROM labels WHERE file IN ({unused}))")
    tx.db.execute(f"DELETE FROM labels WHERE file IN ({unused})")
    tx.db.execute(f"DELETE FROM files WHERE id IN ({unused})")
