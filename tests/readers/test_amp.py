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


def test_a_thread(home):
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
    assert home.said() == [
        ("user", "message", "Plot the tide"),
        ("assistant", "tool_call", "path: t.csv"),
        ("tool", "tool_result", "rows: 0"),
        ("tool", "tool_result", "No such port"),
        ("assistant", "message", "Flat"),
    ]
    session, (first, *_, last) = home.sessions()["T-1"], home.records()
    assert (session.title, session.cwd, session.branch, session.model) == ("Tide", "/work/tide chart", "neap", "m")
    assert (session.resume, home.tokens()) == ("amp threads continue T-1", (6, 16, 100, 14))
    assert (first.meta["time_guessed"], last.time[:10], last.ends_turn) == ("true", "2026-03-02", True)


def test_a_half_written_thread_is_reported_and_keeps_what_was_read(home):
    name = ".local/share/amp/threads/T-2.json"
    home.write(name, {"id": "T-2", "messages": [{"role": "user", "content": "Ebb"}]})
    assert home.search("ebb") == ["Ebb"]
    home.write(name, '{"id": "T-2", "mess')
    assert (home.search("ebb"), "not valid JSON" in home.skipped()["T-2.json"]) == (["Ebb"], True)
