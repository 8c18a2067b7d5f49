"""An upgrade of the store is all or nothing."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from backtrail_service.store.migrations import MIGRATIONS
from backtrail_service.store.schema import open_for_writing

REQUESTS = 20_000
# SQLite calls a trace function as each statement begins.
KILLED_BEFORE_THE_COMMIT = """
def connect(*arguments, connect=sqlite3.connect, **options):
    db = connect(*arguments, **options)
    db.set_trace_callback(lambda sql: sql.strip() == "COMMIT" and os.kill(os.getpid(), signal.SIGKILL))
    return db
sqlite3.connect = connect
"""
ON_A_FULL_DISK = """
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
"""


@pytest.fixture
def old_store(tmp_path):
    path = tmp_path / "store.db"
    with closing(sqlite3.connect(path)) as db:
        db.create_function("new_store_id", 0, lambda: "0123456789ab")
        db.executescript(f"PRAGMA journal_mode = WAL; {MIGRATIONS[0]}; PRAGMA user_version = 1")
        rows = [(session,) for session in range(REQUESTS)]
        db.executemany("INSERT INTO spending VALUES (?, '2026-03-01', 'm', 0, 0, 1, 1, 1, 5, 5, 0, 0, 0, 0)", rows)
        db.commit()
    return path


def upgrade(path, hardship):
    script = f"""import os, resource, signal, sqlite3, sys
from backtrail_service.store.schema import open_for_writing
{hardship}
open_for_writing(sys.argv[1])"""
    return subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, env={})


def content(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone(), list(db.iterdump())


def assert_it_upgrades(path):
    with closing(open_for_writing(str(path))) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS),)
        assert db.execute("SELECT sum(tokens_in) FROM spending").fetchone() == (5 * REQUESTS,)


@pytest.mark.slow
def test_a_killed_upgrade_changes_nothing(old_store):
    before = content(old_store)
    assert upgrade(old_store, KILLED_BEFORE_THE_COMMIT).returncode == -signal.SIGKILL
    assert content(old_store) == before
    assert_it_upgrades(old_store)


@pytest.mark.slow
def test_an_upgrade_on_a_full_disk_changes_nothing_and_says_so(old_store):
    before = content(old_store)
    assert "could not be upgraded" in upgrade(old_store, ON_A_FULL_DISK).stderr
    assert content(old_store) == before
    assert_it_upgrades(old_store)
