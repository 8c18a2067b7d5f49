import json
import os
import signal
import sqlite3
import subprocess
from itertools import islice

import pytest

from backtrail import AsyncClient, BacktrailError, daemon
from tests.support.harness import PROGRAM, jsonl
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
    plain,
)

LOG = f"{CLAUDE}/s1.jsonl"


def says(*words):
    return [claude("user", word, word) for word in words]


def take(events, count=None):
    return [(event.change, event.record.text) for event in islice(events, count)]


def added(*words):
    return [("added", word) for word in words]


def cursor_now(home, **options):
    return home.client.now(**options).finish().cursor


def since(home, cursor, *query, **options):
    return take(home.client.watch(*query, cursor=cursor, timeout=0, **options))


def test_appends_come_without_history_and_a_torn_line_once_it_is_whole(home):
    home.jsonl(LOG, says("old"))
    with home.client.watch(timeout=60) as events:
        torn = jsonl(says("two")).encode()
        home.append(LOG, jsonl(says("one")).encode() + torn[:40])
        assert take(events, 1) == added("one")
        home.append(LOG, torn[40:])
        assert take(events, 1) == added("two")
    assert since(home, events.cursor) == []


def test_rewriting_in_place_and_truncation(home):
    home.configure(keep_deleted=False)
    home.jsonl(LOG, says("one", "two", "six"))
    with home.client.watch(timeout=60) as events:
        with open(home.path / LOG, "r+") as file:
            file.write(jsonl([*says("one"), claude("user", "two", "TWO")]))
        (replaced,) = islice(events, 1)
        assert replaced.change == "replaced"
        assert replaced.record.text == "TWO"
        os.truncate(home.path / LOG, len(jsonl(says("one"))))
        removed = list(islice(events, 2))
    assert [(event.change, event.record.text) for event in removed] == [("removed", "")] * 2
    assert replaced.key in {event.key for event in removed}


def test_a_renamed_log_is_not_repeated_and_a_deleted_one_is_removed_unless_archived(home):
    rollout = home.jsonl(f"{CODEX}/rollout-a.jsonl", [codex_header("a"), codex_says("user", "one")])
    loose = home.jsonl("logs/a.jsonl", [plain("one")])
    known = cursor_now(home)
    explicit = cursor_now(home, paths="logs")
    renamed = rollout.rename(rollout.with_name("rollout-b-a.jsonl"))
    home.append(renamed, [codex_says("user", "two", 1)])
    assert since(home, known) == added("two")
    renamed.unlink()
    loose.unlink()
    assert since(home, known) == added("two")
    assert since(home, explicit, paths="logs") == [("removed", "")]
    assert since(home, explicit, paths="logs", sessions="a") == [("removed", "")]


def test_a_change_that_is_only_in_the_wal(home):
    path = home.database(
        OPENCODE, "PRAGMA journal_mode = WAL;" + OPENCODE_SCHEMA, session=[("s", None, "/w", "t", START_MS)]
    )
    writer = sqlite3.connect(path, isolation_level=None)
    writer.execute("""INSERT INTO message VALUES ('m', 's', 1, 1, '{"role": "assistant"}')""")
    before = path.read_bytes()
    with home.client.watch(timeout=60) as events:
        for change, (time, words) in (("added", (2, "thinking")), ("replaced", (3, "thought it through"))):
            writer.execute(
                "REPLACE INTO part VALUES ('p', 'm', 's', ?, ?)", (time, json.dumps({"type": "text", "text": words}))
            )
            assert take(events, 1) == [(change, words)]
    assert path.read_bytes() == before
    writer.close()


def test_a_tree_takes_in_roots_and_descendants_that_appear_later(home):
    with home.client.watch(sessions="s1", tree=True, timeout=60) as events:
        home.jsonl(f"{CLAUDE}/s2.jsonl", [claude("user", "x", "stranger", session="s2")])
        home.jsonl(LOG, says("parent"))
        assert take(events, 1) == added("parent")
        home.jsonl(f"{CLAUDE}/s1/subagents/agent-a.jsonl", says("child"))
        assert take(events, 1) == added("child")
    assert set(home.sessions(sessions="s1", tree=True)) == {"s1", "agent-a"}


def test_patterns_masking_and_long_records(home):
    home.jsonl(LOG, says("old"))
    cursor = cursor_now(home)
    long = "é🛒 " * 900_000 + "port 80"
    home.append(LOG, [*says("nothing", "PORT 8080 token=abcdef123456"), claude("user", "long", long)])
    expected = added("PORT 8080 token=***", long)
    assert since(home, cursor, "port") == expected
    assert since(home, cursor, r"port \d+", regex=True) == expected
    assert [event.match.match for event in home.client.watch(r"\d+$", regex=True, cursor=cursor, timeout=0)] == [
        "=***",
        "80",
    ]


def test_every_cursor_resumes_exactly_even_after_a_kill(own):
    own.jsonl(LOG, says("old"))
    words = [f"word{n}" for n in range(1200)]
    with own.client.watch(timeout=100) as events:
        own.append(LOG, says(*words[:700]))
        seen = list(islice(events, 700))
        os.kill(daemon.find(str(own.data)).pid, signal.SIGKILL)
        own.append(LOG, says(*words[700:]))
        seen += islice(events, 500)
    assert take(seen) == added(*words)
    for position in (0, 499, 699, 1199):
        assert since(own, seen[position].cursor) == added(*words[position + 1 :])


def test_a_cursor_that_cannot_be_honoured_is_an_error(home):
    store, change = cursor_now(home).split("-")
    for cursor, code in (
        (f"{'0' * 12}-1", "OUT_OF_RANGE"),
        (f"{store}-{change}99999", "OUT_OF_RANGE"),
        ("5", "INVALID_ARGUMENT"),
    ):
        with pytest.raises(BacktrailError) as refused:
            home.client.watch(cursor=cursor)
        assert refused.value.code == code


def test_a_stalled_watcher_holds_up_nobody_and_loses_nothing(home):
    home.jsonl(LOG, says("old"))
    with home.client.watch(timeout=100) as stalled, home.client.watch("the end", timeout=100) as brisk:
        home.append(LOG, [*(claude("user", str(n), "filler " * 30_000) for n in range(150)), *says("the end")])
        assert take(brisk, 1) == added("the end")
        assert take(stalled, 151)[-1:] == added("the end")


async def test_the_async_client_reconnects(own):
    own.jsonl(LOG, says("old"))
    async with AsyncClient() as client, client.watch(timeout=100) as events:
        own.append(LOG, says("one"))
        assert (await anext(events)).record.text == "one"
        daemon.stop(str(own.data))
        own.append(LOG, says("two"))
        assert (await anext(events)).record.text == "two"
        assert [event async for event in client.watch(cursor=events.cursor, timeout=0)] == []


def test_without_inotify_watches_it_polls_and_says_so(own):
    limited = [
        "unshare",
        "--user",
        "--map-root-user",
        "sh",
        "-c",
        'echo 0 >/proc/sys/user/max_inotify_watches && "$@"',
        "sh",
    ]
    own.jsonl(LOG, says("old"))
    if subprocess.run(["sh", "-c", '"$@"', "sh", *limited, "true"], capture_output=True).returncode:
        pytest.skip("this system has no user namespaces in which to lower the limit")
    subprocess.run([*limited, PROGRAM, "daemon", "start"], check=True, capture_output=True)
    with own.client.watch(timeout=60) as events:
        own.append(LOG, says("one"))
        assert take(events, 1) == added("one")
    (watcher,) = [check for check in own.client.diagnose() if check.name == "watcher"]
    assert watcher.status == "warning"
    assert "polled" in watcher.saw


def test_wait_is_not_ended_by_the_prompt(home):
    cursor = home.json("now")["cursor"]
    home.jsonl(LOG, says("say BANANA when done"))
    assert home.run("wait", "banana", "--cursor", cursor, "--timeout", "0").returncode == 1
    assert home.run("wait", "banana", "--cursor", cursor, "--timeout", "0", "--role", "user").returncode == 0
    command = [PROGRAM, "wait", "banana", "--cursor", cursor, "--timeout", "60", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as waiting:
        home.append(LOG, [claude_reply("a", "BANANA.")])
        assert json.load(waiting.stdout)["text"] == "BANANA."
        assert waiting.wait() == 0
    lines = home.run("tail", "--json", "--cursor", cursor, "--timeout", "0").stdout.splitlines()
    assert [json.loads(line)["role"] for line in lines] == ["user", "assistant"]


def test_wait_for_the_end_of_a_turn(home):
    log = home.jsonl(f"{CODEX}/rollout-job.jsonl", [codex_header("job"), codex_says("user", "go")])
    wait = ("wait", "--turn-end", "-s", "job", "--timeout", "0", "--cursor", cursor_now(home))
    home.append(log, [codex_says("assistant", "looking", 1)])
    home.jsonl(LOG, [claude_reply("a", "another agent is done", stop="end_turn")])
    assert home.run(*wait).returncode == 1
    home.append(log, [codex("event_msg", 2, type="task_complete")])
    assert home.run(*wait).returncode == 0
