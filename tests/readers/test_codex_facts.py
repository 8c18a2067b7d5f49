"""What Codex's logs tell of calls and states."""

import json

import pytest

from backtrail_service.readers.families.codex_outcomes import CallTracker
from backtrail_service.readers.shapes.tools import tool_call
from tests.support.facts import call_outcomes, outputs, standing
from tests.support.logs import CODEX, codex, codex_header, codex_says

LOG = f"{CODEX}/rollout-x1.jsonl"
OPENING = [codex_header("x1"), codex("event_msg", type="task_started"), codex_says("user", "Trim the wicks")]
ABORTED = codex("event_msg", type="turn_aborted", reason="interrupted")
COMPLETE = codex("event_msg", type="task_complete")
RUNNING = "Chunk ID: a1\nWall time: 1.0 seconds\nProcess running with session ID 7\nOutput:\n"
PATCH = "*** Begin Patch\n*** Add File: a.py\n+x\n*** End Patch"


def call(name, tool="exec_command", **arguments):
    written = json.dumps({"cmd": "make", **arguments} if tool == "exec_command" else arguments)
    return codex("response_item", type="function_call", name=tool, call_id=name, arguments=written)


def output(name, text):
    return codex("response_item", type="function_call_output", call_id=name, output=text)


def item(name, **fields):
    return codex("event_msg", type="item_completed", item={"type": "CommandExecution", "id": name, **fields})


def policy(approval):
    return codex("turn_context", approval_policy=approval, sandbox_policy={"type": "workspace-write"})


ESCALATED = call("c", sandbox_permissions="require_escalated", justification="May I?")


def test_each_generation_of_output_tells_how_its_call_ended(home):
    cases = [
        ("Chunk ID: a1\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nno rule", ("failed", 2)),
        ("Exit code: 0\nWall time: 0 seconds\nTotal output lines: 1\nOutput:\nExit code: 9", ("succeeded", 0)),
        (json.dumps({"output": "no target", "metadata": {"exit_code": 4}}), ("failed", 4)),
        ("Wall time: 2.0 seconds\naborted by user", ("interrupted", None)),
        ("exec command rejected by user", ("declined", None)),
        ("apply_patch verification failed: no such lines", ("failed", None)),
        ("It says\nExit code: 1\nOutput:\n", ("", None)),
    ]
    rows = [row for name, (text, _) in enumerate(cases) for row in (call(str(name)), output(str(name), text))]
    home.jsonl(LOG, [*OPENING, *rows])
    assert call_outcomes(home) == [expected for _, expected in cases]
    assert outputs(home)[:3] == ["no rule", "Exit code: 9", "no target"]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([item("c", status="failed", exit_code=3)], ("failed", 3)),
        ([item("c", status="declined")], ("declined", None)),
        ([ABORTED, item("c", status="failed", exit_code=-1)], ("interrupted", None)),
        ([codex("event_msg", type="exec_command_end", call_id="c", exit_code=0)], ("succeeded", 0)),
        ([codex("event_msg", type="patch_apply_end", call_id="c", success=False)], ("failed", None)),
        ([call("p", "write_stdin", session_id=7), output("p", "Process exited with code 5\nOutput:\n")], ("failed", 5)),
    ],
)
def test_a_slow_command_ends_after_its_call_was_stored(home, rows, expected):
    home.jsonl(LOG, [*OPENING, call("c"), output("c", RUNNING)])
    assert call_outcomes(home) == [("", None)]
    home.append(LOG, rows)
    assert call_outcomes(home)[0] == expected


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([codex("event_msg", type="task_complete", error={"message": "Too busy"})], ("error", "Too busy")),
        ([codex("event_msg", type="error", message="Too busy"), COMPLETE], ("error", "Too busy")),
        ([call("c"), ABORTED, output("c", "aborted")], ("interrupted", "")),
        ([ABORTED, codex_says("user", "Go on"), codex_says("assistant", "Trimmed"), COMPLETE], ("done", "")),
        ([policy("on-request"), ESCALATED], ("asking", "May I? (make)")),
        ([policy("on-request"), ESCALATED, output("c", RUNNING)], ("working", "")),
        ([policy("never"), ESCALATED], ("working", "")),
        (
            [policy("on-request"), codex_says("developer", 'Approved command prefix saved:\n- ["make"]'), ESCALATED],
            ("working", ""),
        ),
    ],
)
def test_a_state_outlasts_the_rows_that_trail_it(home, rows, expected):
    home.jsonl(LOG, [*OPENING, *rows[:-1]])
    home.records()
    home.append(LOG, rows[-1:])
    assert standing(home, "x1") == expected


def test_a_reply_in_a_log_without_turn_events_leaves_the_state_unknown(home):
    home.jsonl(LOG, [codex_header("x1"), codex_says("user", "Trim"), codex_says("assistant", "Trimmed")])
    assert standing(home, "x1") == ("unknown", "")


def test_the_transcript_shows_why_a_turn_failed(home):
    home.jsonl(LOG, [*OPENING, codex("event_msg", type="task_complete", error={"message": "Too busy"})])
    assert home.search("too busy") == ["Too busy"]
    assert "Too busy" in home.run("session", "x1").stdout


def test_the_system_role_covers_developer_messages(home):
    home.jsonl(LOG, [*OPENING, codex_says("developer", "Mind the soot")])
    assert home.search("soot", roles="system") == ["Mind the soot"]


@pytest.mark.parametrize(
    ("words", "path"),
    [
        (["apply_patch", PATCH], "a.py"),
        (["bash", "-lc", f"cd lamp && apply_patch <<'EOF'\n{PATCH}\nEOF\n"], "lamp/a.py"),
    ],
)
def test_a_patch_sent_through_the_shell_is_an_edit_and_no_command(words, path):
    arguments = {"command": words, "workdir": "/srv"}
    patch = tool_call("shell", arguments)
    CallTracker().note_call(patch, arguments)
    assert [edit.path for edit in patch.changes] == [path]
    assert patch.workdir == "/srv"
    assert patch.command == ""
