"""Enough project folders that they are read in bundles, screened together and share a watch."""

import os
import shutil
from itertools import islice

import pytest

from tests.support.harness import eventually
from tests.support.logs import claude

FOLDERS = 40


def log(number):
    return f".claude/projects/-task{number}/s{number}.jsonl"


def says(words, session):
    return [claude("user", words, words, session=session)]


def write_folders(home, count=FOLDERS):
    for number in range(count):
        home.jsonl(log(number), says(f"start {number}", f"s{number}"))


def test_each_folder_is_a_source_with_its_own_text(home):
    write_folders(home)
    found = {match.record.session: match.record.text for match in home.matches("start")}
    assert found == {f"s{number}": f"start {number}" for number in range(FOLDERS)}
    assert len(home.coverage().sources) == FOLDERS


@pytest.mark.slow
@pytest.mark.parametrize("fresh", [True, False])
def test_every_kind_of_change_among_many_folders_is_found(home, fresh):
    write_folders(home)
    home.records()
    home.append(log(1), says("news appended", "s1"))
    home.jsonl(".claude/projects/-task2/other.jsonl", says("news beside", "other"))
    home.jsonl(".claude/projects/-task3/s3/subagents/agent-a.jsonl", says("news below", "s3"))
    home.jsonl(log(FOLDERS), says("news in a new folder", "new"))
    home.write(".claude/projects/-task4/memory/fact.md", "news remembered")
    shutil.rmtree((home.path / log(5)).parent)
    eventually(lambda: len(home.search("news", fresh=fresh)) == 5, seconds=0 if fresh else 20)
    assert len(home.search("start")) == FOLDERS


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, FOLDERS])
def test_logs_are_followed_after_a_folder_above_them_is_replaced(home, count):
    write_folders(home, count)
    with home.client.watch(timeout=20) as events:
        (home.path / ".claude").rename(home.path / "aside")
        shutil.copytree(home.path / "aside", home.path / ".claude")
        for words in ("first", "second"):
            home.append(log(0), says(words, "s0"))
            assert [event.record.text for event in islice(events, 1)] == [words]


@pytest.mark.slow
def test_names_that_are_no_utf8_leave_file_events_on(home):
    odd = os.fsdecode(b"caf\xe9")
    write_folders(home, 1)
    home.jsonl(f".claude/projects/{odd}/odd.jsonl", says("odd start", "odd"))
    with home.client.watch(timeout=20) as events:
        home.write(f".claude/projects/-task0/{odd}.txt", "x")
        for name, session in ((log(0), "s0"), (f".claude/projects/{odd}/odd.jsonl", "odd")):
            home.append(name, says(f"later {session}", session))
            assert [event.record.text for event in islice(events, 1)] == [f"later {session}"]
    (watcher,) = [check for check in home.json("doctor")["checks"] if check["name"] == "watcher"]
    assert watcher["status"] == "ok"


@pytest.mark.slow
def test_ranked_search_follows_mask_patterns_as_they_come_and_go(home):
    home.jsonl(log(0), says("the walrus sleeps", "s0"))
    for patterns, expected in (([], 1), (["walrus"], 0), ([], 1)):
        home.configure(mask_patterns=patterns)
        assert len(home.matches("walrus", ranked=True)) == expected


def test_a_log_that_is_a_link_is_followed_after_it_is_pointed_elsewhere(home):
    link = home.path / "current.jsonl"
    link.symlink_to(home.jsonl("old/chat.jsonl", says("old", "s1")))
    home.configure(sources=[{"path": str(link)}])
    with home.client.watch(timeout=20) as events:
        (home.path / "next").symlink_to(home.jsonl("new/chat.jsonl", says("new", "s2")))
        (home.path / "next").rename(link)
        added = (event.record.text for event in events if event.record.text)
        assert next(added) == "new"
        home.append("new/chat.jsonl", says("newer", "s2"))
        assert next(added) == "newer"
