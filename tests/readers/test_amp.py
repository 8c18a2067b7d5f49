from tests.support.logs import START_MS

USAGE = {
    "model": "m",
    "inputTokens": 3,
    "outputTokens": 8,
    "cacheReadInputTokens": 50,
    "cacheCreationInputTokens": 7,
    "totalInputTokens": 60,
}


def result(call, **run):
    return {"type": "tool_result", "toolUseID": call, "run": run}


def lay_thread(home):
    tree = {"uri": "file:///work/tide%20chart", "repository": {"ref": "refs/heads/neap"}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Plot the tide"}]},
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "a", "name": "Read", "input": {"path": "t.csv"}}],
            "usage": USAGE,
        },
        {"role": "user", "content": [result("a", result={"rows": 0}), result("b", error={"message": "No such port"})]},
        {
            "role": "assistant",
            "content": [{"type": "text", "text": "Flat"}],
            "usage": USAGE | {"timestamp": "2026-03-02T00:00:00Z"},
        },
    ]
    thread = {"id": "T-1", "title": "Tide", "created": START_MS, "env": {"initial": {"trees": [tree]}}}
    home.write(".local/share/amp/threads/T-1.json", thread | {"messages": messages})
    home.write(".local/share/amp/secrets.json", {"text": "hidden"})


def test_a_thread_gives_its_records_facts_and_tokens(home):
    lay_thread(home)
    assert home.said() == [
        ("user", "message", "Plot the tide"),
        ("assistant", "tool_call", "path: t.csv"),
        ("tool", "tool_result", "rows: 0"),
        ("tool", "tool_result", "No such port"),
        ("assistant", "message", "Flat"),
    ]
    session = home.sessions()["T-1"]
    (first, *_, last) = home.records()
    assert session.title == "Tide"
    assert session.cwd == "/work/tide chart"
    assert session.branch == "neap"
    assert session.model == "m"
    assert session.resume == "amp threads continue T-1"
    assert home.tokens() == (6, 16, 100, 14)
    assert first.meta["time_guessed"] == "true"
    assert last.time[:10] == "2026-03-02"
    assert last.ends_turn is True


def test_a_half_written_thread_is_reported_and_keeps_what_was_read(home):
    name = ".local/share/amp/threads/T-2.json"
    home.write(name, {"id": "T-2", "messages": [{"role": "user", "content": "Ebb"}]})
    assert home.search("ebb") == ["Ebb"]
    home.write(name, '{"id": "T-2", "mess')
    assert home.search("ebb") == ["Ebb"]
    assert "not valid JSON" in home.skipped()["T-2.json"]
