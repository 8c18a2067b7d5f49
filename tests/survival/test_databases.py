"""Source databases that their agent is using."""

import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest

from tests.survival.hardship import start_unprivileged

TABLE = "CREATE TABLE t(id INTEGER PRIMARY KEY, text)"
WAL = "PRAGMA journal_mode = WAL"


def connect(path):
    return closing(sqlite3.connect(path, isolation_level=None, timeout=60))


def texts(home):
    return [record.text for record in home.records(paths="logs")]


@pytest.mark.parametrize("mode", ["", f"{WAL}; PRAGMA locking_mode = EXCLUSIVE"])
def test_a_lock_keeps_the_last_reading_and_is_named(home, mode):
    path = home.database("logs/a.db", TABLE, t=[(1, "one")])
    assert texts(home) == ["one"]
    with connect(path) as writer:
        writer.executescript(f"{mode}; INSERT INTO t VALUES (2, 'two'); BEGIN EXCLUSIVE; DELETE FROM t")
        found = texts(home)
        reasons = home.skipped(paths="logs")
        # With an exclusive lock a WAL has no -shm, and its committed rows are read from a copy.
        assert found == (["one", "two"] if mode else ["one"])
        assert reasons == ({} if mode else {"a.db": "cannot be read: database is locked"})
    assert texts(home) == ["one", "two"]
    assert home.skipped(paths="logs") == {}


def test_a_checkpoint_that_is_held_up_halfway_loses_no_row(home):
    path = home.database("logs/a.db", f"{WAL}; {TABLE}")
    with connect(path) as writer, connect(path) as holder:
        writer.execute("INSERT INTO t VALUES (1, 'copied back')")
        holder.executescript("BEGIN; SELECT * FROM t")
        writer.execute("INSERT INTO t VALUES (2, 'only in the WAL')")
        _, frames, copied = writer.execute("PRAGMA wal_checkpoint").fetchone()
        assert 0 < copied < frames
        assert texts(home) == ["copied back", "only in the WAL"]


def test_checkpoints_during_a_reading_lose_no_row(home):
    rows = [(n, f"row {n}") for n in range(1000)]
    path = home.database("logs/a.db", f"{WAL}; {TABLE}", t=rows)
    assert len(texts(home)) == len(rows)
    with ThreadPoolExecutor() as pool:
        for mode in ("PASSIVE", "RESTART", "TRUNCATE"):
            reading = pool.submit(texts, home)
            while not reading.done():
                with connect(path) as writer:  # closing it removes the -wal and -shm
                    rows.append((len(rows), f"row {len(rows)}"))
                    writer.execute("INSERT INTO t VALUES (?, ?)", rows[-1])
                    writer.execute(f"PRAGMA wal_checkpoint({mode})")
            found = reading.result()
            assert found == [text for _, text in rows[: max(len(found), 1000)]]
    assert texts(home) == [text for _, text in rows]
    assert home.skipped(paths="logs") == {}


@pytest.mark.parametrize("table", [TABLE, f"{TABLE} WITHOUT ROWID"])
def test_a_writer_gets_its_turn_between_two_pages(home, table):
    last = 10_000
    path = home.database("logs/a.db", table, t=[(n, "0") for n in range(last + 1)])
    with ThreadPoolExecutor() as pool, connect(path) as writer:
        writer.execute("PRAGMA synchronous = OFF")
        reading = pool.submit(texts, home)
        while not wait([reading], timeout=0.002).done:
            writer.execute("UPDATE t SET text = (text + 1) || '' WHERE id IN (0, ?)", (last,))
    found = reading.result()
    assert len(found) == last + 1
    assert int(found[0]) < int(found[last])


def test_databases_in_a_read_only_folder_are_read_whole(own):
    with connect(own.database("logs/live.db", f"{WAL}; {TABLE}")) as writer:
        writer.execute("INSERT INTO t VALUES (1, 'in the WAL')")
        for suffix in ("", "-wal"):
            subprocess.run(["cp", f"logs/live.db{suffix}", f"logs/left.db{suffix}"], check=True)  # keeps our locks
        own.database("logs/closed.db", f"{WAL}; {TABLE}", t=[(1, "checkpointed")])
        own.database("logs/plain.db", TABLE, t=[(1, "journalled")])
        for path in (*(own.path / "logs").iterdir(), own.path / "logs"):
            path.chmod(0o555)
        start_unprivileged(own)
        assert sorted(texts(own)) == ["checkpointed", "in the WAL", "in the WAL", "journalled"]
        assert own.skipped(paths="logs") == {}
        (own.path / "logs").chmod(0o755)
