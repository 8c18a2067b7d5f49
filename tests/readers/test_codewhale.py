from tests.support.facts import call_outcomes, standing
from tests.support.logs import at, text, tool_result, tool_use


def document(messages):
    facts = {"id": "w1", "title": "Krill", "workspace": "/work/sea", "model": "m", "created_at": at(0)}
    return {"metadata": facts | {"updated_at": at(9), "cost": {"session_cost_usd": 0.25}}, "messages": messages}


def lay_session(home):
    messages = [
        {"role": "user", "content": [text("<turn_meta>\nToday\n</turn_meta>"), text("Find krill")]},
        {"role": "assistant", "content": [tool_use("c", "exec_shell", command="dive")]},
        {"role": "user", "content": [tool_result("c", "Too deep") | {"is_error": True}]},
        {"role": "assistant", "content": [text("None here")]},
    ]
    home.write(".codewhale/sessions/w1.json", document(messages))
    home.write(".codewhale/sessions/offline_queue.json", [{"role": "user", "content": "Unsent"}])


def test_a_session_gives_its_records_facts_and_cost(home):
    lay_session(home)
    (session,) = home.sessions(agents="codewhale").values()
    assert [said[2] for said in home.said() if said[1] == "message"] == ["Find krill", "None here"]
    assert call_outcomes(home) == [("failed", None)]
    assert session.title == "Krill"
    assert session.cwd == "/work/sea"
    assert session.resume == "codewhale resume w1"
    assert standing(home, "w1") == ("done", "")
    assert home.stats().totals.cost == 0.25
