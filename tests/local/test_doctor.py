import shutil
import sqlite3
from contextlib import closing

import pytest

from backtrail import BacktrailError
from tests.support.harness import eventually
from tests.support.logs import CLAUDE, OPENCODE, claude, claude_reply, plain


def findings(home, **options):
    return {
        (check.name, check.status) for check in home.client.diagnose(**options) if check.status in ("fault", "warning")
    }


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


def test_a_healthy_home_and_words_in_logs_that_only_sound_like_faults(own):
    own.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", "ERROR: is damaged, cannot be read, permission denied")])
    own.write(".codex/memories/note.md", "# A note")
    report = eventually(lambda: (found := own.json("doctor", "--deep"))["last_daily_check"] and found)
    checks = {check["name"]: check for check in report["checks"]}
    assert report["ok"]
    assert checks["root claude-projects"]["saw"] == "1 file, 1 item"
    assert checks["root codex-notes"]["status"] == "unknown"
    assert checks["sample"]["status"] == "ok"
    assert all(check["where"] and check["saw"] for check in report["checks"])


def test_faults_in_sources_and_config(home):
    home.write(OPENCODE, b"not a database" * 100)
    home.jsonl(f"{CLAUDE}/foreign.jsonl", [plain("hello")])
    assert findings(home) == {("file", "fault"), ("root opencode-db", "fault"), ("file", "warning")}
    assert home.run("doctor").returncode == 1
    home.configure(keep_deleted="perhaps")
    checks = {(check.name, check.status) for check in home.client.diagnose()}
    assert {("config", "fault"), ("roots", "unknown"), ("store", "ok")} <= checks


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
