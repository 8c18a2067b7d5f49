"""What the logs of Gemini CLI and Qwen Code tell of calls and states."""

import pytest

from tests.support.facts import call_outcomes, outputs, standing
from tests.support.logs import at

CHATS = ".gemini/tmp/shed/chats"
LOG = f"{CHATS}/session-a.jsonl"
HEADER = {"sessionId": "g1", "projectHash": "abc", "startTime": at(0)}
SHELL = "run_shell_command"
DENIED = "[Operation Cancelled] Reason: User denied execution."
FULL_FORM = "Command: make\nDirectory: (root)\nOutput: {}\nError: (none)\nExit Code: {}\nSignal: {}\n"
GROUP = "Process Group PGID: 8"


def row(key, kind, content, **more):
    return {"id": key, "type": kind, "timestamp": at(1), "content": content, **more}


def answer(name, tool, **response):
    return {"functionResponse": {"id": name, "name": tool, "response": response}}


def call(name, status, tool=SHELL, **response):
    results = [answer(name, tool, **response)] if response else []
    return {"id": name, "name": tool, "args": {"command": "make"}, "status": status, "result": results}


PROMPT = row("u", "user", "Trim the wicks")
REFUSAL = [
    row("r", "gemini", "Clearing", toolCalls=[call("c", "cancelled", error=DENIED)]),
    row("i", "info", "Request cancelled."),
]


def test_a_commands_end_is_read_from_the_lines_after_its_output(home):
    wrapped = f"<untrusted_context>\nOutput: no rule\nExit Code: 2\n{GROUP}\n</untrusted_context>"
    cases = [
        (call("0", "success", output=wrapped), ("failed", 2)),
        (call("1", "success", output=f"Output: Exit Code: 9\nfine\n{GROUP}"), ("succeeded", 0)),
        (call("2", "success", output=FULL_FORM.format("no target", 4, "(none)") + GROUP), ("failed", 4)),
        (call("3", "success", output=FULL_FORM.format("", "(none)", 9) + GROUP), ("failed", None)),
        (call("4", "success", output="Command moved to background (PID: 8)."), ("", None)),
        (call("5", "cancelled", error=DENIED), ("declined", None)),
        (call("6", "cancelled", error="[Operation Cancelled] Reason: User cancelled"), ("interrupted", None)),
        (call("7", "error", "replace", error="No match"), ("failed", None)),
        (call("8", "success", "replace", output="Modified"), ("succeeded", None)),
        (call("9", "scheduled"), ("", None)),
    ]
    reply = row("r", "gemini", "", toolCalls=[made for made, _ in cases])
    home.write(f"{CHATS}/session-a.json", HEADER | {"messages": [PROMPT, reply]})
    assert call_outcomes(home) == [expected for _, expected in cases]
    assert [text.split("\n")[0] for text in outputs(home)[:3]] == ["no rule", "Exit Code: 9", "no target"]


@pytest.mark.parametrize(
    "removal",
    [{"$patch": {"removeIds": ["r", "i"]}}, {"$patch": {"removeIds": ["u", "r"]}}, {"$set": {"messages": []}}],
)
def test_a_refused_reply_stays_when_the_program_drops_it(home, removal):
    home.jsonl(LOG, [HEADER, PROMPT, *REFUSAL, removal])
    assert home.search("wicks") == ["Trim the wicks"]
    assert home.search("clearing") == ["Clearing"]
    assert standing(home, "g1") == ("interrupted", "")


def test_a_refused_reply_goes_when_the_user_rewinds(home):
    home.jsonl(LOG, [HEADER, row("t", "user", "Hello"), PROMPT, *REFUSAL, {"$patch": {"removeIds": ["r", "i"]}}])
    home.append(LOG, [{"$rewindTo": "u"}])
    assert home.said() == [("user", "message", "Hello")]


@pytest.mark.parametrize("removal", [{"$rewindTo": "u"}, {"$patch": {"removeIds": ["u"]}}])
def test_a_prompt_whose_request_failed_stays(home, removal):
    home.jsonl(LOG, [HEADER, PROMPT, removal])
    assert home.search("wicks") == ["Trim the wicks"]
    assert standing(home, "g1") == ("unknown", "")


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([row("e", "error", "[API Error: 429]"), row("i", "info", "Try later")], ("error", "[API Error: 429]")),
        ([row("r", "gemini", "Trimmed"), row("e", "error", "Unknown command: /x")], ("done", "")),
        ([row("r", "gemini", "", toolCalls=[call("c", "cancelled"), call("d", "success")])], ("working", "")),
    ],
)
def test_only_what_stops_a_turn_sets_its_state(home, rows, expected):
    home.jsonl(LOG, [HEADER, PROMPT, *rows])
    assert standing(home, "g1") == expected


def test_qwen_tells_exit_codes_and_refusals_beside_its_results(home):
    def turn(name, ending, **response):
        head = {"sessionId": "q1", "timestamp": at(1)}
        asked = {"functionCall": {"id": name, "name": SHELL, "args": {"command": "make"}}}
        answered = {"message": {"parts": [answer(name, SHELL, **response)]}, "toolCallResult": ending}
        return [
            head | {"uuid": f"call {name}", "type": "assistant", "message": {"parts": [asked]}},
            head | {"uuid": f"result {name}", "type": "tool_result", **answered},
        ]

    failed = turn("c", {"status": "error", "resultDisplay": {"exitCode": 2}}, error="no rule")
    refused = turn("d", {"status": "cancelled"}, error="[Operation Cancelled] Reason: User did not allow tool call")
    home.jsonl(".qwen/projects/shed/chats/q1.jsonl", [*failed, *refused])
    assert call_outcomes(home) == [("failed", 2), ("declined", None)]
    assert standing(home, "q1") == ("interrupted", "")
