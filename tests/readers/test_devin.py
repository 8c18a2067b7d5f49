from tests.support.facts import call_outcomes, standing
from tests.support.logs import START_MS
from tests.support.rereading import SECRET, is_stored

DATABASE = ".local/share/devin/cli/sessions.db"
SCHEMA = """
CREATE TABLE sessions(id TEXT PRIMARY KEY, title, working_directory, model, created_at, hidden, cogs_json);
CREATE TABLE message_nodes(row_id INTEGER PRIMARY KEY, session_id, chat_message, created_at);
"""
EXITED = {"chisel/tool_result_meta": {"success": True}, "chisel/terminal_output": {"exit": {"exit_code": 2}}}
START = START_MS // 1000
SPENT = {"request_id": "q", "metrics": {"input_tokens": 5, "output_tokens": 2, "cache_read_tokens": 30}}
CALL = {"id": "c", "name": "exec", "arguments": {"command": "dig"}}
REPLY = {"thinking": {"thinking": "Soft soil"}, "tool_calls": [CALL], "metadata": SPENT}


def node(number, key, role, content, session="d1", **more):
    return number, session, {"message_id": key, "role": role, "content": content, **more}, START + number


def lay_opening(home):
    home.database(
        DATABASE,
        SCHEMA,
        sessions=[("d1", "Well", "/work/well", "m", START, 0, SECRET), ("d2", "Hidden", "/", "m", START, 1, "")],
        message_nodes=[
            node(1, "u", "user", "Dig a well"),
            node(2, "a", "assistant", "", **REPLY),
            node(3, "x", "user", "Unseen", session="d2"),
        ],
    )


def test_a_message_that_two_branches_hold_is_read_and_counted_once(home):
    lay_opening(home)
    assert standing(home, "d1") == ("working", "")
    later = [
        node(4, "t", "tool", "Wet", tool_call_id="c", metadata={"extensions": EXITED}),
        node(5, "a", "assistant", "", **REPLY),
        node(6, "b", "assistant", "Water"),
    ]
    home.database(DATABASE, message_nodes=later)
    (session,) = home.sessions(agents="devin").values()
    assert [said[2] for said in home.said()] == ["Dig a well", "Soft soil", "command: dig", "Wet", "Water"]
    assert call_outcomes(home) == [("failed", 2)]
    assert session.title == "Well"
    assert session.cwd == "/work/well"
    assert session.resume == "devin --resume d1"
    assert standing(home, "d1") == ("done", "")
    assert home.tokens() == (5, 2, 30, 0)
    assert not is_stored(home, SECRET)
