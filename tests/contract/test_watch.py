import json
import os
import sqlite3
from itertools import islice

import pytest

from backtrail import BacktrailError
from tests.support.harness import jsonl
from tests.support.hubs import unique_name
from tests.support.logs import (
    CLAUDE,
    CODEX,
    OPENCODE,
    OPENCODE_SCHEMA,
    START_MS,
    claude,
    claude_reply,
    codex,
    codex_header,
    codex_says,
)
from tests.support.odd_text import decomposed
from tests.support.watching import LOG, added, cursor_now, says, since, take


def test_appends_come_without_history_and_a_torn_line_once_it_is_whole(home, engine):
    home.jsonl(LOG, says("old"))
    with engine.client.watch(timeout=60) as events:
        torn = jsonl(says("two")).encode()
        home.append(LOG, jsonl(says("one")).encode() + torn[:40])
        assert take(events, 1) == added("one")
        home.append(LOG, torn[40:])
        assert take(events, 1) == added("two")
    assert since(engine, events.cursor) == []


def test_a_rewrite_in_place_replaces_and_a_truncation_removes(home, engine):
    home.configure(keep_deleted=False)
    home.jsonl(LOG, says("one", "two", "six"))
    with engine.client.watch(timeout=60) as events:
        with open(home.path / LOG, "r+") as file:
            file.write(jsonl([*says("one"), claude("user", "two", "TWO")]))
        (replaced,) = islice(events, 1)
        assert replaced.change == "replaced"
        assert replaced.record.text == "TWO"
        os.truncate(home.path / LOG, len(jsonl(says("one"))))
        removed = list(islice(events, 2))
    assert [(event.change, event.record.text) for event in removed] == [("removed", "")] * 2
    assert replaced.key in {event.key for event in removed}


def test_a_renamed_log_is_not_repeated_and_an_archived_one_is_not_removed(home, engine):
    name = unique_name("thread")  # or the log would take over what this test archived for another engine
    rollout = home.jsonl(f"{CODEX}/rollout-{name}.jsonl", [codex_header(name), codex_says("user", "one")])
    known = cursor_now(engine)
    renamed = rollout.rename(rollout.with_name(f"rollout-b-{name}.jsonl"))
    home.append(renamed, [codex_says("user", "two", 1)])
    assert since(engine, known) == added("two")
    renamed.unlink()
    assert since(engine, known) == added("two")


def test_a_change_that_is_only_in_the_wal_is_reported(home, engine):
    path = home.database(
        OPENCODE, "PRAGMA journal_mode = WAL;" + OPENCODE_SCHEMA, session=[("s", None, "/w", "t", START_MS)]
    )
    writer = sqlite3.connect(path, isolation_level=None)
    writer.execute("""INSERT INTO message VALUES ('m', 's', 1, 1, '{"role": "assistant"}')""")
    before = path.read_bytes()
    with engine.client.watch(timeout=60) as events:
        for change, (time, words) in (("added", (2, "thinking")), ("replaced", (3, "thought it through"))):
            writer.execute(
                "REPLACE INTO part VALUES ('p', 'm', 's', ?, ?)", (time, json.dumps({"type": "text", "text": words}))
            )
            assert take(events, 1) == [(change, words)]
    assert path.read_bytes() == before
    writer.close()


def test_a_tree_takes_in_roots_and_descendants_that_appear_later(home, engine):
    with engine.client.watch(sessions="s1", tree=True, timeout=60) as events:
        home.jsonl(f"{CLAUDE}/s2.jsonl", [claude("user", "x", "stranger", session="s2")])
        home.jsonl(LOG, says("parent"))
        assert take(events, 1) == added("parent")
        home.jsonl(f"{CLAUDE}/s1/subagents/agent-a.jsonl", says("child"))
        assert take(events, 1) == added("child")
    assert set(engine.sessions(sessions="s1", tree=True)) == {"s1", "agent-a"}


@pytest.mark.slow
def test_a_pattern_selects_events_which_arrive_masked_and_whole(home, engine):
    home.jsonl(LOG, says("old"))
    cursor = cursor_now(engine)
    long = "é🛒 " * 900_000 + "port 80"
    home.append(LOG, [*says("nothing", "PORT 8080 token=abcdef123456"), claude("user", "long", long)])
    expected = added("PORT 8080 token=***", long)
    assert since(engine, cursor, "port") == expected
    assert since(engine, cursor, r"port \d+", regex=True) == expected
    last_digits = [event.match.match for event in engine.client.watch(r"\d+$", regex=True, cursor=cursor, timeout=0)]
    assert last_digits == (["=***", "80"] if engine.keeps_secrets else ["80"])


@pytest.mark.parametrize(
    ("cursor", "codes"),
    [("5", {"INVALID_ARGUMENT"}), (f"{'0' * 12}-1", {"INVALID_ARGUMENT", "OUT_OF_RANGE"})],
    ids=["no cursor", "another store's"],
)
def test_a_cursor_that_the_engine_did_not_give_is_an_error(engine, cursor, codes):
    with pytest.raises(BacktrailError) as refused:
        engine.client.watch(cursor=cursor)
    assert refused.value.code in codes


def test_wait_is_not_ended_by_the_prompt(home, engine):
    cursor = engine.json("now")["cursor"]
    home.jsonl(LOG, says("say BANANA when done"))
    assert engine.run("wait", "banana", "--cursor", cursor, "--timeout", "0").returncode == 1
    assert engine.run("wait", "banana", "--cursor", cursor, "--timeout", "0", "--role", "user").returncode == 0
    home.append(LOG, [claude_reply("a", "BANANA.")])
    assert engine.json("wait", "banana", "--cursor", cursor, "--timeout", "60")["text"] == "BANANA."
    lines = engine.run("tail", "--json", "--cursor", cursor, "--timeout", "0").stdout.splitlines()
    assert [json.loads(line)["role"] for line in lines] == ["user", "assistant"]


def test_wait_ends_with_the_turn_of_the_named_session(home, engine):
    log = home.jsonl(f"{CODEX}/rollout-job.jsonl", [codex_header("job"), codex_says("user", "go")])
    wait = ("wait", "--turn-end", "-s", "job", "--timeout", "0", "--cursor", cursor_now(engine))
    home.append(log, [codex_says("assistant", "looking", 1)])
    home.jsonl(LOG, [claude_reply("a", "another agent is done", stop="end_turn")])
    assert engine.run(*wait).returncode == 1
    home.append(log, [codex("event_msg", 2, type="task_complete")])
    assert engine.run(*wait).returncode == 0


def test_a_watch_finds_what_is_seen(home, engine):
    home.jsonl(LOG, says("first"))
    cursor = cursor_now(engine, fresh=True)
    written = decomposed("\x1b[1mcafé\x1b[0m open")
    home.append(LOG, [claude("user", "b", written)])
    engine.records()
    assert since(engine, cursor, "café open") == added(written)
