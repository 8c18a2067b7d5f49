import shutil
import sqlite3
from contextlib import closing

import pytest

from backtrail import BacktrailError
from tests.support.logs import CLAUDE, claude, plain
from tests.support.stored import all_bytes

DAY = 86400


def lay(home, name, words, second=0):
    return home.jsonl(f"{CLAUDE}/{name}.jsonl", [claude("user", f"{name}-1", words, second)])


def on_disk(home):
    """Every byte of the data folder, and of every zstd frame in the store."""
    return all_bytes(home.data)


@pytest.mark.slow
def test_a_deleted_log_is_archived_across_restarts_and_comes_back(own):
    log = lay(own, "s1", "a heron")
    assert not own.sessions()["s1"].archived
    shutil.rmtree(own.path / ".claude")
    own.stop()
    assert own.sessions()["s1"].archived is True
    assert own.search("heron") == ["a heron"]
    assert [source["path"] for source in own.json("locate")["sources"]] == [str(log.parent)]
    lay(own, "s1", "a heron")
    assert own.sessions()["s1"].archived is False
    assert own.search("heron") == ["a heron"]


def test_a_deleted_log_is_not_kept_under_an_explicit_path_or_with_keeping_off(home):
    home.configure(keep_deleted=False)
    gone = [
        lay(home, "s2", "wren"),
        home.write(".yottamemory/facts/a.md", "wren"),
        home.jsonl("logs/a.jsonl", [plain("wren")]),
    ]
    lay(home, "s3", "other")
    home.jsonl("logs/b.jsonl", [plain("other")])
    assert len(home.search("wren", paths="logs")) == 1
    assert len(home.search("wren")) == 2
    for path in gone:
        path.unlink()
    assert home.search("wren", paths="logs") == []
    assert home.search("wren") == []


@pytest.mark.slow
def test_purged_text_leaves_the_disk_and_a_live_log_does_not_bring_it_back(own):
    lay(own, "kept", "a heron")
    lay(own, "secret", "xylophone first draft")
    assert len(own.search("xylophone")) == 1
    lay(own, "secret", "xylophone second draft")
    assert own.search("xylophone") == ["xylophone second draft"]
    assert b"xylophone" in on_disk(own)
    assert [row["session"] for row in own.json("purge", "-s", "secret")["rows"]] == ["secret"]
    assert b"xylophone" not in on_disk(own)
    own.append(f"{CLAUDE}/secret.jsonl", [claude("user", "later", "xylophone again")])
    own.stop()
    assert list(own.sessions()) == ["kept"]
    assert own.search("heron") == ["a heron"]
    assert own.search("xylophone", paths=CLAUDE) == []


@pytest.mark.slow
def test_purge_selects_by_age_or_by_being_archived(own):
    for name, day in (("old", 0), ("old-gone", 0), ("new", 9), ("new-gone", 9)):
        lay(own, name, name, day * DAY)
    own.sessions()
    for name in ("old-gone", "new-gone"):
        (own.path / CLAUDE / f"{name}.jsonl").unlink()
    assert own.run("purge").returncode == 4
    assert own.json("purge", "--archived", "--dry-run")["total_sessions"] == 2
    for flags, left in (("--archived --before 2026-03-05", 3), ("--before 2026-03-05", 2), ("--archived", 1)):
        own.run("purge", *flags.split())
        assert len(own.sessions()) == left
    assert list(own.sessions()) == ["new"]


@pytest.mark.slow
def test_a_fork_owns_its_history_once_the_original_is_purged(own):
    first = claude("user", "u1", "a heron")
    own.jsonl(f"{CLAUDE}/original.jsonl", [first])
    own.jsonl(f"{CLAUDE}/fork.jsonl", [first, claude("user", "u2", "more", 5)])
    assert [match.record.session for match in own.matches("heron")] == ["original"]
    own.client.purge(sessions="original")
    assert [match.record.session for match in own.matches("heron")] == ["fork"]


@pytest.mark.slow
def test_a_store_from_a_newer_version_is_refused_untouched(own):
    lay(own, "s1", "a heron")
    own.sessions()
    own.stop()
    with closing(sqlite3.connect(own.data / "store.db")) as db:
        db.execute("PRAGMA user_version = 999")
    before = (own.data / "store.db").read_bytes()
    with pytest.raises(BacktrailError, match="newer backtrail"):
        own.sessions()
    assert (own.data / "store.db").read_bytes() == before
