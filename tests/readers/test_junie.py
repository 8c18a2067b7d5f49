import pytest

from backtrail_service.facts import Edit, EditKind
from backtrail_service.readers.agents.junie import EventsReader
from tests.support.facts import call_outcomes, standing
from tests.support.logs import START_MS
from tests.support.one_agent import (
    TOKEN,
    assert_token_is_not_stored,
    edits_read,
)

LOG = ".junie/sessions/session-1/events.jsonl"
PROMPT = {"kind": "UserPromptEvent", "prompt": "Wind the clock"}
SPENT = {"model": "m", "inputTokens": 3, "outputTokens": 8, "cacheInputTokens": 50, "cacheCreateTokens": 7}


def event(second, kind, state="IN_PROGRESS", **more):
    body = {"state": state, "agentEvent": {"kind": kind, **more}}
    return {"kind": "SessionA2uxEvent", "timestampMs": START_MS + 1000 * second, "event": body}


def terminal(second, **more):
    return event(second, "TerminalBlockUpdatedEvent", stepId="t", **more)


def lay_events(home):
    home.jsonl(".junie/sessions/index.jsonl", [{"sessionId": "session-1", "projectDir": "/w", "taskName": "Clock"}])
    rows = [
        PROMPT,
        event(1, "EnvironmentVariablesUpdatedEvent", env=[{"key": "KEY", "value": TOKEN}]),
        event(1, "LlmResponseMetadataEvent", modelUsage=[SPENT]),
        terminal(2, status="IN_PROGRESS", command="wind"),
        terminal(3, status="COMPLETED", output="stuck", exitCode=5),
        event(4, "ResultBlockUpdatedEvent", stepId="r", result="It is stuck"),
        terminal(5, status="COMPLETED", output="stuck", exitCode=5),
        {"kind": "TaskState", "state": "COMPLETED"},
    ]
    home.jsonl(LOG, rows)


@pytest.mark.slow
def test_events_give_each_step_once_with_facts_and_tokens(home):
    lay_events(home)
    assert home.said()[:4] == [
        ("user", "message", "Wind the clock"),
        ("assistant", "tool_call", "command: wind"),
        ("tool", "tool_result", "stuck"),
        ("assistant", "message", "It is stuck"),
    ]
    assert call_outcomes(home) == [("failed", 5)]
    session = home.sessions()["session-1"]
    assert session.title == "Clock"
    assert session.cwd == "/w"
    assert session.model == "m"
    assert session.resume == "junie --session-id session-1"
    assert home.tokens() == (3, 8, 50, 7)
    assert standing(home, "session-1") == ("done", "")
    assert_token_is_not_stored(home)


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        (terminal(1, state="INPUT_REQUIRED", command="wind", approvalRequest={"id": "a"}), ("asking", "wind")),
        (event(1, "AskAsyncRequestUpdatedEvent", stepId="q", request={"question": "Which?"}), ("asking", "Which?")),
        (event(1, "AgentFailureEvent", message="No quota"), ("error", "No quota")),
        ({"kind": "CancelAgentEvent"}, ("interrupted", "")),
    ],
)
def test_the_last_event_tells_the_state(home, last, expected):
    home.jsonl(LOG, [PROMPT, last])
    assert standing(home, "session-1") == expected


def test_changes_to_files_are_edits(home):
    changes = [
        {"afterRelativePath": "a", "afterContent": {"text": "tick"}},
        {
            "beforeRelativePath": "b",
            "afterRelativePath": "b",
            "beforeContent": {"text": "tick"},
            "afterContent": {"text": "tock"},
        },
        {"beforeRelativePath": "c"},
    ]
    path = home.jsonl(LOG, [event(1, "FileChangesBlockUpdatedEvent", stepId="e", changes=changes)])
    assert edits_read(path, EventsReader) == [
        Edit("a", EditKind.WRITE, new="tick"),
        Edit("b", EditKind.REPLACE, "tick", "tock"),
        Edit("c", EditKind.DELETE),
    ]
