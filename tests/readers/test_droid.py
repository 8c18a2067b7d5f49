import pytest

from tests.support.facts import call_outcomes, standing
from tests.support.logs import at, text, tool_result, tool_use

FOLDER = ".factory/sessions/-w"
REMINDER = "<system-reminder>\nBe brief\n</system-reminder>"


def header(session, **more):
    return {"type": "session_start", "id": session, "title": "New Session", "cwd": "/w", **more}


def message(number, role, *blocks):
    body = {"role": role, "content": list(blocks)}
    return {"type": "message", "id": f"m{number}", "timestamp": at(number), "message": body}


ROWS = [
    header("d1", sessionTitle="Loom"),
    message(1, "user", text(f"{REMINDER}\n\nThread the loom")),
    message(2, "assistant", tool_use("a", "Execute", command="warp"), tool_use("b", "Execute", command="weft")),
    message(3, "user", tool_result("a", "Error: Command failed (exit code: 2)\nsnapped")),
    message(3, "user", tool_result("b", "taut\n\n[Process exited with code 0]")),
    message(4, "assistant", text("Threaded")),
    {"type": "compaction_state", "id": "c", "timestamp": at(5), "summaryText": "Weaving"},
]


def lay_session(home):
    tokens = {"inputTokens": 3, "outputTokens": 8, "cacheReadTokens": 50, "cacheCreationTokens": 7}
    home.jsonl(f"{FOLDER}/d1.jsonl", ROWS)
    home.write(f"{FOLDER}/d1.settings.json", {"model": "m", "tokenUsage": tokens})


@pytest.mark.slow
def test_a_session_gives_its_records_facts_and_tokens(home):
    lay_session(home)
    said = home.said()
    assert said[:2] == [("user", "message", "Thread the loom"), ("user", "injected", REMINDER)]
    assert [role for role, _, _ in said[2:]] == ["assistant", "assistant", "tool", "tool", "assistant", "system"]
    assert call_outcomes(home) == [("failed", 2), ("succeeded", 0)]
    session = home.sessions()["d1"]
    assert session.title == "Loom"
    assert session.cwd == "/w"
    assert session.model == "m"
    assert session.resume == "droid --resume d1"
    assert home.tokens() == (3, 8, 50, 7)
    assert standing(home, "d1") == ("done", "")


def test_a_fork_is_not_found_twice_and_a_cancelled_sub_agent_says_so(home):
    home.jsonl(f"{FOLDER}/d1.jsonl", ROWS)
    home.jsonl(f"{FOLDER}/d2.jsonl", [header("d2", parent="d1"), ROWS[1], message(8, "assistant", text("Anew"))])
    cancelled = message(9, "user", text("Request cancelled by user"))
    home.jsonl(f"{FOLDER}/d3.jsonl", [header("d3", callingSessionId="d1"), cancelled])
    sessions = home.sessions()
    assert sessions["d2"].relation == "fork"
    assert sessions["d3"].relation == "subagent"
    assert sessions["d3"].parent == "d1"
    assert len(home.search("Thread the loom")) == 1
    assert standing(home, "d3") == ("interrupted", "")


@pytest.mark.parametrize(
    ("reason", "expected"),
    [("model_request_rejected", ("error", "Error: 400 No yarn")), ("permission_rejected", ("interrupted", ""))],
)
def test_a_notice_is_not_the_users_and_the_outcome_tells_of_a_turn_cut_short(home, reason, expected):
    notice = message(2, "user", text("Error: 400 No yarn\n\nSome tips"))
    notice["message"]["visibility"] = "user_only"
    home.jsonl(f"{FOLDER}/d1.jsonl", [header("d1"), ROWS[1], notice])
    assert home.search("No yarn") == []
    home.append(f"{FOLDER}/d1.jsonl", [{"type": "agent_turn_outcome", "turnId": "m1", "reason": reason}])
    assert standing(home, "d1") == expected


def test_a_reply_names_its_model_and_an_edit_can_change_all(home):
    loom = str(home.path / "loom")
    write = tool_use("w", "Create", file_path=loom, content="red red\n")
    edit = tool_use("e", "Edit", file_path=loom, old_str="red", new_str="blue", change_all=True)
    reply = message(1, "assistant", write, edit)
    reply["message"]["modelId"] = "m2"
    results = message(2, "user", tool_result("w", "{}"), tool_result("e", "{}"))
    home.jsonl(f"{FOLDER}/d1.jsonl", [header("d1"), reply, results])
    assert home.sessions()["d1"].model == "m2"
    assert "".join(home.client.recover(loom, fresh=True)) == "blue blue\n"
