from tests.support.logs import at

PROJECT = ".qwen/projects/-work-mill"
USAGE = {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 9, "thoughtsTokenCount": 2}
CALL = {"functionCall": {"id": "c1", "name": "read_file", "args": {"absolute_path": "/work/mill/rye"}}}
RESULT = {"functionResponse": {"id": "c1", "name": "read_file", "response": {"output": "Coarse"}}}


def row(kind, uuid, *parts, session="q1", **more):
    head = {"uuid": uuid, "sessionId": session, "type": kind, "timestamp": at(1), "cwd": "/work/mill"}
    message = {"parts": [{"text": part} if isinstance(part, str) else part for part in parts]}
    return {**head, "gitBranch": "flour", **({"message": message} if parts else {}), **more}


def reply(uuid, *parts, total=109, **more):
    return row("assistant", uuid, *parts, usageMetadata=USAGE | {"totalTokenCount": total}, **more)


def telemetry(uuid, **more):
    event = {"event.name": "qwen-code.api_response", "input_token_count": 50, "output_token_count": 4, **more}
    return row("system", uuid, subtype="ui_telemetry", systemPayload={"uiEvent": event})


TURN = [
    row("user", "u1", "<system-reminder>Be calm</system-reminder>", "How is the rye?"),
    telemetry("t1"),
    reply("a1", {"text": "Look first", "thought": True}, CALL, model="qwen3"),
    row("tool_result", "o1", RESULT),
    reply("a2", "It is coarse.", total=111),
]


def test_telemetry_counts_only_for_a_compaction(home):
    summary = "<state_snapshot>Rye</state_snapshot>"
    history = [{"role": "user", "parts": [{"text": summary}]}, {"role": "model", "parts": [{"text": "It is coarse."}]}]
    home.jsonl(f"{PROJECT}/chats/q1.jsonl", [*TURN, TURN[-1], telemetry("t2")])
    assert home.tokens() == (80, 20, 120, 0)
    compaction = row("system", "s", subtype="chat_compression", systemPayload={"compressedHistory": history})
    home.append(f"{PROJECT}/chats/q1.jsonl", [compaction, row("user", "n", "Job done", subtype="notification")])
    assert home.said() == [
        ("user", "injected", "<system-reminder>Be calm</system-reminder>"),
        ("user", "message", "How is the rye?"),
        ("assistant", "reasoning", "Look first"),
        ("assistant", "tool_call", "absolute_path: /work/mill/rye"),
        ("tool", "tool_result", "Coarse"),
        ("assistant", "message", "It is coarse."),
        ("assistant", "summary", summary),
        ("user", "injected", "Job done"),
    ]
    assert home.tokens() == (130, 24, 120, 0)
    session = home.sessions()["q1"]
    assert session.title == "How is the rye?"
    assert session.branch == "flour"
    assert session.model == "qwen3"
    assert session.cwd == "/work/mill"
    assert session.resume == "qwen --resume q1"


def test_forks_and_sub_agents_name_their_parent_and_count_only_their_own(home):
    copied = [each | {"sessionId": "q3", "forkedFrom": {"sessionId": "q2"}} for each in TURN]
    title = row("system", "n", subtype="custom_title", systemPayload={"customTitle": "Spelt"})
    errand = [row("user", "e1", "Weigh it", session="q2"), reply("e2", "Weighing"), reply("e3", CALL)]
    home.jsonl(f"{PROJECT}/chats/q2.jsonl", TURN)
    home.jsonl(f"{PROJECT}/chats/q3.jsonl", [*copied, row("user", "u2", "And spelt?"), title])
    home.jsonl(f"{PROJECT}/subagents/q2/agent-w.jsonl", [*errand, row("assistant", "e4", "Nine stone")])
    home.write(f"{PROJECT}/subagents/q2/agent-w.meta.json", {"description": "Scales", "status": "completed"})
    assert {name: (each.relation, each.parent, each.title) for name, each in home.sessions().items()} == {
        "q2": ("", "", "How is the rye?"),
        "q3": ("fork", "q2", "Spelt"),
        "agent-w": ("subagent", "q2", "Scales"),
    }
    assert home.tokens(sessions="q3") == (0, 0, 0, 0)
    assert home.tokens(sessions="w") == (40, 9, 60, 0)
    assert not home.records(sessions="w")[1].ends_turn


def test_a_folder_that_the_settings_name_and_the_first_format_are_read(home):
    home.write(".qwen/settings.json", {"advanced": {"runtimeOutputDir": "~/run [1]"}})
    home.jsonl("run [1]/projects/-work-mill/chats/q4.jsonl", [row("user", "b", "Barley")])
    chat = {"sessionId": "q5", "projectHash": "f", "messages": [{"id": "1", "type": "qwen", "content": "Oats"}]}
    home.write(".qwen/tmp/f/chats/session-q5.json", chat)
    assert sorted(home.said(agents="qwen")) == [("assistant", "message", "Oats"), ("user", "message", "Barley")]


def test_a_sub_agents_turn_ends_when_its_status_says_so(home):
    log = f"{PROJECT}/subagents/q1/agent-sieve"
    home.jsonl(f"{log}.jsonl", TURN[:-1])
    assert home.events_of(f"{log}.jsonl", TURN[-1:], turn_ends=True) == []
    assert home.events_of(f"{log}.meta.json", [{"status": "completed"}], turn_ends=True) == [("added", "")]
    assert home.mid_turn("agent-sieve") is False
