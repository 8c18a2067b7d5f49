import pytest

from backtrail_service.facts import Edit, EditKind
from backtrail_service.readers.agents.forge import ForgeReader
from tests.support.facts import call_outcomes, standing
from tests.support.one_agent import TOKEN, assert_same_as_read_once, assert_token_is_not_stored, edits_read

DATABASE = "forge/.forge.db"
SCHEMA = """
CREATE TABLE IF NOT EXISTS conversations(
    conversation_id PRIMARY KEY, title, workspace_id, context, created_at, updated_at);
CREATE TABLE IF NOT EXISTS indexing_auth(id, text);
"""
SYSTEM = "<current_working_directory>/w</current_working_directory>"
OUTPUT = '<shell_output\n  command="strike"\n  exit_code="6"\n>cracked</shell_output>'
USAGE = {"prompt_tokens": {"actual": 53}, "completion_tokens": {"Actual": 8}, "cached_tokens": {"approx": 50}}


def says(role, content, **more):
    return {"message": {"text": {"role": role, "content": content, **more}}}


def lay(home, messages):
    row = ("f1", "Anvil", 1, {"messages": messages}, "2026-03-01 09:00:00", "2026-03-01 09:01:00")
    return home.database(DATABASE, SCHEMA, conversations=[row], indexing_auth=[(1, TOKEN)])


@pytest.mark.slow
def test_a_conversation_gives_its_records_facts_and_tokens_also_when_read_in_halves(home):
    output = {"is_error": False, "values": [{"text": OUTPUT}, "empty"]}
    messages = [
        says("System", SYSTEM),
        says("User", "<task>Shape it</task>", raw_content={"Text": "Shape it"}),
        says("User", "Task list", droppable=True),
        says("Assistant", "", tool_calls=[{"name": "shell", "call_id": "a", "arguments": {"command": "strike"}}]),
        {"message": {"tool": {"name": "shell", "call_id": "a", "output": output}}},
        says("Assistant", "It broke", model="m", reasoning_details=[{"text": "Hm"}]) | {"usage": USAGE},
    ]
    lay(home, messages[:4])
    assert standing(home, "f1") == ("working", "")
    path = lay(home, messages)
    assert home.said() == [
        ("system", "injected", SYSTEM),
        ("user", "message", "Shape it"),
        ("user", "injected", "<task></task>"),
        ("user", "injected", "Task list"),
        ("assistant", "tool_call", "command: strike"),
        ("tool", "tool_result", OUTPUT),
        ("assistant", "reasoning", "Hm"),
        ("assistant", "message", "It broke"),
    ]
    assert call_outcomes(home) == [("failed", 6)]
    session = home.sessions()["f1"]
    assert session.title == "Anvil"
    assert session.cwd == "/w"
    assert session.model == "m"
    assert session.resume == "forge conversation resume f1"
    assert home.tokens() == (3, 8, 50, 0)
    assert standing(home, "f1") == ("done", "")
    assert_same_as_read_once(home, path)
    assert_token_is_not_stored(home)


def test_older_messages_have_no_envelope_and_another_kind_of_patch(home):
    arguments = {"path": "a.rs", "operation": "replace", "search": "iron", "content": "steel"}
    messages = [
        says("User", "<feedback>Harder</feedback>\n<system_date>2026</system_date>"),
        says("Assistant", "", tool_calls=[{"name": "patch", "call_id": "a", "arguments": arguments}]),
    ]
    path = lay(home, [entry["message"] for entry in messages])
    assert home.said()[0] == ("user", "message", "Harder")
    assert edits_read(path, ForgeReader) == [Edit("a.rs", EditKind.REPLACE, "iron", "steel")]


def test_a_database_of_another_shape_is_reported_and_no_generic_reader_gets_it(home):
    home.database(DATABASE, "CREATE TABLE indexing_auth(id, text)", indexing_auth=[(1, TOKEN)])
    assert "unreadable" in home.skipped()[".forge.db"]
    assert_token_is_not_stored(home)
