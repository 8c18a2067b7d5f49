import json

T = 1_790_000_000_000
DATA = "AppData/Local/CodeBuddyExtension/Data"
HISTORY = f"{DATA}/u1/CodeBuddyIDE/u1/history/ab12"


def row(kind, **fields):
    return {"type": kind, "sessionId": "b1", "cwd": "/茶园", "timestamp": T, **fields}


def says(role, text, **fields):
    return row("message", role=role, content=[{"type": "input_text", "text": text}], **fields)


def test_a_session_of_the_cli_gives_its_records_facts_and_tokens(home, monkeypatch):
    monkeypatch.setenv("CODEBUDDY_CONFIG_DIR", str(home.path / "moved"))
    raw = {"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 60}}
    first = {"model": "big-1", "messageId": "m1", "rawUsage": raw | {"prompt_cache_write_tokens": 10}}
    second = {"usage": {"inputTokens": 20, "outputTokens": 2, "inputTokensDetails": [{"cached_tokens": 15}]}}
    name = "moved/projects/p/b1.jsonl"
    opening = [
        says("user", "<caveat>Ran locally</caveat>", providerData={"skipRun": True}),
        says("user", "泡一壶茶"),
        says("assistant", "稍等", id="m1"),
    ]
    home.jsonl(name, opening)
    assert home.sessions()["b1"].title == "泡一壶茶"
    later = [
        row("function_call", id="m1", callId="c1", name="Write", arguments='{"path":"pot.md"}', providerData=first),
        row("function_call", id="m1", callId="c2", name="Bash", arguments={"command": "boil"}, providerData=first),
        row("function_call_result", callId="c2", output={"type": "text", "text": "100 C"}),
        row("file-history-snapshot"),
        says("assistant", "好了", providerData=second),
        {"type": "topic", "topic": "Tea"},
    ]
    home.append(name, later)
    home.jsonl("moved/projects/p/b1/subagents/agent-1.jsonl", [says("user", "Fetch cups")])
    assert home.said(sessions="b1") == [
        ("user", "injected", "<caveat>Ran locally</caveat>"),
        ("user", "message", "泡一壶茶"),
        ("assistant", "message", "稍等"),
        ("assistant", "tool_call", "path: pot.md"),
        ("assistant", "tool_call", "command: boil"),
        ("tool", "tool_result", "100 C"),
        ("assistant", "message", "好了"),
    ]
    assert home.tokens() == (35, 7, 75, 10)
    assert home.skipped() == {}
    assert home.sessions()["agent-1"].parent == "b1"
    assert [record.text for record in home.records() if record.ends_turn] == ["好了"]
    each = home.sessions()["b1"]
    assert each.title == "Tea"
    assert each.cwd == "/茶园"
    assert each.model == "big-1"
    assert each.resume == "codebuddy --resume b1"


def test_workbuddy_writes_the_same_rows(home):
    home.jsonl(".workbuddy/projects/p/w1.jsonl", [says("user", "Steep")])
    each = home.sessions()["w1"]
    assert each.source == "workbuddy-projects"
    assert each.title == "Steep"
    assert each.resume == ""


def test_a_conversation_of_the_editor_is_read_and_its_bad_rows_counted(home):
    usage = {"inputTokens": 100, "outputTokens": 9, "cacheTokens": 30, "cachedWriteTokens": 10}
    index = {
        "messages": [{"id": name} for name in ("z", "a", "../../../../../../sign-in")],
        "requests": [{"startedAt": T, "messages": ["z", "a"], "usage": usage}],
    }
    prompt = {"content": "<project_context>leaves</project_context><user_query>Which tea?</user_query>"}
    home.write(f"{HISTORY}/index.json", {"conversations": [{"id": "e1", "name": "Choice"}, {"id": "absent"}]})
    home.write(f"{HISTORY}/e1/index.json", index)
    home.write(f"{HISTORY}/e1/messages/z.json", {"role": "user", "message": json.dumps(prompt)})
    home.write(f"{DATA}/u1/sign-in.json", {"role": "user", "message": "sesame"})
    assert home.coverage().bad_lines == 2
    home.write(
        f"{HISTORY}/e1/messages/a.json", {"role": "assistant", "message": "Oolong.", "extra": '{"modelId":"big-2"}'}
    )
    assert home.said() == [
        ("user", "message", "Which tea?"),
        ("user", "injected", "<project_context>leaves</project_context>"),
        ("assistant", "message", "Oolong."),
    ]
    (each,) = home.sessions().values()
    assert each.title == "Choice"
    assert each.model == "big-2"
    assert each.date == "2026-09-21"
    assert home.tokens() == (60, 9, 30, 10)
