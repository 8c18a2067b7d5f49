from tests.support.logs import START_MS

SESSION = ".kimi-code/sessions/wd_loom_1/session_1"
USAGE = {"inputOther": 6, "output": 4, "inputCacheRead": 30, "inputCacheCreation": 2}


def text(words):
    return [{"type": "text", "text": words}]


def context(words, origin="user"):
    return {
        "type": "context.append_message",
        "message": {"role": "user", "content": text(words), "origin": {"kind": origin}},
    }


def prompt(words, origin="user"):
    return [{"type": "turn.prompt", "input": text(words), "origin": {"kind": origin}}, context(words, origin)]


def step(finish, *events):
    events = [{"type": "step.begin"}, *events, {"type": "step.end", "usage": USAGE, "finishReason": finish}]
    rows = [{"type": "context.append_loop_event", "event": event} for event in events]
    return [{"type": "llm.request", "model": "real"}, *rows, {"type": "usage.record", "model": "alias", "usage": USAGE}]


def timed(rows):
    return [row | {"time": START_MS + n} for n, row in enumerate(rows)]


def lay_session(home):
    call = {"type": "tool.call", "toolCallId": "a", "name": "Write", "args": {"path": "warp.txt"}}
    rows = [
        *prompt("Weave"),
        *prompt("Weave"),
        context("Mind the list", "injection"),
        *step("tool_use", call, {"type": "tool.result", "toolCallId": "a", "result": {"output": "Written"}}),
        context("In blue"),
        *step("end_turn", {"type": "content.part", "part": {"type": "text", "text": "Woven"}}),
        {"type": "usage.record", "usage": USAGE, "usageScope": "session"},
        {"type": "context.apply_compaction", "summary": "A cloth"},
    ]
    home.write(f"{SESSION}/state.json", {"title": "Loom", "workDir": "/work/loom"})
    home.jsonl(f"{SESSION}/agents/main/wire.jsonl", timed(rows))


def test_repeats_are_dropped_and_compaction_is_counted(home):
    lay_session(home)
    assert [each for each in home.said() if each[2]] == [
        ("user", "message", "Weave"),
        ("user", "message", "Weave"),
        ("user", "injected", "Mind the list"),
        ("assistant", "tool_call", "path: warp.txt"),
        ("tool", "tool_result", "Written"),
        ("user", "message", "In blue"),
        ("assistant", "message", "Woven"),
        ("assistant", "summary", "A cloth"),
    ]
    session = home.sessions()["session_1"]
    assert session.title == "Loom"
    assert session.cwd == "/work/loom"
    assert session.model == "real"
    assert home.tokens() == (18, 12, 90, 6)
    assert sum(record.ends_turn for record in home.records()) == 1


def test_sub_agents_are_named_within_their_session(home):
    home.write(f"{SESSION}/state.json", {"title": "Loom", "agents": {"agent-1": {"parentAgentId": "agent-0"}}})
    for agent in ("agent-0", "agent-1"):
        home.jsonl(f"{SESSION}/agents/{agent}/wire.jsonl", timed(prompt("Count threads", "system_trigger")))
    assert {name: (each.parent, each.relation, each.title) for name, each in home.sessions().items()} == {
        "agent-0-session_1": ("session_1", "subagent", "Count threads"),
        "agent-1-session_1": ("agent-0-session_1", "subagent", "Count threads"),
    }
