"""When the set of readers changes, a log is read again only if its own reader did."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.logs import CLAUDE, claude

STALE = "left as it was"


@pytest.mark.slow
def test_only_logs_whose_own_reader_changed_are_read_again(own):
    for session in ("same", "grown", "improved"):
        own.jsonl(f"{CLAUDE}/{session}.jsonl", [claude("user", session, f"hello {session}", session=session)])
    own.sessions()
    own.stop()
    with closing(sqlite3.connect(own.data / "store.db")) as db, db:
        db.execute("UPDATE files SET readers = 'before a reader was added'")
        db.execute("UPDATE files SET reader_mark = 'older' WHERE CAST(path AS TEXT) LIKE '%improved.jsonl'")
        db.execute("UPDATE sessions SET branch = ?", (STALE,))
    own.append(f"{CLAUDE}/grown.jsonl", [claude("user", "more", "hello again", 1, session="grown")])

    sessions = own.sessions()
    assert sessions["same"].branch == STALE
    assert sessions["improved"].branch != STALE
    assert sessions["grown"].messages == 2

    own.append(f"{CLAUDE}/same.jsonl", [claude("user", "last", "goodbye", 2, session="same")])
    assert [record.text for record in own.records(sessions="same")] == ["hello same", "goodbye"]
