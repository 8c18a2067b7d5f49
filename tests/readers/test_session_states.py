"""Where a session stands, in each agent's words."""

import pytest

from tests.support import call_logs as logs
from tests.support.pi_logs import says

MAKE = ("bash", {"command": "make"})
WORKING = ("working", "")
DONE = ("done", "")
UNKNOWN = ("unknown", "")
INTERRUPTED = ("interrupted", "")
ERROR = ("error", "429")
SAID = {"content": "fine"}
TURN_END = {"type": "TurnEnd", "payload": {}}
KIMI_ANSWER = {"type": "ContentPart", "payload": {"type": "text", "text": "Built"}}
KIMI_FAILED_STEP = logs.kimi_event("step.end", finishReason="error")
KIMI_GAVE_UP = {"type": "turn.ended", "reason": "failed", "error": {"message": "429"}}
COPILOT_ERROR = {"type": "session.error", "data": {"message": "429"}}
COPILOT_ANSWER = {"type": "assistant.message", "data": {"content": "Built"}}
COPILOT_QUESTION = {
    "type": "tool.execution_start",
    "data": {"toolCallId": "q", "toolName": "ask_user", "arguments": {"question": "Red?"}},
}
CANCELLED_REQUEST = {"say": "api_req_started", "text": '{"cancelReason": "user_cancelled"}'}


def dsh_end(**reason):
    return [{"type": "turn/end", "data": {"turn": 1, "reason": reason}}]


@pytest.mark.parametrize(
    ("lay", "result", "more", "expected"),
    [
        (logs.pi, SAID, [], WORKING),
        (logs.pi, SAID, [says("e", "assistant", [], 2, stopReason="error", errorMessage="429")], ERROR),
        (logs.pi, SAID, [says("e", "assistant", [], 2, stopReason="aborted")], INTERRUPTED),
        (logs.copilot, {}, [{"type": "abort", "data": {}}], INTERRUPTED),
        (logs.copilot, {}, [COPILOT_ERROR], ERROR),
        (logs.copilot, {}, [COPILOT_ERROR, COPILOT_ANSWER], DONE),
        (logs.copilot, {}, [COPILOT_QUESTION], ("asking", "Red?")),
        (logs.amp, {"status": "blocked-on-user"}, [], ("asking", "")),
        (logs.amp, {}, [{"role": "assistant", "content": "I wa", "state": {"type": "cancelled"}}], INTERRUPTED),
        (logs.task, SAID, [{"ask": "api_req_failed", "text": "429"}], ERROR),
        (logs.task, SAID, [CANCELLED_REQUEST, {"ask": "resume_task"}], INTERRUPTED),
        (logs.kimi_cli, {}, [KIMI_ANSWER, TURN_END], DONE),
        (logs.kimi_cli, {}, [{"type": "StepInterrupted", "payload": {}}, TURN_END], UNKNOWN),
        (logs.kimi_code, {}, [{"type": "turn.cancel"}, KIMI_FAILED_STEP], INTERRUPTED),
        (logs.kimi_code, {}, [KIMI_FAILED_STEP], UNKNOWN),
        (logs.kimi_code, {}, [KIMI_FAILED_STEP, KIMI_GAVE_UP], ERROR),
        (logs.dsh, SAID, dsh_end(kind="completed"), DONE),
        (logs.dsh, SAID, dsh_end(kind="aborted"), INTERRUPTED),
        (logs.dsh, SAID, dsh_end(kind="error", error={"message": "429"}), ERROR),
        (logs.cursor_ide, {}, "aborted", INTERRUPTED),
        (logs.cursor_transcript, {}, [{"type": "turn_ended", "status": "error", "error": "429"}], ERROR),
        (logs.cursor_transcript, {}, [{"type": "turn_ended", "status": "aborted"}], INTERRUPTED),
        (logs.vscode, {}, {"result": {"errorDetails": {"message": "429"}}}, ERROR),
        (logs.vscode, {}, {"isCanceled": True}, INTERRUPTED),
        (logs.vscode, {}, {"modelState": {"value": 1}}, DONE),
    ],
)
def test_a_session_has_the_state_that_its_log_tells(home, lay, result, more, expected):
    lay(home, *MAKE, result, more)
    state, detail = expected
    (standing,) = home.client.now(sessions=list(home.sessions()), fresh=True)
    assert standing.state == state
    assert standing.state_detail == detail


def test_a_tasks_followup_question_is_asking_although_it_ends_the_turn(home):
    call = {"role": "assistant", "content": "<ask_followup_question><question>Red?</question></ask_followup_question>"}
    home.write(".cline/data/tasks/s/api_conversation_history.json", [{"role": "user", "content": "Go"}, call])
    (standing,) = home.client.now(sessions="s", fresh=True)
    assert standing.state == "asking"
    assert standing.state_detail == "Red?"


def test_a_cursor_transcript_stops_asking_when_the_agent_goes_on(home):
    logs.cursor_transcript(home, "AskQuestion", {"questions": [{"prompt": "Red?"}]}, {})
    (standing,) = home.client.now(sessions="s", fresh=True)
    assert standing.state == "asking"
    step = {"role": "assistant", "message": {"content": [{"type": "tool_use", "name": "Read", "input": {}}]}}
    home.append(".cursor/projects/p/agent-transcripts/s.jsonl", [step])
    (standing,) = home.client.now(sessions="s", fresh=True)
    assert standing.state == "working"
