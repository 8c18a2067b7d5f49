"""A database whose agent keeps it open is followed commit by commit, and only the touched sessions are looked at."""

import json
import sqlite3
from contextlib import closing

import pytest

from backtrail_service.ingest.commits.following import resuming
from backtrail_service.ingest.jobs import Job, SourceJobs
from backtrail_service.ingest.reading import read_files
from backtrail_service.readers.log import Log
from backtrail_service.sources.exclusions import Exclusions
from backtrail_service.sources.model import Source
from backtrail_service.sources.stamps import stamp_of
from backtrail_service.store.catalogue import ResumePoint
from backtrail_service.store.write.batch import KnownFile
from tests.readers import test_opencode
from tests.readers.test_cursor import STATE, TABLES, composer
from tests.support.one_agent import reading

CURSOR_WRITES = [
    """INSERT INTO cursorDiskKV VALUES ('bubbleId:c:1:more', '{"type": 2, "text": "Sown"}')""",
    "UPDATE cursorDiskKV SET value = replace(value, 'beans', 'leeks') WHERE key LIKE 'bubbleId:c:2:%'",
    "UPDATE cursorDiskKV SET value = replace(value, 'end', 'END') WHERE key LIKE 'bubbleId:c:0:%'",
    "INSERT INTO ItemTable VALUES ('window.state', 1)",
    """INSERT INTO cursorDiskKV VALUES ('bubbleId:c:1:last', '{"type": 1, "text": "Water"}')""",
    "DELETE FROM cursorDiskKV WHERE key = 'bubbleId:c:1:more'",
    "PRAGMA wal_checkpoint",
    """INSERT INTO cursorDiskKV VALUES ('bubbleId:new:b', '{"type": 1, "text": "Weed"}')""",
    "INSERT INTO cursorDiskKV VALUES ('composerData:new', '{}')",
    """INSERT INTO ItemTable VALUES ('aiChat.chatdata', '{"tabs": [{"tabId": "t", "bubbles": [{"text": "Old"}]}]}')""",
    "INSERT INTO ItemTable VALUES ('window.size', 2)",
]


def held_open(path):
    db = sqlite3.connect(path, isolation_level=None)
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA user_version = 0")  # a first commit, which makes the `-wal`
    return closing(db)


def lay_composers(home):
    bubbles = {"b": {"type": 1, "text": f"Sow beans {'in a row ' * 1000} to the end"}}
    return home.database(STATE, TABLES, cursorDiskKV=[row for n in range(3) for row in composer(f"c:{n}", bubbles)])


def assert_equals_a_fresh_reading(home, db, name):
    copy = home.path / "copies" / name
    copy.parent.mkdir(parents=True)
    db.execute("VACUUM INTO ?", (str(copy),))
    fresh_records, fresh_tokens = reading(home, paths=[str(copy)])
    records, tokens = reading(home)
    assert sorted(record[:3] for record in records) == sorted(record[:3] for record in fresh_records)
    assert tokens == fresh_tokens


@pytest.mark.slow
def test_cursors_database_equals_a_fresh_reading_after_each_write(home):
    with held_open(lay_composers(home)) as db:
        assert len(home.sessions()) == 3
        for number, statement in enumerate(CURSOR_WRITES):
            db.execute(statement)
            assert_equals_a_fresh_reading(home, db, f"{number}/state.vscdb")
        assert len(home.sessions()) == 5


def test_only_a_deleted_session_is_archived(home):
    for session in ("ses_a", "ses_b"):
        test_opencode.lay(home, session=session)
    (path,) = home.path.rglob("opencode.db")
    with held_open(path) as db:
        assert not any(session.archived for session in home.sessions().values())
        db.execute("DELETE FROM session WHERE id = 'ses_a'")
        assert {name: session.archived for name, session in home.sessions().items()} == {"ses_a": True, "ses_b": False}


def test_a_complaint_outlasts_a_write_to_another_session(home):
    with held_open(lay_composers(home)) as db:
        home.sessions()
        db.execute("INSERT INTO cursorDiskKV VALUES ('composerData:broken', '{')")
        assert home.coverage().bad_lines == 1
        for number in range(2):
            db.execute("INSERT INTO ItemTable VALUES (?, 1)", (f"window.{number}",))
            assert home.coverage().bad_lines == 1


def read_after(path, last=None):
    """Return the store's update from a reading that follows the `last`."""
    stored = last and ResumePoint(
        known=KnownFile(last.stamp, last.side_files, is_index=False),
        candidates_hash=last.readers,
        reader_mark=last.reader_mark,
        is_generic=False,
        has_problem=False,
        checkpoint=last.checkpoint,
        fingerprints={session.row.slot: session.row.fingerprint for session in last.sessions},
    )
    job = resuming(Job(str(path), is_index=False, size=1 << 30, stamp=stamp_of(path.stat())), stored)
    source = Source("cursor-state", "session", "sqlite", str(path), root="cursor-state")
    batches = []
    read_files(batches.append, SourceJobs(source, Exclusions(), [job]))
    return batches[-1].files[-1]


def test_a_write_has_only_its_own_session_compared(home, monkeypatch):
    path = lay_composers(home)
    compared = []
    with held_open(path) as db:
        first = read_after(path)
        monkeypatch.setattr(Log, "is_current", lambda _, slot, fingerprint: compared.append(slot))
        db.execute("INSERT INTO ItemTable VALUES ('window.state', 1)")
        db.execute("INSERT INTO cursorDiskKV VALUES ('bubbleId:c:1:more', ?)", (json.dumps({"text": "Sown"}),))
        second = read_after(path, first)
    assert compared == ["c:1"]
    assert sorted(second.slots) == ["c:0", "c:1", "c:2"]
