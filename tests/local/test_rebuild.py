"""Rebuilding a deleted log, and what the store then makes of it."""

import json
import shutil
import time

import pytest

from backtrail import BacktrailError
from tests.support.logs import (
    CLAUDE,
    CODEX,
    claude,
    claude_reply,
    codex,
    codex_header,
    codex_says,
    codex_tokens,
    text,
    tool_result,
    tool_use,
)

PROMPT = "Feed the walrus, password=hunter2222"
CLAUDE_ROWS = [
    claude("user", "u1", PROMPT),
    claude_reply("a1", [text("The walrus eats"), tool_use("c1", command="feed walrus")], 1),
    claude("user", "u2", [tool_result("c1", "a full walrus")], 2),
]
CODEX_ROWS = [
    codex_header("s1"),
    codex_says("user", PROMPT),
    codex_says("assistant", "The walrus eats", 1),
    codex("response_item", 1, type="function_call", name="shell", call_id="c1", arguments='{"command": "feed walrus"}'),
    codex("response_item", 2, type="function_call_output", call_id="c1", output="a full walrus"),
    codex_tokens((100, 0, 5), (100, 0, 5), 2),
]
LOGS = {
    "claude": (f"{CLAUDE}/s1.jsonl", CLAUDE_ROWS, lambda second: claude("user", f"later{second}", PROMPT, second)),
    "codex": (f"{CODEX}/rollout-s1.jsonl", CODEX_ROWS, lambda second: codex_says("user", PROMPT, second)),
}


def archive(home, name, rows):
    """Write a log, have it read, and delete it."""
    path = home.jsonl(name, rows)
    home.records()
    path.unlink()
    return path


def refusal(call):
    with pytest.raises(BacktrailError) as refused:
        call()
    return refused.value


@pytest.mark.slow
@pytest.mark.parametrize("agent", LOGS)
def test_a_rebuilt_log_adds_nothing_to_the_store_and_takes_nothing_from_it(home, agent):
    name, rows, same_prompt_at = LOGS[agent]
    path = home.jsonl(name, rows)
    pointers = [match.record.pointer for match in home.matches("walrus")]
    assert len(pointers) >= 3
    texts = [record.text for record in home.client.read_session("s1")]

    for round_number in (1, 2):  # a rebuilt log can be deleted too
        shutil.rmtree(path.parent)
        assert home.client.plan_resume("s1", fresh=True).finish().needs_rebuild
        rebuilt = home.client.rebuild_log("s1")
        assert rebuilt.path == str(path)
        assert rebuilt.messages == 1 + round_number
        assert PROMPT in path.read_text()
        assert path.stat().st_mode & 0o777 == 0o600
        assert path.parent.stat().st_mode & 0o777 == 0o700
        assert path.stat().st_mtime > time.time() - 3600
        assert not home.client.plan_resume("s1", fresh=True).finish().needs_rebuild
        assert refusal(lambda: home.client.rebuild_log("s1")).reason == "LOG_EXISTS"
        assert len(home.matches("walrus")) == len(pointers) + round_number - 1

        home.append(name, [same_prompt_at(100 * round_number)])
        texts.append(texts[0])
        assert len(home.matches("walrus")) == len(pointers) + round_number
        session = home.client.read_session("s1")
        assert [record.text for record in session] == texts
        assert not session.summary.archived
        assert {home.client.open(pointer).finish().status for pointer in pointers} == {"ok"}
        assert [run.command for run in home.client.commands()] == ["feed walrus"]
        assert home.client.stats().finish().totals.tokens_out == 5


@pytest.mark.parametrize("agent", LOGS)
def test_a_resumed_session_keeps_its_title_and_its_goal(home, agent):
    name, rows, _ = LOGS[agent]
    archive(home, name, rows)
    home.client.rebuild_log("s1", fresh=True)
    home.append(name, [claude("user", "u9", "Go on", 9) if agent == "claude" else codex_says("user", "Go on", 9)])
    handoff = home.client.handoff("s1", fresh=True).finish()
    assert handoff.session.title == "Feed the walrus, password=***"
    assert "## Goal\n> Feed the walrus" in handoff.text
    assert "- Go on" in handoff.text


def test_a_fork_that_codex_makes_of_a_rebuilt_log_repeats_no_message(home):
    path = archive(home, f"{CODEX}/rollout-s1.jsonl", CODEX_ROWS)
    home.client.rebuild_log("s1", fresh=True)
    rows = map(json.loads, path.read_text().splitlines())
    copies = [codex(row["type"], 9, **row["payload"]) for row in rows]
    home.jsonl(f"{CODEX}/rollout-s2.jsonl", [codex_header("s2", 9, forked_from_id="s1"), *copies])
    assert [match.record.session for match in home.matches("walrus eats")] == ["rollout-s1"]


def test_a_long_session_is_rebuilt_from_its_latest_messages(home):
    rows = [claude("user", f"u{n}", f"{n} {'word ' * 9000}", n) for n in range(10)]
    path = archive(home, f"{CLAUDE}/s1.jsonl", rows)
    rebuilt = home.client.rebuild_log("s1", fresh=True)
    assert rebuilt.left_out == 2
    _notice, *written = map(json.loads, path.read_text().splitlines())
    assert [row["message"]["content"][0] for row in written] == list("23456789")


def test_a_file_or_a_link_in_the_logs_place_is_left_alone(home):
    path = archive(home, f"{CLAUDE}/s1.jsonl", CLAUDE_ROWS)
    path.symlink_to(home.path / "elsewhere")
    assert "move it away" in str(refusal(lambda: home.client.rebuild_log("s1", fresh=True)))
    assert not (home.path / "elsewhere").exists()
    path.unlink()
    path.write_text("")
    assert refusal(lambda: home.client.rebuild_log("s1", fresh=True)).reason == "LOG_EXISTS"
    assert path.read_text() == ""
