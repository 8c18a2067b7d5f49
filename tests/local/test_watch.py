"""Watching, where the machine matters: explicit paths, the daemon's life and inotify."""

import json
import subprocess

import pytest

from backtrail import AsyncClient, BacktrailError, daemon
from tests.support.harness import PROGRAM
from tests.support.logs import (
    claude_reply,
    plain,
)
from tests.support.watching import LOG, added, cursor_now, says, since, take


def test_a_deleted_log_under_an_explicit_path_is_removed(home):
    log = home.jsonl("logs/a.jsonl", [plain("one")])
    cursor = cursor_now(home, paths="logs")
    log.unlink()
    assert since(home, cursor, paths="logs") == [("removed", "")]
    assert since(home, cursor, paths="logs", sessions="a") == [("removed", "")]


@pytest.mark.slow
async def test_the_async_client_reconnects(own):
    own.jsonl(LOG, says("old"))
    async with AsyncClient() as client, client.watch(timeout=100) as events:
        own.append(LOG, says("one"))
        assert (await anext(events)).record.text == "one"
        daemon.stop(str(own.data))
        own.append(LOG, says("two"))
        assert (await anext(events)).record.text == "two"
        assert [event async for event in client.watch(cursor=events.cursor, timeout=0)] == []


@pytest.mark.slow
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


def test_a_waiting_process_prints_the_reply_and_exits_0(home):
    home.jsonl(LOG, says("say BANANA when done"))
    cursor = cursor_now(home, fresh=True)
    command = [PROGRAM, "wait", "banana", "--cursor", cursor, "--timeout", "60", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as waiting:
        home.append(LOG, [claude_reply("a", "BANANA.")])
        assert json.load(waiting.stdout)["text"] == "BANANA."
        assert waiting.wait() == 0


def test_a_cursor_of_another_store_or_from_the_future_has_expired(home):
    home.jsonl(LOG, says("one"))
    store, change = cursor_now(home).split("-")
    for cursor in (f"{'0' * 12}-1", f"{store}-{change}99999"):
        with pytest.raises(BacktrailError) as refused:
            home.client.watch(cursor=cursor)
        assert refused.value.code == "OUT_OF_RANGE"
