import json

import pytest

from backtrail_service.readers.agents.crush import CrushReader
from tests.support.facts import call_outcomes, standing
from tests.support.logs import START_MS
from tests.support.one_agent import assert_same_as_read_once, read_directly

START = START_MS // 1000
DATABASE = "mill/.crush/crush.db"
SCHEMA = """
CREATE TABLE sessions(id PRIMARY KEY, parent_session_id, title, prompt_tokens, cost, created_at);
CREATE TABLE messages(id PRIMARY KEY, session_id, role, parts, model, created_at, is_summary_message);
"""
SESSION = ("c1", None, "Mill", 900, 0.75, START)


def part(kind, **data):
    return {"type": kind, "data": data}


def message(name, role, *parts, session="c1"):
    return name, session, role, list(parts), "m", START, 0


def bash(call):
    return part("tool_call", id=call, name="bash", input=json.dumps({"command": "grind"}))


def result(call, content, **more):
    return part("tool_result", tool_call_id=call, name="bash", content=content, **more)


PROMPT = message("z", "user", part("text", text="Grind the rye"), part("finish", reason="stop"))


@pytest.mark.slow
def test_a_listed_project_gives_its_records_and_facts_also_while_a_reply_streams(home):
    project = home.path / "mill"
    home.write(".local/share/crush/projects.json", {"projects": [{"path": str(project), "data_dir": ".crush"}]})
    results = [
        result("a", "jammed\nExit code 2\n\n<cwd>/w</cwd>"),
        result("b", "flour\n\n<cwd>/w</cwd>"),
        result("c", "Background shell started with ID: 1"),
        result("d", "User denied permission", is_error=True),
    ]
    messages = [
        PROMPT,
        message("y", "assistant", *map(bash, "abcd"), part("finish", reason="tool_use")),
        message("x", "tool", *results),
        message("w", "assistant", part("text", text="Gro")),
    ]
    path = home.database(DATABASE, SCHEMA, sessions=[SESSION], messages=messages)
    assert standing(home, "c1") == ("working", "")
    finished = json.dumps([part("text", text="Ground"), part("finish", reason="end_turn")])
    home.database(DATABASE, f"UPDATE messages SET parts = '{finished}' WHERE id = 'w'")
    first, *_, last = home.said()
    assert first == ("user", "message", "Grind the rye")
    assert last == ("assistant", "message", "Ground")
    assert call_outcomes(home) == [("failed", 2), ("succeeded", 0), ("", None), ("declined", None)]
    session = home.sessions()["c1"]
    assert session.title == "Mill"
    assert session.cwd == str(project)
    assert session.model == "m"
    assert session.resume == "crush --session c1"
    assert standing(home, "c1") == ("done", "")
    assert_same_as_read_once(home, path)


def test_a_sub_agents_cost_is_counted_once_and_a_title_request_is_no_session(home):
    sessions = [SESSION, ("y$$a", "c1", "Look", 5, 0.25, START), ("title-c1", "c1", "Title", 5, 0, START)]
    others = [message(name, "user", part("text", text="Look"), session=name) for name in ("y$$a", "title-c1")]
    path = home.database(DATABASE, SCHEMA, sessions=sessions, messages=[PROMPT, *others])
    read = read_directly(path, CrushReader)
    assert {name: out.usages["session"].cost for name, out in read.items()} == {"c1": 0.5, "y$$a": 0.25}
    assert read["y$$a"].session.parent == "c1"
    assert read["y$$a"].session.relation == "subagent"


@pytest.mark.parametrize(("reason", "expected"), [("error", ("error", "No quota")), ("canceled", ("interrupted", ""))])
def test_a_reply_that_was_cut_short_tells_the_state(home, reason, expected):
    reply = message("y", "assistant", part("finish", reason=reason, message="No quota"))
    home.database(".crush/crush.db", SCHEMA, sessions=[SESSION], messages=[PROMPT, reply])
    assert standing(home, "c1") == expected
