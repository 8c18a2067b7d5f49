from tests.support.facts import call_outcomes, standing
from tests.support.logs import at


def part(kind, **fields):
    return {"part_kind": kind, **fields}


def response(second, usage, *parts):
    return {"kind": "response", "timestamp": at(second), "model_name": "m", "usage": usage, "parts": list(parts)}


def document(history):
    return {"id": "r1", "workspace_path": "/work/yard", "initial_prompt": "Rake", "message_history": history}


def lay_session(home):
    opening = [part("system-prompt", content="Be tidy"), part("user-prompt", content=["Rake"], timestamp=at(0))]
    call = part("tool-call", tool_name="bash", tool_call_id="c", args='{"command": "rake"}')
    history = [
        {"kind": "request", "parts": opening},
        response(1, {"input_tokens": 50, "cache_read_tokens": 40, "output_tokens": 2}, call),
        {"kind": "request", "parts": [part("retry-prompt", tool_name="bash", tool_call_id="c", content="No rake")]},
        response(3, {"request_tokens": 7, "response_tokens": 1}, part("text", content="It is lost")),
    ]
    home.write(".rovodev/sessions/r1/metadata.json", {"title": "Leaves"})
    home.write(".rovodev/sessions/r1/session_context.json", document(history))


def test_a_session_gives_its_records_facts_and_tokens(home):
    lay_session(home)
    session = home.sessions(agents="rovo")["r1"]
    assert [said[1:] for said in home.said()] == [
        ("injected", "Be tidy"),
        ("message", "Rake"),
        ("tool_call", "command: rake"),
        ("tool_result", "No rake"),
        ("message", "It is lost"),
    ]
    assert call_outcomes(home) == [("failed", None)]
    assert session.title == "Leaves"
    assert session.cwd == "/work/yard"
    assert session.resume == "acli rovodev run --restore r1"
    assert standing(home, "r1") == ("done", "")
    assert home.tokens() == (17, 3, 40, 0)


def test_the_settings_move_the_sessions(home):
    home.write(".rovodev/config.yml", 'sessions:\n  # Where they are kept\n  persistenceDir: "~/moved here"\n')
    prompt = {"kind": "request", "parts": [part("user-prompt", content="Rake")]}
    home.write("moved here/r1/session_context.json", document([prompt]))
    assert home.search("rake", agents="rovo") == ["Rake"]
