"""Backing up in one home, and restoring in another."""

import json
import os
import shutil
import sqlite3
import stat
import zipfile
from contextlib import closing

import pytest

from backtrail import BacktrailError
from backtrail_service.memory.db.schema import MIGRATIONS as MEMORY_MIGRATIONS
from backtrail_service.store.migrations import MIGRATIONS
from tests.local.test_moving import CLAUDE, ROLLOUT, git_checkout, memories_in
from tests.support.logs import claude, claude_reply, codex_header, codex_says, plain, tool_result, tool_use

pytestmark = pytest.mark.slow


def switch_to(own, name):
    """Go to a machine with a home and a store of its own. Returns its home."""
    own.stop()
    folder = own.path / name
    folder.mkdir(exist_ok=True)
    own.data = own.data.with_name(name)
    os.environ.update(HOME=str(folder), BACKTRAIL_HOME=str(own.data))
    os.chdir(folder)
    return folder


def back_up(own, name="history.backup"):
    return own.client.backup(own.path / name).finish()


def restore(own, name="history.backup"):
    return own.client.restore(own.path / name).finish()


def faults(own):
    return [check.saw for check in own.client.diagnose(deep=True) if check.status == "fault"]


def test_a_restored_history_answers_as_it_did_in_the_new_checkout(own):
    old = switch_to(own, "old")
    git_checkout(old / "shop")
    write = tool_use("t1", "Write", file_path=str(old / "shop/till.py"), content="round_half_even(total)\n")
    rows = [
        claude("user", "u1", "walrus in the shop"),
        claude_reply("a1", [write, tool_use("t2", command="make test")], 1),
        claude("user", "u2", [tool_result("t1", "ok"), tool_result("t2", "passed")], 2),
        claude_reply("a2", "Done", 3, stop="end_turn"),
    ]
    own.jsonl(f"old/{CLAUDE}/s1.jsonl", [{**row, "cwd": str(old / "shop")} for row in rows])
    own.jsonl(f"old/{CLAUDE}/s2.jsonl", [claude("user", "u3", "walrus in notes", session="s2", cwd=str(old / "notes"))])
    own.jsonl("outside/chat.jsonl", [plain("walrus configured")])
    own.jsonl("once/chat.jsonl", [plain("walrus named for one call")])
    own.write("old/.config/backtrail/config.json", {"sources": [{"path": str(own.path / "outside")}]})
    own.records(paths=str(own.path / "once"))
    pointer = own.matches("in the shop")[0].record.pointer
    os.chdir(old / "shop")
    own.client.memory.write("Halves go to even", evidence=[pointer])
    said = sorted(own.said(kinds="session"))
    tokens = own.tokens()
    backup = back_up(own)
    assert (backup.sessions, backup.memories) == (3, 1)
    assert stat.S_IMODE(os.stat(backup.path).st_mode) == 0o600

    new = switch_to(own, "new")
    shutil.copytree(old / "shop", new / "code/store")
    own.write("new/code/store/till.py", "round_half_even(total)\n")
    own.jsonl("outside/later.jsonl", [plain("walrus that this machine never asked for")])
    assert restore(own).sessions.added == 3
    assert restore(own).sessions.present == 3
    assert sorted(own.said(kinds="session")) == said
    assert own.tokens() == tokens
    assert len(own.search("walrus", agents="claude")) == 2
    assert own.search("walrus", project=str(new / "code/store")) == ["walrus in the shop"]
    assert own.search("walrus", project=str(new / "notes")) == ["walrus in notes"]
    assert own.client.open(pointer).finish().status == "ok"
    assert [run.command for run in own.client.commands()] == ["make test"]
    assert [each.state for each in own.client.now(sessions="s1")] == ["done"]
    assert memories_in(own, new / "code/store") == ["Halves go to even"]
    assert "walrus in the shop" in own.run("why", "till.py:1").stdout
    assert faults(own) == []

    own.client.purge(sessions=["s2", "chat"])
    again = restore(own)
    assert again.sessions.purged == 2
    assert again.memories.present == 1
    assert back_up(own, "second.backup").sessions == 1
    switch_to(own, "third")
    restore(own, "second.backup")
    restore(own)
    assert own.search("walrus") == ["walrus in the shop"]


def logs_of(case, texts):
    """Return a log of each kind by its path: with ids, with line numbers for keys, and with no id at all."""
    timed = [(f"{case} {text}", ord(text)) for text in texts]
    return {
        f"{CLAUDE}/{case}.jsonl": [claude("user", text, f"claude {text}", at, session=case) for text, at in timed],
        ROLLOUT.replace("c1", case): [codex_header(case), *(codex_says("user", f"codex {t}", at) for t, at in timed)],
        f".agents/sessions/plain-{case}.jsonl": [plain(f"plain {text}", at) for text, at in timed],
    }


@pytest.mark.parametrize("log_comes", ["before", "after"])
def test_a_session_that_is_also_a_log_counts_once_and_loses_nothing(own, log_comes):
    live = {"same": "abc", "longer": "abcd", "shorter": "a", "diverged": "axy"}

    def put(folder, cases):
        for case, texts in cases.items():
            for path, rows in logs_of(case, texts).items():
                own.jsonl(f"{folder}/{path}", rows)

    def expected():
        cases = [f"{case} {text}" for case, texts in live.items() for text in {*"abc", *texts}]
        return sorted(f"{kind} {case}" for case in cases for kind in ("claude", "codex", "plain"))

    switch_to(own, "old")
    put("old", dict.fromkeys(live, "abc"))
    back_up(own)
    switch_to(own, "new")
    if log_comes == "after":
        restore(own)
        own.records()
    put("new", live)
    restore(own)
    assert restore(own).sessions.present == 12
    assert sorted(record.text for record in own.records()) == expected()
    listed = [session.session for session in own.client.sessions(agents="claude")]
    assert [listed.count(case) for case in ("same", "longer", "shorter")] == [1, 1, 1]
    assert not own.client.plan_resume("shorter", agents="claude").finish().needs_rebuild
    live["shorter"] = "abcde"
    put("new", live)
    assert sorted(record.text for record in own.records()) == expected()
    assert faults(own) == []


def test_a_later_backup_extends_what_an_earlier_one_restored(own):
    switch_to(own, "old")
    for name, texts in (("early", "a"), ("late", "ab")):
        for path, rows in logs_of("grown", texts).items():
            own.jsonl(f"old/{path}", rows)
        back_up(own, name)
    switch_to(own, "new")
    restore(own, "early")
    assert restore(own, "late").sessions.extended == 3
    assert restore(own, "early").sessions.present == 3
    assert [session.messages for session in own.client.sessions()] == [2, 2, 2]


def test_what_is_excluded_here_stays_out_and_what_was_purged_there_is_named(own):
    old = switch_to(own, "old")
    private = {"new/.agents/sessions/private.jsonl": [plain("walrus private")]}
    own.jsonl("old/.agents/sessions/private.jsonl", [plain("walrus private")])
    own.jsonl(f"old/{CLAUDE}/s1.jsonl", [claude("user", "u1", "walrus of a client", cwd=str(old / "client"))])
    own.jsonl(f"old/{CLAUDE}/s2.jsonl", [claude("user", "u2", "walrus of ours", session="s2")])
    own.client.purge(sessions="private", fresh=True)
    back_up(own)
    switch_to(own, "new")
    for path, rows in private.items():
        own.jsonl(path, rows)
    own.write("new/.config/backtrail/config.json", {"exclude": {"projects": ["~/client"]}})
    sessions = restore(own).sessions
    assert sessions.excluded == 1
    assert sessions.purged_there == ["private"]
    own.append("new/.agents/sessions/private.jsonl", [plain("walrus goes on", 1)])
    assert sorted(own.search("walrus")) == ["walrus goes on", "walrus of ours", "walrus private"]


def test_sessions_of_a_home_that_shared_the_daemon_stay_out_of_scope(own):
    old = switch_to(own, "old")
    own.jsonl(f"old/{CLAUDE}/s1.jsonl", [claude("user", "u1", "walrus of ours")])
    own.jsonl(f"old/guest/{CLAUDE}/s2.jsonl", [claude("user", "u2", "walrus of a guest", session="s2")])
    own.records()
    os.environ["HOME"] = str(old / "guest")
    own.records()
    os.environ["HOME"] = str(old)
    back_up(own)
    switch_to(own, "new")
    assert restore(own).sessions.out_of_scope == 1
    assert own.search("walrus") == ["walrus of ours"]


def test_a_remnant_is_restored_unless_it_was_purged_here(own):
    switch_to(own, "old")
    rows = [codex_header("c1"), codex_says("user", "walrus lost", 1), codex_says("user", "walrus kept", 2)]
    own.jsonl(f"old/{ROLLOUT}", rows)
    own.records()
    own.jsonl(f"old/{ROLLOUT}", [rows[0], rows[2]])
    back_up(own)
    own.client.purge(archived=True)
    assert restore(own).sessions.purged == 1
    assert own.search("walrus") == ["walrus kept"]
    switch_to(own, "new")
    own.jsonl(f"new/{ROLLOUT}", [rows[0], rows[2]])
    restore(own)
    assert own.search("walrus") == ["walrus kept", "walrus lost"]


def test_memories_that_both_sides_changed_are_both_kept(own):
    switch_to(own, "old")
    for text in ("Tabs are banned", "Deploy on Fridays", "Ask before deleting"):
        own.client.memory.write(text, global_scope=True)
    back_up(own, "early")
    own.client.memory.update(1, text="Tabs are fine")
    own.client.memory.update(2, text="Deploy on Mondays")
    own.client.memory.write("Written there", global_scope=True)
    back_up(own, "late")
    new = switch_to(own, "new")
    restore(own, "early")
    own.client.memory.confirm(1)
    own.client.memory.update(2, text="Never deploy")
    own.client.memory.forget(3)
    own.client.memory.write("Noted on this side", global_scope=True)
    merged = restore(own, "late").memories
    assert merged.updated == 1
    assert merged.forgotten == 1
    assert merged.conflicts == {2: 5}
    assert merged.renumbered == {4: 6}
    assert restore(own, "late").memories.present == 3
    texts = ["Deploy on Mondays", "Never deploy", "Noted on this side", "Tabs are fine", "Written there"]
    assert memories_in(own, new) == texts
    assert [step.memory.text for step in own.client.memory.history(5)] == ["Deploy on Fridays", "Deploy on Mondays"]


def repacked(path, **members):
    """Return the bytes of a backup in which some members are replaced."""
    with zipfile.ZipFile(path) as original, zipfile.ZipFile(path.with_name("repacked"), "w") as copy:
        for name in original.namelist():
            copy.writestr(name, members.get(name) or original.read(name))
    return path.with_name("repacked").read_bytes()


def database(path, script, version):
    with closing(sqlite3.connect(path)) as db:
        db.create_function("new_store_id", 0, lambda: "a")
        db.executescript(f"{script}; PRAGMA user_version = {version}")
    return path.read_bytes()


def test_a_file_that_is_not_sound_is_named_and_changes_nothing(own):
    switch_to(own, "old")
    own.jsonl(f"old/{CLAUDE}/s1.jsonl", [claude("user", "u1", "walrus")])
    back_up(own)
    path = own.path / "history.backup"
    good = path.read_bytes()
    middle = len(good) // 2
    cases = [
        (b"", "BACKUP_DAMAGED"),
        (good[:middle], "BACKUP_DAMAGED"),
        (good[:-1], "BACKUP_DAMAGED"),
        (good[:middle] + bytes(16) + good[middle + 16 :], "BACKUP_DAMAGED"),
        (repacked(path, **{"memory.db": b"no database at all" * 100}), "BACKUP_DAMAGED"),
        (b"some notes", "NOT_A_BACKUP"),
        (repacked(path, **{"backtrail-backup.json": json.dumps({"format": 2})}), "BACKUP_TOO_NEW"),
        (repacked(path, **{"store.db": database(own.path / "newer", MIGRATIONS[0], 99)}), "BACKUP_TOO_NEW"),
    ]
    switch_to(own, "new")
    for content, reason in cases:
        own.write("bad", content)
        with pytest.raises(BacktrailError) as refusal:
            restore(own, "bad")
        assert refusal.value.reason == reason
    assert list(own.client.locate().sources) == []

    older = {
        "store.db": database(own.path / "older", MIGRATIONS[0], 1),
        "memory.db": database(own.path / "older-memories", MEMORY_MIGRATIONS[0], 1),
    }
    own.write("older.backup", repacked(path, **older))
    assert restore(own, "older.backup").sessions.added == 0


def test_a_backup_replaces_only_a_backup(own):
    notes = own.write("notes.txt", "mine")
    assert "is not a backup" in own.run("backup", notes).stderr
    assert notes.read_text() == "mine"
    assert "neither masked" in own.run("backup", notes, "--overwrite").stderr
    assert own.json("backup", notes)["sessions"] == 0
    assert own.json("restore", notes)["sessions"]["added"] == 0
    assert "data folder" in own.run("backup", own.data / "store.db", "--overwrite").stderr
    assert [path.name for path in own.path.iterdir()] == ["notes.txt"]
