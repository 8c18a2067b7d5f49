"""Writing sessions that have no log: they are archived from the start, and a later import may add to them."""

import os
from collections.abc import Collection
from typing import NamedTuple

from backtrail_service.sources.model import Source
from backtrail_service.store import catalogue, homes
from backtrail_service.store.schema import Connection
from backtrail_service.store.selection import listed
from backtrail_service.store.write import erasing
from backtrail_service.store.write.batch import Batch
from backtrail_service.store.write.transaction import Transaction
from backtrail_service.store.write.writing import Destination, apply_batch


class Imported(NamedTuple):
    """What the store has of an imported session."""

    path: str
    slot: str
    title: str
    changed: int
    """The instant at which it had last changed when it was exported."""
    sizes: dict[int, int]
    """The bytes of text in each message, by its key."""


def imported_sessions(db: Connection, source: int, identities: Collection[int]) -> dict[int, Imported]:
    """Return those of the sessions that the source has, by identity."""
    # A restore clears the fingerprint. It can also leave two forms of a session, of which the fuller wins.
    rows = db.execute(
        f"""SELECT s.id, s.identity, f.path, s.slot, s.title, s.fingerprint, s.newest
            FROM sessions s JOIN files f ON f.id = s.file
            WHERE s.identity IN {listed(identities)} AND +s.source = ? ORDER BY s.places""",
        (source,),
    )
    found = {}
    for session, identity, path, slot, title, fingerprint, newest in rows.fetchall():
        sizes = dict(db.execute("SELECT key, sum(size) FROM records WHERE session = ? GROUP BY key", (session,)))
        found[identity] = Imported(os.fsdecode(path), slot, title, int(fingerprint or newest or 0), sizes)
    return found


def purged_among(db: Connection, identities: Collection[int]) -> set[int]:
    return {mark for (mark,) in db.execute(f"SELECT identity FROM tombstones WHERE identity IN {listed(identities)}")}


def give_source(tx: Transaction, source: Source, exclusions: str) -> None:
    """Add a source that only the store has, and let the callers of the home at its path see it."""
    catalogue.add_source(tx, source, exclusions)
    source_id = catalogue.stored_sources(tx.db)[source.path, source.read_key].id
    catalogue.read_again(tx, source_id, exclusions)
    homes.inherit(tx.db, source.path, sources=[source_id])


def apply_import(tx: Transaction, batch: Batch, source: int, agent: str) -> None:
    destination = Destination(source, agent, transient=False, keeps_deleted=False, is_gone=lambda _: False)
    apply_batch(tx, batch, destination)
    query = "SELECT id, fingerprint FROM sessions WHERE source = ? AND NOT archived"
    fingerprints = dict(tx.db.execute(query, (source,)))
    erasing.retire_sessions(tx, list(fingerprints), archive=True)
    # Archiving clears them, but the next import tells an older export by them.
    tx.db.executemany("UPDATE sessions SET fingerprint = ?2 WHERE id = ?1", fingerprints.items())
    tx.db.execute("UPDATE files SET gone = 1 WHERE source = ?", (source,))
