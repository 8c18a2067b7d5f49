"""The hub's own tables. They lie in the store's database, so that they commit together with its records.

A released script is never edited: add the next.
"""

from backtrail_service.errors import PreconditionError
from backtrail_service.store.schema import Connection

REQUEST_PIECE = -1
"""Stands for the piece in the stamp of a model request, which has none."""

_VERSION_1 = """
CREATE TABLE hub_state (
    version INTEGER NOT NULL,
    erasures INTEGER NOT NULL,   -- how many commits have deleted text that must leave no trace
    scrubbed INTEGER NOT NULL    -- how many of those have left none
);
INSERT INTO hub_state VALUES (0, 0, 0);
CREATE TABLE hub_tokens (
    hash TEXT PRIMARY KEY, machine TEXT NOT NULL UNIQUE, reads_all INTEGER NOT NULL, created INTEGER NOT NULL
);
CREATE TABLE hub_contacts (machine TEXT PRIMARY KEY, instant INTEGER NOT NULL, reports TEXT NOT NULL);
CREATE TABLE hub_sources (
    id INTEGER PRIMARY KEY,      -- as in `sources`
    machine TEXT NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL, format TEXT NOT NULL, path TEXT NOT NULL,
    agent TEXT NOT NULL, default_on INTEGER NOT NULL,
    UNIQUE (machine, name, path)
);
CREATE TABLE hub_sessions (
    id INTEGER PRIMARY KEY,      -- as in `sessions`
    machine TEXT NOT NULL, key TEXT NOT NULL,
    revision INTEGER NOT NULL DEFAULT 0,
    last_event INTEGER NOT NULL DEFAULT 0,   -- the machine's change number of its last transition or clash
    own_records INTEGER NOT NULL DEFAULT 0,  -- those that it has not inherited on its machine
    UNIQUE (machine, key)
);
CREATE TABLE hub_stamps (
    session INTEGER NOT NULL, key INTEGER NOT NULL, piece INTEGER NOT NULL,
    stamp INTEGER NOT NULL,
    change INTEGER NOT NULL,     -- the machine's change number
    content INTEGER NOT NULL,    -- the hub's own hash, by which copies are compared
    inherited INTEGER NOT NULL,  -- on its machine
    PRIMARY KEY (session, key, piece)
) WITHOUT ROWID
"""

MIGRATIONS = (_VERSION_1,)


def migrate(db: Connection, path: str) -> None:
    """Bring the hub's tables up to date, in one transaction. Refuse those of a newer release."""
    version = 0
    if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'hub_state'").fetchone():
        (version,) = db.execute("SELECT version FROM hub_state").fetchone()
    if version > len(MIGRATIONS):
        raise PreconditionError(f"{path} has hub format {version}, from a newer backtrail; upgrade to open it")
    if version < len(MIGRATIONS):
        steps = ";".join(MIGRATIONS[version:])
        db.executescript(f"BEGIN IMMEDIATE; {steps}; UPDATE hub_state SET version = {len(MIGRATIONS)}; COMMIT")
