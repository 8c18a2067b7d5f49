"""Homes that move, more homes than one, and checkouts that move."""

import os
import shutil
import subprocess

import pytest

from tests.support.logs import claude, codex_header, codex_says, plain

CLAUDE = ".claude/projects/shop"
ROLLOUT = ".codex/sessions/rollout-c1.jsonl"


def git_checkout(folder, message="Start"):
    folder.mkdir(parents=True)
    identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    subprocess.run(["git", *identity, "commit", "-q", "--allow-empty", "-m", message], cwd=folder, check=True)


def memories_in(home, folder):
    os.chdir(folder)
    return sorted(memory.text for memory in home.client.memory.list())


def checks(home, name):
    return [check for check in home.client.diagnose() if check.name.startswith(name)]


@pytest.mark.slow
@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_history_follows_its_home_to_another_path(own, carry):
    old = own.path / "old"
    new = own.path / "new"
    own.data = old / "data"
    os.environ.update(HOME=str(old), BACKTRAIL_HOME=str(own.data))
    deleted = own.jsonl(f"old/{CLAUDE}/s1.jsonl", [claude("user", "u1", "walrus gone", cwd=str(old / "notes"))])
    own.jsonl(f"old/{CLAUDE}/s2.jsonl", [claude("user", "u2", "walrus kept", session="s2")])
    own.jsonl("old/.agents/sessions/plain.jsonl", [plain("walrus without an id")])
    own.jsonl("old/.agents/sessions/private.jsonl", [plain("walrus purged")])
    (old / "notes").mkdir()
    os.chdir(old / "notes")
    own.client.memory.write("Notes are in Markdown")
    own.client.purge(sessions="private", fresh=True)
    deleted.unlink()
    own.records()
    own.stop()
    os.chdir(own.path)

    carry(old, new)
    own.data = new / "data"
    os.environ.update(HOME=str(new), BACKTRAIL_HOME=str(own.data))
    assert sorted(own.search("walrus")) == ["walrus gone", "walrus kept", "walrus without an id"]
    assert {name for name, session in own.sessions().items() if session.archived} == {"s1"}
    assert own.search("walrus", project=str(new / "notes")) == ["walrus gone"]
    assert memories_in(own, new / "notes") == ["Notes are in Markdown"]
    assert checks(own, "reach") == []


@pytest.mark.slow
def test_a_home_that_only_shares_the_data_folder_is_told_of_the_others_sessions(own):
    os.environ["HOME"] = str(own.path / "first")
    own.jsonl(f"first/{CLAUDE}/s1.jsonl", [claude("user", "u1", "walrus one")])
    own.records()
    own.stop()
    os.environ["HOME"] = str(own.path / "second")
    own.jsonl(f"second/{CLAUDE}/s2.jsonl", [claude("user", "u2", "walrus two", session="s2")])
    assert own.search("walrus") == ["walrus two"]
    (check,) = checks(own, "reach")
    assert check.status == "warning"
    assert f'"homes": ["{own.path / "first"}"]' in check.saw
    own.configure(homes=[str(own.path / "first")])
    assert sorted(own.search("walrus")) == ["walrus one", "walrus two"]
    assert checks(own, "reach") == []


def test_other_homes_are_searched_and_named_apart(home):
    shared = [claude("user", "u1", "walrus synced")]
    home.jsonl(f"{CLAUDE}/s1.jsonl", shared)
    home.jsonl(f"c/ann/{CLAUDE}/s1.jsonl", shared)
    home.jsonl(f"d/ann/{ROLLOUT}", [codex_header("c1"), codex_says("user", "walrus in a volume")])
    os.environ["CODEX_HOME"] = str(home.path / "elsewhere")
    home.configure(homes=["~/c/ann/", "d/ann", "~/absent", "~"])
    located = home.client.locate()
    names = ["claude-projects", "claude-projects@c/ann", "codex-sessions@d/ann"]
    assert [source.name for source in located.sources] == names
    assert [warning.split()[0] for warning in located.warnings] == ['"~/absent"']
    assert sorted(home.search("walrus")) == ["walrus in a volume", "walrus synced"]
    assert len(home.sessions()) == 2
    assert home.search("walrus", sources="codex-sessions@d/ann") == ["walrus in a volume"]


def test_copies_that_went_different_ways_in_two_homes_are_both_found(home):
    start = [codex_header("c1"), codex_says("user", "walrus shared")]
    home.jsonl(ROLLOUT, [*start, codex_says("user", "walrus here", 5)])
    home.jsonl(f"other/{ROLLOUT}", [*start, codex_says("user", "walrus there", 9)])
    home.configure(homes=["other"])
    assert sorted(home.search("walrus")) == ["walrus here", "walrus shared", "walrus there"]


@pytest.mark.parametrize("keep_deleted", [True, False])
def test_an_unmounted_home_loses_and_archives_nothing(home, keep_deleted):
    home.jsonl(f"volume/{CLAUDE}/s1.jsonl", [claude("user", "u1", "walrus")])
    home.configure(homes=["volume"], keep_deleted=keep_deleted)
    assert home.search("walrus") == ["walrus"]
    (home.path / "volume").rename(home.path / "unmounted")
    (home.path / "volume").mkdir()
    assert not home.sessions()["s1"].archived
    assert "is missing" in home.coverage().warnings[0]
    (home.path / "unmounted").replace(home.path / "volume")
    home.append(f"volume/{CLAUDE}/s1.jsonl", [claude("user", "u2", "walrus again", 1)])
    assert home.search("walrus") == ["walrus again", "walrus"]


def test_no_log_is_rebuilt_in_another_home(home):
    log = home.jsonl(f"other/{CLAUDE}/s1.jsonl", [claude("user", "u1", "walrus")])
    home.configure(homes=["other"])
    home.records()
    log.unlink()
    assert "backtrail handoff" in home.run("resume", "s1").stderr
    assert not log.exists()


@pytest.mark.slow
def test_memories_follow_a_checkout_but_stay_out_of_a_second_clone(own):
    git_checkout(own.path / "kiosk")
    git_checkout(own.path / "unrelated", "Another start")
    os.chdir(own.path / "kiosk")
    own.client.memory.write("Prices are in cents")
    shutil.copytree(own.path / "kiosk", own.path / "clone")
    assert memories_in(own, own.path / "clone") == []
    (own.path / "kiosk").rename(own.path / "kiosk-2")
    assert memories_in(own, own.path / "unrelated") == []
    assert memories_in(own, own.path / "kiosk-2") == ["Prices are in cents"]
    assert own.search("in cents") == ["Prices are in cents"]
    assert memories_in(own, own.path / "clone") == []
