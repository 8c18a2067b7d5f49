import hashlib

import pytest

from tests.support.logs import START_MS

PROJECT = f".kimi/sessions/{hashlib.md5(b'/work/mill').hexdigest()}"
USAGE = {"input_other": 6, "output": 4, "input_cache_read": 30, "input_cache_creation": 2}
EVENTS = [
    ("TurnBegin", {"user_input": [{"type": "text", "text": "Weigh the flour"}]}),
    ("StepBegin", {}),
    ("ContentPart", {"type": "text", "text": "One mo"}),
    ("ContentPart", {"type": "text", "text": "ment"}),
    ("ToolCall", {"id": "a", "function": {"name": "ReadFile", "arguments": '{"path": "sa'}}),
    ("ToolCallPart", {"arguments_part": 'cks.txt"}'}),
    ("StatusUpdate", {"token_usage": USAGE, "message_id": "r1"}),
    ("StatusUpdate", {"token_usage": USAGE, "message_id": "r1"}),
    ("ToolResult", {"tool_call_id": "a", "return_value": {"output": "12 kg"}}),
    ("SubagentEvent", {"event": {"type": "StatusUpdate", "payload": {"token_usage": USAGE}}}),
    ("StepBegin", {}),
    ("ContentPart", {"type": "think", "think": "Add up"}),
    ("ContentPart", {"type": "text", "text": "Twelve"}),
    ("TurnEnd", {}),
]


def wire(start, version="1.9"):
    rows = [
        {"timestamp": START_MS / 1000 + start + n / 4, "message": {"type": kind, "payload": payload}}
        for n, (kind, payload) in enumerate(EVENTS)
    ]
    return [{"type": "metadata", "protocol_version": version}, *rows]


@pytest.mark.slow
def test_fragments_are_joined_however_the_log_grows(home):
    home.write(".kimi/kimi.json", {"work_dirs": [{"path": "/work/other"}, {"path": "/work/mill"}]})
    home.write(f"{PROJECT}/k1/state.json", {"custom_title": "Flour"})
    home.jsonl(f"{PROJECT}/k1/context.jsonl", [{"role": "user", "content": "Weigh the flour"}])
    for row in wire(0):
        home.append(f"{PROJECT}/k1/wire.jsonl", [row])
        said = [each for each in home.said() if each[2]]
    assert said == [
        ("user", "message", "Weigh the flour"),
        ("assistant", "message", "One moment"),
        ("assistant", "tool_call", "path: sacks.txt"),
        ("tool", "tool_result", "12 kg"),
        ("assistant", "reasoning", "Add up"),
        ("assistant", "message", "Twelve"),
    ]
    session = home.sessions()["k1"]
    assert session.title == "Flour"
    assert session.cwd == "/work/mill"
    assert session.resume == "kimi --session k1"
    assert home.tokens() == (6, 4, 30, 2)
    assert home.tools() == {"ReadFile": 1}
    assert home.records()[-1].ends_turn is True


def test_sub_agents_count_and_a_fork_does_not(home):
    home.jsonl(f"{PROJECT}/k2/wire.jsonl", wire(100))
    home.jsonl(f"{PROJECT}/k2/subagents/a7/wire.jsonl", wire(200, "7.0"))
    home.jsonl(f"{PROJECT}/k3/wire.jsonl", wire(100) + wire(300)[1:2])
    kin = {name: (each.parent, each.relation) for name, each in home.sessions().items()}
    assert kin == {"k2": ("", ""), "a7": ("k2", "subagent"), "k3": ("k2", "fork")}
    assert home.tokens() == (12, 8, 60, 4)
    assert "7.0" in home.skipped()["wire.jsonl"]


def test_without_events_the_context_and_its_rotations_are_read(home):
    asked = [{"role": "_checkpoint", "id": 0}, {"role": "user", "content": "Sift the bran"}]
    home.jsonl(f"{PROJECT}/k4/context_1.jsonl", [*asked, {"role": "assistant", "content": "Sifted"}])
    home.jsonl(f"{PROJECT}/k4/context.jsonl", [*asked, {"role": "assistant", "content": "Again"}, {"role": "_usage"}])
    assert [text for _, _, text in home.said(sessions="k4")] == ["Sift the bran", "Sifted", "Again"]
