"""The rows that are found in a `-wal` are those that SQL shows to have changed."""

import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from backtrail_service.ingest.commits.btrees import values_of
from backtrail_service.ingest.commits.following import progress_since
from backtrail_service.sources.stamps import stamp_of

TABLES = ("a", "b")


class Writer:
    """An agent that keeps its database open, and a follower of it."""

    def __init__(self, path, settings=""):
        self.path = path
        self.db = sqlite3.connect(path, isolation_level=None)
        self.db.executescript(f"{settings}; PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF")
        self.db.execute("PRAGMA wal_autocheckpoint = 0")
        for table in TABLES:
            self.db.execute(f"CREATE TABLE {table} (name TEXT UNIQUE ON CONFLICT REPLACE, body TEXT)")
        self.db.execute("INSERT INTO a VALUES ('long', ?)", ("x" * 20_000,))
        self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self.mark = None
        self.changes()

    def close(self):
        self.db.close()

    def rows(self):
        return {(table, *row) for table in TABLES for row in self.db.execute(f"SELECT rowid, * FROM {table}")}

    def changes(self, run="run"):
        self.mark, rows = progress_since(self.mark, str(self.path), stamp_of(self.path.stat()), run)
        if rows is None:
            return None
        cells = [(table, cell) for table in TABLES for cell in rows[table]]
        return {(table, cell.rowid, *map(bytes.decode, values_of(cell.record))) for table, cell in cells}

    def names(self):
        return {name for _, _, name, _ in self.changes()}


@pytest.fixture
def writer(tmp_path):
    with closing(Writer(tmp_path / "agent.db")) as writer:
        yield writer


def write_at_random(db, dice):
    table = dice.choice(TABLES)
    some = f"name LIKE '{dice.randrange(40)}%'"
    body = dice.randbytes(dice.choice((0, 5, 100, 240, 1500))).hex()
    match dice.randrange(12):
        case 0:
            db.execute(f"DELETE FROM {table} WHERE {some}")
        case 1:
            db.execute(f"DELETE FROM {table}" if dice.random() < 0.3 else f"DELETE FROM {table} WHERE rowid % 7 > 1")
        case 2 | 3:
            db.execute(f"UPDATE {table} SET body = ? WHERE {some}", (body,))
        case 4:
            rowid = dice.choice((-1, 1)) * dice.getrandbits(60)
            db.execute(f"INSERT OR REPLACE INTO {table} (rowid, name, body) VALUES (?, 'far', ?)", (rowid, body))
        case _:
            names = [str(dice.randrange(900)) for _ in range(dice.choice((1, 1, 30)))]
            db.executemany(f"INSERT INTO {table} VALUES (?, ?)", [(name, body) for name in names])


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
@pytest.mark.parametrize(
    "settings",
    [
        "PRAGMA page_size = 512; PRAGMA secure_delete = OFF; PRAGMA cache_size = 5",
        "PRAGMA page_size = 4096; PRAGMA secure_delete = ON",
        pytest.param("PRAGMA page_size = 65536", marks=pytest.mark.slow),
    ],
)
def test_random_commits_give_exactly_the_rows_that_they_changed(tmp_path, settings, seed):
    dice = random.Random(seed)
    answers = Counter()
    with closing(Writer(tmp_path / "agent.db", settings)) as writer:
        last_commit = set()
        for step in range(60 if seed else 25):
            before = writer.rows()
            writer.db.execute("BEGIN")
            for _ in range(dice.choice((1, 1, 4))):
                write_at_random(writer.db, dice)
            writer.db.execute("ROLLBACK" if dice.random() < 0.1 else "COMMIT")
            changed = before ^ writer.rows()
            found = writer.changes()
            answers[found is not None] += 1
            if found is not None:
                assert changed <= found
                assert found <= changed | last_commit
            last_commit = changed or last_commit
            if step % 10 == 9:
                writer.db.execute("PRAGMA wal_checkpoint")
                writer.changes()
    assert answers[True] > 10 * answers[False]


def test_a_change_that_was_taken_back_is_found(writer):
    writer.db.execute("INSERT INTO a VALUES ('brief', '')")
    writer.db.execute("DELETE FROM a WHERE name = 'brief'")
    assert writer.names() == {"brief"}


def test_the_last_commit_is_found_again_until_another_follows(writer):
    for name in ("first", "second"):
        writer.db.execute("INSERT INTO a VALUES (?, '')", (name,))
    assert writer.names() == {"first", "second"}
    assert writer.names() == {"second"}


def test_a_torn_commit_is_not_taken(writer):
    writer.db.execute("INSERT INTO a VALUES ('whole', '')")
    writer.db.execute("INSERT INTO a VALUES ('torn', '')")
    with open(f"{writer.path}-wal", "r+b") as wal:
        wal.seek(-100, 2)
        wal.write(b"stale")
    assert writer.names() == {"whole"}


@pytest.mark.parametrize(
    "statements",
    [
        "UPDATE a SET body = substr(body, 2) || 'y'",  # only its last overflow page is written
        "ALTER TABLE a RENAME TO c",
        "VACUUM",
        "INSERT INTO a VALUES ('unseen', zeroblob(9000)); PRAGMA wal_checkpoint",
    ],
)
def test_what_the_wal_does_not_show_is_not_guessed(writer, statements):
    writer.db.executescript(statements)
    assert writer.changes() is None


def test_commits_that_were_read_and_lost_are_not_guessed(writer):
    writer.db.execute("INSERT INTO a VALUES ('lost', '')")
    assert writer.names() == {"lost"}
    with open(f"{writer.path}-wal", "r+b") as wal:
        wal.truncate(32)
    assert writer.changes() is None


def test_another_run_of_the_daemon_compares_everything(writer):
    assert writer.changes() == set()
    assert writer.changes(run="next") is None
