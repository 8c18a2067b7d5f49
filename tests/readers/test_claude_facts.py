"""What Claude Code's logs tell of calls and states."""

import pytest

from tests.support.facts import call_outcomes, outputs, standing
from tests.support.logs import CLAUDE, at, claude, claude_reply, tool_result, tool_use

LOG = f"{CLAUDE}/s1.jsonl"
PROMPT = claude("user", "u", "Trim the wicks")
REJECTED = "The user doesn't want to proceed with this tool use."
BACKGROUND = "Command running in background with ID: b7. Output is being written to: /tmp/b7"
QUESTION = tool_use("q", "AskUserQuestion", questions=[{"question": "Which wick?"}])
INTERRUPTION = claude("user", "i", "[Request interrupted by user]")
API_ERROR = claude_reply("e", "API Error: 529", stop="stop_sequence", isApiErrorMessage=True)
DURATION = {"type": "system", "subtype": "turn_duration", "uuid": "d", "timestamp": at(9)}


def call(name, tool="Bash"):
    arguments = {"command": "make"} if tool == "Bash" else {"file_path": "a.py", "content": "x"}
    return claude_reply(f"call {name}", [tool_use(name, tool, **arguments)], stop="tool_use")


def result(name, text, failed=False, **more):
    return claude("user", f"result {name}", [tool_result(name, text) | {"is_error": failed}], **more)


def notification(status, summary):
    fields = f"<task-id>b7</task-id>\n<status>{status}</status>\n<summary>{summary}</summary>"
    return claude("user", "n", f"<task-notification>\n{fields}\n</task-notification>")


def test_each_result_tells_how_its_call_ended(home):
    cases = [
        ("Bash", result("0", "Exit code 2\nno rule", True), ("failed", 2)),
        ("Bash", result("1", "Exit code 9"), ("succeeded", 0)),
        ("Bash", result("2", "", toolUseResult={"returnCodeInterpretation": "No matches"}), ("succeeded", None)),
        ("Bash", result("3", REJECTED, True), ("declined", None)),
        ("Bash", result("4", REJECTED, True, toolCallEnded="stopped_during_run"), ("interrupted", None)),
        ("Bash", result("5", "Exit code 137\n[Request interrupted by user]", True), ("interrupted", None)),
        ("Bash", result("6", BACKGROUND), ("", None)),
        ("Write", result("7", "Written"), ("succeeded", None)),
        ("Write", result("8", "<tool_use_error>Read it first</tool_use_error>", True), ("failed", None)),
    ]
    home.jsonl(LOG, [row for name, (tool, answer, _) in enumerate(cases) for row in (call(str(name), tool), answer)])
    assert call_outcomes(home) == [expected for _, _, expected in cases]
    assert outputs(home)[:2] == ["no rule", "Exit code 9"]


@pytest.mark.parametrize(
    ("end", "expected"),
    [
        (notification("failed", 'Background command "x" failed with exit code 3'), ("failed", 3)),
        (notification("completed", 'Background command "exit code 5" completed (exit code 0)'), ("succeeded", 0)),
        (notification("killed", 'Background command "x" was stopped'), ("interrupted", None)),
        (result("p", "", toolUseResult={"shellId": "b7", "status": "failed", "exitCode": 4}), ("failed", 4)),
        (result("p", "", toolUseResult={"task": {"task_id": "b7", "status": "running"}}), ("", None)),
    ],
)
def test_a_background_command_ends_after_its_call_was_stored(home, end, expected):
    home.jsonl(LOG, [call("c"), result("c", BACKGROUND, toolUseResult={"backgroundTaskId": "b7"})])
    assert call_outcomes(home) == [("", None)]
    home.append(LOG, [end])
    assert call_outcomes(home) == [expected]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([API_ERROR, DURATION], ("error", "API Error: 529")),
        ([API_ERROR, claude_reply("r", "Trimmed", stop="end_turn"), DURATION], ("done", "")),
        ([call("c"), INTERRUPTION, result("c", "late"), DURATION], ("interrupted", "")),
        ([INTERRUPTION, claude("user", "v", "Go on")], ("working", "")),
        ([call("c"), claude_reply("q", [QUESTION]), result("c", "ok")], ("asking", "Which wick?")),
        ([claude_reply("q", [QUESTION]), result("q", "The short one")], ("working", "")),
        ([claude_reply("q", [tool_use("q", "ExitPlanMode", plan="Cut")])], ("asking", "Approve the plan?")),
    ],
)
def test_a_state_outlasts_the_rows_that_trail_it(home, rows, expected):
    home.jsonl(LOG, [PROMPT, *rows[:-1]])
    home.records()
    home.append(LOG, rows[-1:])
    assert standing(home, "s1") == expected
