"""States as logs grow and processes come and go; waiting for them; clashes."""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from backtrail import daemon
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
    tool_result,
    tool_use,
)

LOG = f"{CLAUDE}/s1.jsonl"
CALL = claude_reply("call", [tool_use("c", command="make")])
RESULT = claude("user", "result", [tool_result("c", "ok")])
QUESTION = claude_reply("ask", [tool_use("q", "AskUserQuestion", questions=[{"question": "Use token=abcdef123456?"}])])
CHOICE = claude("user", "choice", [tool_result("q", "yes")])
ANSWER = claude_reply("a", "Built.", stop="end_turn")
FAILURE = claude_reply("f", "Rate limited", stop="stop_sequence", isApiErrorMessage=True)
ESCAPE = claude("user", "esc", "[Request interrupted by user]")
DURATION = {"type": "system", "subtype": "turn_duration", "uuid": "d"}

# The rows that follow a prompt, and the states that the session goes through.
COURSES = {
    "a turn": ([CALL, RESULT, ANSWER, DURATION], ["working", "done"]),
    "a question beside a call": ([QUESTION, CALL, RESULT], ["working", "asking"]),
    "an answered question": ([QUESTION, CALL, CHOICE, ANSWER], ["working", "asking", "working", "done"]),
    "a bare end after an error": ([FAILURE, DURATION], ["working", "error"]),
    "a result after an interruption": ([CALL, ESCAPE, RESULT], ["working", "interrupted"]),
    "a second turn": ([ANSWER, claude("user", "u2", "more")], ["working", "done", "working"]),
}


def prompt(home):
    """Its words are this test's own, or the shared daemon would take the log for an earlier test's, moved here."""
    return claude("user", "u", f"go to {home.path}")


def cursor_now(home):
    return home.client.now().finish().cursor


def events(home, cursor, change, **options):
    watch = home.client.watch(cursor=cursor, timeout=0, states=True, **options)
    return [event for event in watch if event.change == change]


def states_since(home, cursor, **options):
    return [event.state for event in events(home, cursor, "state", **options)]


def standing(home, session="s1"):
    (active,) = home.client.now(sessions=session)
    return active


def ago(minutes=0):
    return (datetime.now(UTC) - timedelta(minutes=minutes)).isoformat()


@pytest.mark.parametrize("course", COURSES)
@pytest.mark.parametrize("rows_at_once", [1, 100])
def test_transitions_do_not_depend_on_how_a_log_is_read(home, course, rows_at_once):
    rest, expected = COURSES[course]
    rows = [prompt(home), *rest]
    cursor = cursor_now(home)
    home.jsonl(LOG, [])
    for start in range(0, len(rows), rows_at_once):
        home.append(LOG, rows[start : start + rows_at_once])
        home.records()
    assert states_since(home, cursor) == expected
    assert standing(home).state == expected[-1]
    assert standing(home).mid_turn == (expected[-1] in ("working", "asking"))


def test_a_reply_in_a_log_without_turn_ends_is_unknown(home):
    home.jsonl("logs/a.jsonl", [plain("go"), plain("gone", 1, "assistant")])
    (active,) = home.client.now(paths="logs", sessions="a")
    assert active.state == "unknown"
    assert not active.HasField("mid_turn")


def test_now_puts_a_question_first_and_masks_it(home):
    home.jsonl(LOG, [prompt(home), QUESTION])
    home.jsonl(f"{CLAUDE}/s2.jsonl", [claude("user", "later", "go", 50, "s2")])
    asking, working = home.client.now(since="2026-01-01")
    assert asking.state_detail.startswith("Use token=***")
    assert working.state == "working"


def test_a_database_that_is_read_again_repeats_no_transition(home):
    def write(number, role, **more):
        message = (f"m{number}", "s", START_MS + number, len(more), {"role": role, **more})
        part = (f"p{number}", f"m{number}", "s", number, {"type": "text", "text": f"words {number}"})
        home.database(OPENCODE, message=[message], part=[part])
        home.records()

    home.database(OPENCODE, OPENCODE_SCHEMA, session=[("s", None, "/w", "t", START_MS)])
    cursor = cursor_now(home)
    for number in (1, 3):
        write(number, "user")
        write(number + 1, "assistant")
        write(number + 1, "assistant", finish="stop", time={"completed": START_MS + 9})
    assert states_since(home, cursor) == ["working", "done", "working", "done"]


@pytest.mark.slow
def test_state_cursors_hold_across_a_restart_and_a_repair_and_purge_erases_details(own):
    cursor = cursor_now(own)
    own.jsonl(LOG, [prompt(own), QUESTION])
    first, second = events(own, cursor, "state")
    assert "abcdef123456" not in second.state_detail
    daemon.stop(str(own.data))
    own.disconnect()
    own.append(LOG, [CHOICE, ANSWER])
    own.client.diagnose(repair=True).finish()
    assert states_since(own, first.cursor) == ["asking", "working", "done"]
    assert {event.change for event in own.client.watch(cursor=cursor, timeout=0)} == {"added"}
    own.client.purge(sessions="s1")
    assert b"abcdef123456" not in (own.data / "store.db").read_bytes()


@pytest.mark.slow
def test_purging_a_remnant_erases_the_question_that_it_held(own):
    own.jsonl(LOG, [prompt(own), QUESTION, CHOICE, ANSWER])
    own.records()
    own.jsonl(LOG, [claude("user", "later", "Begin again", 9)])
    own.records()
    assert list(own.client.purge(archived=True))
    assert b"abcdef123456" not in (own.data / "store.db").read_bytes()


def test_a_log_that_is_deleted_in_mid_turn_leaves_the_state_unknown(home):
    log = home.jsonl(LOG, [prompt(home), CALL])
    cursor = cursor_now(home)
    log.unlink()
    assert states_since(home, cursor) == ["unknown"]
    assert not standing(home).mid_turn


def test_each_turn_ends_once_and_with_its_answer(home):
    cursor = cursor_now(home)
    home.jsonl(LOG, [prompt(home), ANSWER, DURATION])
    rows = [
        codex_says("user", "go"),
        codex_says("assistant", "Sorted.", 1),
        codex("event_msg", 2, type="task_complete"),
    ]
    home.jsonl(f"{CODEX}/rollout-job.jsonl", [codex_header("job"), *rows])
    lines = home.run("tail", "--json", "--cursor", cursor, "--timeout", "0").stdout.splitlines()
    assert sorted(event["answer"] for event in map(json.loads, lines) if event["ends_turn"]) == ["Built.", "Sorted."]


def test_the_end_of_a_turn_says_that_it_failed(home):
    cursor = cursor_now(home)
    home.jsonl(LOG, [prompt(home), FAILURE, DURATION])
    (end,) = home.client.watch(cursor=cursor, timeout=0, turn_ends=True)
    assert end.state == "error"
    assert end.state_detail == "Rate limited"


def test_wait_ends_when_an_earlier_and_a_later_session_have_both_stopped(home):
    home.jsonl(LOG, [prompt(home), ANSWER])
    early = home.json("wait", "--turn-end", "--all", "-s", "s1", "-s", "s2", "--timeout", "0")
    assert not early["found"]
    assert [each["stopped"] for each in early["sessions"]] == [True, False]
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(list, home.client.wait(sessions=["s2", "s1"], timeout=60))
        home.jsonl(f"{CLAUDE}/s2.jsonl", [claude("user", "u2", "go", session="s2"), QUESTION])
        asking, done = waiting.result()
    assert asking.state == "asking"
    assert done.answer.text == "Built."


def test_wait_does_not_count_a_stop_before_its_cursor(home):
    home.jsonl(LOG, [prompt(home), ANSWER])
    cursor = cursor_now(home)
    assert not home.client.wait(sessions="s1", cursor=cursor, timeout=0).finish().all_stopped
    home.append(LOG, [claude("user", "u2", "more"), FAILURE])
    assert home.client.wait(sessions="s1", cursor=cursor, timeout=0).finish().all_stopped


def write_status(home, pid, **fields):
    return home.write(f".claude/sessions/{pid}.json", {"pid": pid, "sessionId": "s1", "status": "busy", **fields})


def test_the_status_file_tells_of_an_approval_and_of_a_killed_process(home):
    home.jsonl(LOG, [prompt(home), CALL])
    cursor = cursor_now(home)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as agent:
        write_status(home, agent.pid, status="waiting", waitingFor="permission prompt")
        assert standing(home).state_detail == "permission prompt"
        write_status(home, agent.pid)
        assert standing(home).state == "working"
    assert standing(home).state == "interrupted"
    home.append(LOG, [claude("user", "u2", "go on", timestamp=ago(-1))])
    assert states_since(home, cursor) == ["asking", "working", "interrupted", "working"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"procStart": "99999999999"}, "interrupted"),
        ({"procStart": "99999999999", "pidDomain": "linux:x:pid:[1]"}, "working"),
        ({"status": "waiting", "updatedAt": round(time.time() - 86_400) * 1000}, "working"),
        ({"updatedAt": "soon"}, "working"),
    ],
    ids=["a reused pid", "another container", "a copied home", "a malformed file"],
)
def test_a_status_file_is_not_taken_at_its_word(home, fields, expected):
    home.jsonl(LOG, [prompt(home), CALL])
    write_status(home, os.getpid(), **fields)
    assert standing(home).state == expected


def edit(home, log, session, minutes_ago, file="app.py", is_refused=False):
    """Log an edit, and a moment later its result. Return the rows."""
    facts = {"session": session, "timestamp": ago(minutes_ago), "cwd": str(home.path)}
    call = tool_use("e", "Edit", file_path=file, old_string="a", new_string="b")
    result = {**tool_result("e", "done"), "is_error": is_refused}
    rows = [claude_reply(f"{log}-call", [call], **facts), claude("user", f"{log}-result", [result], **facts)]
    home.jsonl(f"{CLAUDE}/{log}.jsonl", rows[:1])
    home.records()
    home.append(f"{CLAUDE}/{log}.jsonl", rows[1:])
    home.records()
    return rows


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"log": "s2", "session": "s2", "minutes_ago": 1, "file": "lib/../app.py"}, [("s1", "s2")]),
        ({"log": "s2", "session": "s2", "minutes_ago": 3}, [("s2", "s1")]),
        ({"log": "s2", "session": "s2", "minutes_ago": 1, "file": "other.py"}, []),
        ({"log": "s2", "session": "s2", "minutes_ago": 1, "is_refused": True}, []),
        ({"log": "s2", "session": "s2", "minutes_ago": 3000}, []),
        ({"log": "s1/subagents/agent-a", "session": "s1", "minutes_ago": 1}, []),
    ],
    ids=["one file", "read out of order", "another file", "refused", "long ago", "its own sub-agent"],
)
def test_two_live_sessions_that_edit_one_file_clash(home, second, expected):
    cursor = cursor_now(home)
    edit(home, "s1", "s1", 2)
    edit(home, **second)
    found = events(home, cursor, "clash", sessions="s1")
    assert [(event.clash.earlier.session, event.record.session) for event in found] == expected
    assert all(event.clash.path == str(home.path / "app.py") for event in found)


def test_a_forks_copy_of_an_edit_is_no_clash(home):
    cursor = cursor_now(home)
    rows = edit(home, "s1", "s1", 2)
    home.jsonl(f"{CLAUDE}/s2.jsonl", [{**row, "sessionId": "s2"} for row in rows])
    assert events(home, cursor, "clash") == []
