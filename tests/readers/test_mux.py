from tests.support.facts import call_outcomes, standing
from tests.support.logs import START_MS, text
from tests.support.rereading import SECRET, is_stored

FOLDER = ".mux/sessions/w1"
SPENT = {
    "model": "anthropic:opus",
    "usage": {"inputTokens": 100, "cachedInputTokens": 60, "outputTokens": 7},
    "providerMetadata": {"anthropic": {"cacheCreationInputTokens": 30}},
}


def row(number, role, *parts, **metadata):
    metadata |= {"historySequence": number, "timestamp": START_MS + number}
    return {"id": f"{role}-{number}", "role": role, "parts": list(parts), "metadata": metadata}


def command(call, script, **output):
    return {
        "type": "dynamic-tool",
        "toolCallId": call,
        "toolName": "bash",
        "input": {"script": script},
        "output": output,
    }


def lay_turn(home):
    failed = command("a", "hoist", success=False, exitCode=4, output="Stuck")
    started = command("b", "watch", success=True, exitCode=0, output="Started", backgroundProcessId="p")
    rows = [
        row(0, "user", text("Raise the sail")),
        row(1, "user", text("A file's text"), synthetic=True),
        row(2, "assistant", text("Hois"), text("ting"), failed, started, text("It is stuck"), **SPENT),
    ]
    workspace = {"id": "w1", "title": "Sail", "path": "/work/boat"}
    home.write(".mux/config.json", {"projects": [["/work", {"workspaces": [workspace]}]], "token": SECRET})
    home.write(".mux/secrets.json", [{"role": "user", "content": SECRET}])
    home.jsonl(f"{FOLDER}/chat.jsonl", rows)


def test_a_turn_in_one_row_becomes_its_steps(home):
    lay_turn(home)
    session = home.sessions(agents="mux")["w1"]
    assert home.said()[:5] == [
        ("user", "message", "Raise the sail"),
        ("user", "injected", "A file's text"),
        ("assistant", "message", "Hoisting"),
        ("assistant", "tool_call", "command: hoist"),
        ("tool", "tool_result", "Stuck"),
    ]
    assert [record.text for record in home.records() if record.ends_turn] == ["It is stuck"]
    assert call_outcomes(home) == [("failed", 4), ("", None)]
    assert session.title == "Sail"
    assert session.cwd == "/work/boat"
    assert session.model == "opus"
    assert home.tokens() == (10, 7, 60, 30)
    assert not is_stored(home, SECRET)


def test_a_reply_in_progress_gives_way_to_its_row(home):
    prompt = row(0, "user", text("Row"))
    home.jsonl(f"{FOLDER}/chat.jsonl", [prompt, row(1, "assistant")])
    partial = home.write(f"{FOLDER}/partial.json", row(1, "assistant", text("Pull"), partial=True))
    assert standing(home, "w1") == ("working", "")
    home.write(f"{FOLDER}/partial.json", row(1, "assistant", text("Pull"), partial=True, error="Overloaded"))
    assert standing(home, "w1") == ("error", "Overloaded")
    partial.unlink()
    home.jsonl(f"{FOLDER}/chat.jsonl", [prompt, row(1, "assistant", text("Pulling"), partial=True)])
    assert standing(home, "w1") == ("interrupted", "")
    assert home.search("pull") == ["Pulling"]


def test_what_a_compaction_archived_and_a_subagents_chat_are_read(home):
    home.jsonl(f"{FOLDER}/chat-archive.jsonl", [row(0, "user", text("Row"))])
    home.jsonl(f"{FOLDER}/chat.jsonl", [row(1, "assistant", text("We rowed"), compacted="user")])
    home.jsonl(f"{FOLDER}/subagent-transcripts/w2/chat.jsonl", [row(5, "user", text("Bail"))])
    assert home.said(sessions="w1")[:2] == [("user", "message", "Row"), ("assistant", "summary", "We rowed")]
    assert home.sessions()["w2"].parent == "w1"
