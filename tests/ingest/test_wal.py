"""A commit to a WAL database becomes visible after its last file event."""

import mmap
import sqlite3
from contextlib import closing
from itertools import islice

import pytest

SCHEMA = "PRAGMA journal_mode = WAL; CREATE TABLE messages (role TEXT, content TEXT)"
WAL_INDEX_HEADER = slice(0, 96)


@pytest.mark.parametrize("asked_by", ["watch", "search"])
def test_a_commit_that_was_not_yet_visible_when_the_wal_was_read_is_found(home, asked_by):
    path = home.database("bot/chat.db", SCHEMA, messages=[("user", "early")])
    home.configure(sources=[{"path": str(path)}])
    with closing(sqlite3.connect(path, isolation_level=None)) as writer:
        writer.execute("INSERT INTO messages VALUES ('user', 'opens the WAL')")
        with (
            open(f"{path}-shm", "r+b") as file,
            mmap.mmap(file.fileno(), 0) as index,
            home.client.watch(timeout=20) as events,
        ):
            # Hold the commit at the point where its frames are written and the index does not tell of them.
            before = index[WAL_INDEX_HEADER]
            writer.execute("INSERT INTO messages VALUES ('user', 'late')")
            after = index[WAL_INDEX_HEADER]
            index[WAL_INDEX_HEADER] = before
            assert home.search("early") == ["early"]
            index[WAL_INDEX_HEADER] = after

            if asked_by == "watch":
                assert [event.record.text for event in islice(events, 1)] == ["late"]
            else:
                assert home.search("late") == ["late"]
