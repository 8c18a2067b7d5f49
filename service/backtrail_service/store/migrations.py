"""The scripts that make the store's tables, one for each format version.

The store holds the last copy of archived sessions. A released script is never edited: add the next.
"""

_VERSION_1 = """
CREATE TABLE counters (
    store_id TEXT NOT NULL,
    change INTEGER NOT NULL,   -- the last change number
    horizon INTEGER NOT NULL,  -- removals up to this change are forgotten
    block INTEGER NOT NULL,    -- the last block number
    evicted INTEGER NOT NULL   -- the change number at which a transient source was last dropped
);
CREATE TABLE sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB NOT NULL, reading TEXT NOT NULL, root TEXT NOT NULL, transient INTEGER NOT NULL,
    horizon INTEGER NOT NULL,  -- up to this change, it may have been here before and been dropped
    used_at REAL NOT NULL,
    exclusions TEXT NOT NULL,  -- those under which its files were read
    UNIQUE (path, reading)
);
CREATE TABLE files (
    id INTEGER PRIMARY KEY,
    source INTEGER NOT NULL, path BLOB NOT NULL,
    inode TEXT NOT NULL, size INTEGER NOT NULL, mtime_ns INTEGER NOT NULL,
    is_index INTEGER NOT NULL, is_generic INTEGER NOT NULL,
    readers TEXT NOT NULL,     -- the versions of the readers that could have read it
    stamps TEXT NOT NULL,      -- of it and its side files when it was read to its end; else empty
    checkpoint TEXT NOT NULL,
    invalid INTEGER NOT NULL, problem TEXT NOT NULL,
    gone INTEGER NOT NULL,
    UNIQUE (source, path)
);
CREATE INDEX files_by_inode ON files (inode);
CREATE INDEX files_with_faults ON files (source) WHERE invalid > 0 OR problem != '';
CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source INTEGER NOT NULL, file INTEGER NOT NULL, slot TEXT NOT NULL,
    identity INTEGER NOT NULL, parent_identity INTEGER NOT NULL,
    name TEXT NOT NULL, native_id TEXT NOT NULL, agent TEXT NOT NULL,
    title TEXT NOT NULL, opening TEXT NOT NULL, cwd TEXT NOT NULL, branch TEXT NOT NULL, model TEXT NOT NULL,
    parent TEXT NOT NULL, relation TEXT NOT NULL, resume TEXT NOT NULL,
    started TEXT NOT NULL, started_instant INTEGER NOT NULL,
    fingerprint TEXT NOT NULL, invalid INTEGER NOT NULL,
    archived INTEGER NOT NULL DEFAULT 0,
    places INTEGER NOT NULL DEFAULT 0,
    oldest INTEGER, newest INTEGER,       -- no instant of a record or of usage lies outside
    epoch INTEGER NOT NULL DEFAULT 0,     -- rises each time it is read from its start
    unswept INTEGER NOT NULL DEFAULT 0,   -- rows of an earlier epoch may remain
    origin INTEGER NOT NULL DEFAULT 0,    -- the identity of the session that it copied most from
    twin INTEGER NOT NULL DEFAULT 0,      -- if other files hold all of it: its rank among them
    UNIQUE (file, slot)
);
CREATE INDEX sessions_by_source ON sessions (source, places);
CREATE INDEX sessions_by_identity ON sessions (identity);
CREATE INDEX sessions_with_faults ON sessions (source) WHERE invalid > 0;
CREATE TABLE labels (
    file INTEGER NOT NULL, source INTEGER NOT NULL, session TEXT NOT NULL,
    title TEXT NOT NULL, alias TEXT NOT NULL, cwd TEXT NOT NULL
);
CREATE INDEX labels_by_session ON labels (source, session);
CREATE TABLE records (
    id INTEGER PRIMARY KEY,    -- its change number
    session INTEGER NOT NULL, epoch INTEGER NOT NULL,
    replaces INTEGER NOT NULL, -- the number under which text first stood in its slot, or 0
    key INTEGER NOT NULL, piece INTEGER NOT NULL, place INTEGER NOT NULL, line INTEGER NOT NULL,
    block INTEGER NOT NULL, start INTEGER NOT NULL,
    size INTEGER NOT NULL, digest INTEGER NOT NULL, part INTEGER NOT NULL, role TEXT NOT NULL,
    time TEXT NOT NULL, instant INTEGER NOT NULL, flags INTEGER NOT NULL, number INTEGER NOT NULL,
    tool TEXT NOT NULL, call_id TEXT NOT NULL, model TEXT NOT NULL, files TEXT NOT NULL, meta TEXT NOT NULL
);
CREATE UNIQUE INDEX records_by_key ON records (session, key, piece);
CREATE INDEX records_by_block ON records (block, start);
CREATE INDEX records_cut ON records (session) WHERE flags & 8;
CREATE INDEX records_with_files ON records (session, files) WHERE files != '';
CREATE TABLE removals (
    id INTEGER PRIMARY KEY,    -- its change number
    source INTEGER NOT NULL, session INTEGER NOT NULL, name TEXT NOT NULL, agent TEXT NOT NULL,
    path BLOB NOT NULL, key INTEGER NOT NULL, piece INTEGER NOT NULL, place INTEGER NOT NULL, line INTEGER NOT NULL,
    digest INTEGER NOT NULL, part INTEGER NOT NULL, role TEXT NOT NULL,
    time TEXT NOT NULL, instant INTEGER NOT NULL, flags INTEGER NOT NULL, number INTEGER NOT NULL
);
CREATE TABLE usage (
    session INTEGER NOT NULL, epoch INTEGER NOT NULL, key INTEGER NOT NULL,
    time TEXT NOT NULL, instant INTEGER NOT NULL, model TEXT NOT NULL,
    tokens_in INTEGER NOT NULL, tokens_out INTEGER NOT NULL,
    cache_read INTEGER NOT NULL, cache_write INTEGER NOT NULL, cache_write_1h INTEGER NOT NULL,
    cost INTEGER NOT NULL,     -- billionths of a dollar, so that sums do not depend on their order
    PRIMARY KEY (session, key)
) WITHOUT ROWID;
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY,
    lane INTEGER NOT NULL, oldest INTEGER NOT NULL, newest INTEGER NOT NULL, digest INTEGER NOT NULL,
    small INTEGER NOT NULL,
    stale INTEGER NOT NULL     -- it holds text that no record points to
);
CREATE INDEX blocks_loose ON blocks (id) WHERE small OR stale;
CREATE TABLE block_data (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE links (token INTEGER NOT NULL, session INTEGER NOT NULL, PRIMARY KEY (token, session)) WITHOUT ROWID;
CREATE INDEX links_by_session ON links (session);
CREATE TABLE copies (
    session INTEGER NOT NULL, key INTEGER NOT NULL,
    source INTEGER NOT NULL,   -- a source that has the original
    PRIMARY KEY (session, key, source)
) WITHOUT ROWID;
CREATE TABLE tombstones (identity INTEGER PRIMARY KEY);
CREATE TABLE activity (
    session INTEGER NOT NULL, day TEXT NOT NULL, role TEXT NOT NULL,
    messages INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL,
    PRIMARY KEY (session, day, role)
) WITHOUT ROWID;
CREATE TABLE tool_uses (
    session INTEGER NOT NULL, tool TEXT NOT NULL, calls INTEGER NOT NULL, PRIMARY KEY (session, tool)
) WITHOUT ROWID;
CREATE TABLE spending (
    session INTEGER NOT NULL, day TEXT NOT NULL, model TEXT NOT NULL,
    tier INTEGER NOT NULL, has_cost INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL,
    requests INTEGER NOT NULL, tokens_in INTEGER NOT NULL, tokens_out INTEGER NOT NULL,
    cache_read INTEGER NOT NULL, cache_write INTEGER NOT NULL, cache_write_1h INTEGER NOT NULL,
    cost INTEGER NOT NULL,
    PRIMARY KEY (session, day, model, tier, has_cost)
) WITHOUT ROWID;
PRAGMA application_id = 1651798636;
INSERT INTO counters VALUES (new_store_id(), 0, 0, 0, 0);
"""

_VERSION_2 = """
ALTER TABLE usage ADD COLUMN provider TEXT NOT NULL DEFAULT '';
ALTER TABLE usage ADD COLUMN service_tier TEXT NOT NULL DEFAULT '';
ALTER TABLE spending RENAME TO old_spending;
CREATE TABLE spending (
    session INTEGER NOT NULL, day TEXT NOT NULL, model TEXT NOT NULL,
    provider TEXT NOT NULL, service_tier TEXT NOT NULL,
    tier INTEGER NOT NULL, has_cost INTEGER NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL,
    requests INTEGER NOT NULL, tokens_in INTEGER NOT NULL, tokens_out INTEGER NOT NULL,
    cache_read INTEGER NOT NULL, cache_write INTEGER NOT NULL, cache_write_1h INTEGER NOT NULL,
    cost INTEGER NOT NULL,
    PRIMARY KEY (session, day, model, provider, service_tier, tier, has_cost)
) WITHOUT ROWID;
INSERT INTO spending
    SELECT session, day, model, '', '', tier, has_cost, first, last,
           requests, tokens_in, tokens_out, cache_read, cache_write, cache_write_1h, cost
    FROM old_spending;
DROP TABLE old_spending;

-- A database's own count of its changes, by which an older copy is known.
ALTER TABLE files ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
-- While it is being read: how likely it is to have lost history.
ALTER TABLE files ADD COLUMN suspicion INTEGER NOT NULL DEFAULT 0;
-- The name and version of the reader that read it; empty if that is not known.
ALTER TABLE files ADD COLUMN reader_mark TEXT NOT NULL DEFAULT '';

-- Set for a remnant: the slot of the session whose log once held its messages.
ALTER TABLE sessions ADD COLUMN former_slot TEXT;
CREATE INDEX sessions_remnants ON sessions (file, former_slot) WHERE former_slot IS NOT NULL;
CREATE INDEX sessions_archived ON sessions (source, started_instant) WHERE archived;
-- The instant of its first record that no relative holds, if it has relatives and such a record.
ALTER TABLE sessions ADD COLUMN first_own INTEGER;

-- Sessions that the config keeps out. Their logs may not say why, and their titles must stay out too.
CREATE TABLE excluded (source INTEGER NOT NULL, mark INTEGER NOT NULL, PRIMARY KEY (source, mark)) WITHOUT ROWID;
CREATE TRIGGER exclusions_changed AFTER UPDATE OF exclusions ON sources
BEGIN DELETE FROM excluded WHERE source = new.id; END;

-- What a tool call did. Its flags say whether it runs a command (64), and how it ended (128 to 1024).
ALTER TABLE records ADD COLUMN exit_code INTEGER;
ALTER TABLE records ADD COLUMN facts TEXT NOT NULL DEFAULT '';
CREATE INDEX records_commands ON records (instant) WHERE flags & 64;
CREATE INDEX records_moving_commands ON records (instant) WHERE flags & 2048;
CREATE INDEX records_failed_commands ON records (instant) WHERE flags & 320 = 320;
CREATE INDEX records_prompts ON records (session, place, piece) WHERE part = 1 AND role = 'user';
CREATE INDEX records_open_calls ON records (session, call_id) WHERE part = 2 AND NOT flags & 1920;
CREATE INDEX records_failed_results ON records (session, call_id, place, piece) WHERE part = 3 AND flags & 256;

-- The remote that a session's log names, and its project. That is looked up once for each working folder it has.
ALTER TABLE sessions ADD COLUMN remote TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN project_id TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN project_root TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN project_folder TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN project_main TEXT NOT NULL DEFAULT '';
-- The working folder for which the project was looked up.
ALTER TABLE sessions ADD COLUMN project_cwd TEXT NOT NULL DEFAULT '';

-- Where each session stands, and then what its log alone says. See store/write/states.py.
CREATE TABLE states (
    session INTEGER PRIMARY KEY, state TEXT NOT NULL, detail TEXT NOT NULL,
    change INTEGER NOT NULL,   -- of the transition that led to it
    is_reported INTEGER NOT NULL, since INTEGER NOT NULL, last_key INTEGER NOT NULL,
    logged_state TEXT NOT NULL, logged_detail TEXT NOT NULL, question_call TEXT, has_marked_end INTEGER NOT NULL
);
CREATE INDEX states_reported ON states (state) WHERE is_reported;
CREATE TABLE transitions (
    id INTEGER PRIMARY KEY,    -- its change number
    session INTEGER NOT NULL,
    key INTEGER NOT NULL,      -- of the message that caused it, or 0
    time TEXT NOT NULL, instant INTEGER NOT NULL, state TEXT NOT NULL, detail TEXT NOT NULL
);
CREATE INDEX transitions_by_session ON transitions (session, key);
CREATE TABLE recent_edits (
    instant INTEGER NOT NULL, session INTEGER NOT NULL, key INTEGER NOT NULL, piece INTEGER NOT NULL,
    path TEXT NOT NULL
);
CREATE INDEX recent_edits_by_record ON recent_edits (session, key, piece);
CREATE INDEX recent_edits_by_path ON recent_edits (path, instant);
CREATE TABLE clashes (
    id INTEGER PRIMARY KEY,    -- its change number
    session INTEGER NOT NULL, key INTEGER NOT NULL, piece INTEGER NOT NULL, path TEXT NOT NULL,
    other_session INTEGER NOT NULL, other_key INTEGER NOT NULL, other_piece INTEGER NOT NULL
);

-- What a hub is sent goes by revisions. See store/write/revisions.py.
ALTER TABLE counters ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
-- The revision at which a session was last deleted.
ALTER TABLE counters ADD COLUMN deletion INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sessions_by_revision ON sessions (revision);
CREATE INDEX sessions_by_parent ON sessions (parent_identity) WHERE parent_identity != 0;
CREATE TABLE push_marks (
    source INTEGER PRIMARY KEY,
    mark TEXT NOT NULL,        -- a hash of the settings under which its sessions are pushed
    revision INTEGER NOT NULL  -- at which they took effect
);

-- Where the store was last opened, and what homes have inherited. See store/homes.py.
CREATE TABLE residence (data_folder BLOB NOT NULL, home BLOB NOT NULL);
CREATE TABLE former_homes (home BLOB NOT NULL, former BLOB NOT NULL, UNIQUE (home, former));
CREATE TABLE inherited_sources (home BLOB NOT NULL, source INTEGER NOT NULL, UNIQUE (home, source));

-- Whole records may be recovered from lines that were counted as bad.
UPDATE files SET stamps = '', checkpoint = ''
WHERE invalid > 0 OR problem != '' OR id IN (SELECT file FROM sessions WHERE invalid > 0)
"""

# A block is in `block_data` or else cold. See store/cold/.
_VERSION_3 = """
CREATE TABLE cold_blocks (id INTEGER PRIMARY KEY, dictionary INTEGER NOT NULL);
CREATE TABLE cold_parts (
    id INTEGER PRIMARY KEY,    -- its block's id, followed by 16 bits for its number
    data BLOB NOT NULL
);
CREATE TABLE dictionaries (
    id INTEGER PRIMARY KEY,    -- random; each block that needs it has it in its zstd header
    room INTEGER NOT NULL,     -- how many more blocks it takes
    stale INTEGER NOT NULL     -- it may quote deleted text
);
CREATE TABLE dictionary_data (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE dictionary_spares (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE dictionary_samples (
    block INTEGER NOT NULL, dictionary INTEGER NOT NULL, PRIMARY KEY (block, dictionary)
) WITHOUT ROWID;
CREATE TRIGGER block_removed AFTER DELETE ON blocks
BEGIN
    DELETE FROM cold_blocks WHERE id = old.id;
    UPDATE dictionaries SET stale = 1 WHERE id IN (SELECT dictionary FROM dictionary_samples WHERE block = old.id);
END;
CREATE TRIGGER cold_block_removed AFTER DELETE ON cold_blocks
BEGIN DELETE FROM cold_parts WHERE id >= old.id << 16 AND id < (old.id + 1) << 16; END
"""

MIGRATIONS = (_VERSION_1, _VERSION_2, _VERSION_3)
