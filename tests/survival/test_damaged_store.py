"""The store is damaged while the daemon is stopped."""

import os
import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from backtrail import BacktrailError
from backtrail_service.store.blocks import BLOCK_SIZE
from backtrail_service.store.exact.signatures import _SUFFIX, SEGMENT_BLOCKS
from tests.local.test_doctor import findings
from tests.support.logs import CLAUDE, claude, claude_reply


def tamper(home, script):
    home.stop()
    with closing(sqlite3.connect(home.data / "store.db")) as db:
        db.executescript(script)


@pytest.fixture
def archive(own):
    gone = own.jsonl(f"{CLAUDE}/gone.jsonl", [claude("user", "g", "the last copy"), claude_reply("r", "kept")])
    assert own.search("last copy")
    gone.unlink()
    own.jsonl(f"{CLAUDE}/live.jsonl", [claude("user", f"u{n}", f"line {n} of many " * 20, n) for n in range(2000)])
    assert own.sessions()["gone"].archived
    return own


def test_deep_finds_what_differs_and_repair_mends_it(archive):
    tamper(archive, "DELETE FROM records WHERE place = 77")
    (archive.data / "daemon.log").chmod(0o644)
    assert findings(archive, deep=True) == {("sample", "fault"), ("totals", "fault"), ("permissions", "fault")}
    assert findings(archive, deep=True, repair=True) == set()
    assert archive.stats().totals.messages == 2002
    assert archive.search("last copy") == ["the last copy"]


def test_a_damaged_store_is_set_aside_and_archived_sessions_survive(archive):
    tamper(archive, "")
    with closing(sqlite3.connect(archive.data / "store.db")) as db:
        (root,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'records_by_block'").fetchone()
        (size,) = db.execute("PRAGMA page_size").fetchone()
    with open(archive.data / "store.db", "r+b") as file:
        file.seek((root - 1) * size)
        file.write(b"\xff" * size)
    with pytest.raises(BacktrailError, match=r"damaged.*doctor --repair"):
        archive.search("line 77 ")
    assert ("store", "fault") in findings(archive)
    assert findings(archive, repair=True, deep=True) == {("store", "warning")}
    assert len(archive.search("line 77 ")) == 1
    assert archive.search("last copy") == ["the last copy"]
    assert archive.tokens() == (10, 5, 100, 20)
    assert list(archive.data.glob("store.db.damaged-*"))


@pytest.mark.parametrize("damage", ["header", "block"])
def test_damage_that_stops_a_start_is_set_aside_at_once(archive, damage):
    tamper(archive, "UPDATE block_data SET data = x'00' WHERE id = (SELECT block FROM records WHERE place = 900)")
    shutil.rmtree(archive.data / "signatures")  # so that the next start opens every block
    if damage == "header":
        with open(archive.data / "store.db", "r+b") as file:
            file.write(b"\xff" * 4096)
    assert len(archive.search("line 899 ")) == 1
    assert bool(archive.search("last copy")) == (damage == "block")
    assert "set aside" in " ".join(archive.skipped().values())


def test_segments_are_disposable_and_leave_no_trace_of_a_purge(own):
    count = SEGMENT_BLOCKS + 50
    rng = random.Random(1)
    words = [f"{rng.getrandbits(60):x}-{rng.getrandbits(60):x}" for _ in range(count)]
    for name, numbers in (("even", range(0, count, 2)), ("odd", range(1, count, 2))):
        own.jsonl(f"{CLAUDE}/{name}.jsonl", [claude("user", str(n), words[n] + " " * BLOCK_SIZE, n) for n in numbers])

    tried = [*range(0, count - 50, 143), count - 2, count - 1]

    def found():
        return [n for n in tried if own.search(words[n], context=0) == [f"{words[n]}…"]]

    assert found() == tried
    saved = own.data / f"signatures/recent{_SUFFIX}"
    for damage in (lambda: None, lambda: os.truncate(saved, 10_000), lambda: shutil.rmtree(saved.parent)):
        own.stop()
        damage()
        assert found() == tried
        assert len(list((own.data / "signatures").iterdir())) == 1
    own.client.purge(sessions="odd")
    assert found() == [n for n in tried if n % 2 == 0]
    assert list((own.data / "signatures").iterdir()) == []
