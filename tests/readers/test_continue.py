from tests.support.logs import START_MS

FOLDER = ".continue/sessions"
CALL = {"id": "c1", "function": {"name": "Read", "arguments": '{"filepath": "loom.py"}'}}


def item(role, content, message=None, **more):
    return {"message": {"role": role, "content": content, **(message or {})}, **more}


def reply(content, prompt):
    usage = {"prompt_tokens": prompt, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 60}}
    return item("assistant", content, {"usage": usage | {"model": "gpt-4.1", "cost_cents": 25}})


def lay(home, session, history, total=0, **more):
    document = {"sessionId": session, "title": "Untitled Session", "history": history, "usage": {"promptTokens": total}}
    home.write(f"{FOLDER}/{session}.json", document | more)


def lay_session(home):
    state = {"toolCallId": "c1", "toolCall": CALL, "output": [{"content": "warp = 40"}]}
    history = [
        item("user", "Check the warp", editorState="Check the warp", contextItems=[{"content": "Open file"}]),
        item("assistant", "", {"toolCalls": [CALL]}, toolCallStates=[state], reasoning={"text": "Read it"}),
        item("tool", "warp = 40", {"toolCallId": "c1"}),
        {"contextItems": []},
        reply("Forty threads", 100),
        item("assistant", "Warp checked", conversationSummary="Warp checked"),
    ]
    lay(home, "k1", history, 100, workspaceDirectory="file:///work/old%20loom")


def test_a_result_is_kept_once_and_the_index_only_dates_sessions(home):
    lay_session(home)
    assert home.records()[0].meta["time_guessed"] == "true"
    home.write(f"{FOLDER}/sessions.json", [{"sessionId": "k1", "dateCreated": str(START_MS)}])
    assert home.said() == [
        ("user", "message", "Check the warp"),
        ("user", "injected", "Open file"),
        ("assistant", "reasoning", "Read it"),
        ("assistant", "tool_call", "filepath: loom.py"),
        ("tool", "tool_result", "warp = 40"),
        ("assistant", "message", "Forty threads"),
        ("assistant", "summary", "Warp checked"),
    ]
    (session,) = home.sessions().values()
    assert session.title == "Check the warp"
    assert session.cwd == "/work/old loom"
    assert session.date == "2026-03-01"
    assert home.tokens() == (40, 5, 60, 0)
    assert home.stats().totals.cost == 0.25
    assert session.model == "gpt-4.1"
    assert session.invalid == 1


def test_a_fork_is_told_by_its_total_and_not_by_its_words(home):
    opening = [item("user", "Hello"), reply("Hello, weaver", 100)]
    lay(home, "k2", [*opening, item("user", "Twill"), reply("Diagonal", 110)], 210)
    lay(home, "k0", [*opening, item("user", "Satin"), reply("Smooth", 120)], 120)
    lay(home, "k3", [item("user", "Hello"), reply("Hello, weaver", 101)], 101)
    assert {name: (each.relation, each.parent, each.messages) for name, each in home.sessions().items()} == {
        "k2": ("", "", 4),
        "k0": ("fork", "k2", 2),
        "k3": ("", "", 2),
    }
    assert home.tokens(sessions="k0") == (60, 5, 60, 0)
