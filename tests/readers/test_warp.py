import pytest
from google.protobuf.struct_pb2 import Struct

from backtrail_service.facts import Edit, EditKind
from backtrail_service.readers.agents.warp.conversations import WarpReader
from backtrail_service.readers.shapes.wire_fields import Fields, struct_members
from tests.support.facts import call_outcomes, standing
from tests.support.logs import START_MS
from tests.support.one_agent import TOKEN, assert_same_as_read_once, assert_token_is_not_stored, edits_read

DATABASE = ".local/state/warp-terminal/warp.sqlite"
SCHEMA = """
CREATE TABLE IF NOT EXISTS agent_conversations(conversation_id, conversation_data);
CREATE TABLE IF NOT EXISTS agent_tasks(conversation_id, task_id PRIMARY KEY, task, last_modified_at);
CREATE TABLE IF NOT EXISTS ai_queries(conversation_id PRIMARY KEY, start_ts, input, working_directory, model_id);
CREATE TABLE IF NOT EXISTS blocks(id, text);
"""
QUERY = ("w1", "2026-03-01 09:00:00.5", [{"Query": {"text": "Ring the bell"}}], "/w", "m")


def varint(number):
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def packed(fields):
    """A message, from its values by field number. A list is a repeated field."""
    data = b""
    for field, values in fields.items():
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                data += varint(field << 3) + varint(value)
            else:
                body = value.encode() if isinstance(value, str) else packed(value)
                data += varint(field << 3 | 2) + varint(len(body)) + body
    return data


def lay(home, bodies):
    messages = [{1: f"m{second}", 14: {1: START_MS // 1000 + second}, **body} for second, body in enumerate(bodies)]
    task = ("w1", "t1", packed({1: "t1", 2: "Bell", 5: messages}), "2026-03-01 09:01:00")
    others = {"agent_conversations": [("w1", {"server_conversation_token": TOKEN})], "blocks": [(1, TOKEN)]}
    return home.database(DATABASE, SCHEMA, agent_tasks=[task], ai_queries=[QUERY], **others)


BODIES = [
    {2: {1: "Ring the bell"}, 7: TOKEN},
    {3: {1: "Pulling"}},
    {4: {1: "a", 2: {1: "pull"}}},
    {5: {1: "a", 2: {5: {1: "frayed", 2: -1}}}},
    {99: {1: "Of a later release"}},
    {3: {1: "It is silent"}},
]
SAID = [
    ("user", "message", "Ring the bell"),
    ("assistant", "message", "Pulling"),
    ("assistant", "tool_call", "command: pull"),
    ("tool", "tool_result", "frayed"),
    ("assistant", "message", "It is silent"),
]


@pytest.mark.slow
def test_a_task_gives_its_records_and_facts_also_when_read_in_halves(home):
    lay(home, BODIES[:3])
    assert standing(home, "w1") == ("working", "")
    path = lay(home, BODIES)
    assert home.said() == SAID
    assert [record.ends_turn for record in home.records()] == [False, False, False, False, True]
    assert call_outcomes(home) == [("failed", -1)]
    session = home.sessions()["w1"]
    assert session.title == "Bell"
    assert session.cwd == "/w"
    assert session.model == "m"
    assert_same_as_read_once(home, path)
    assert_token_is_not_stored(home)


@pytest.mark.parametrize("loss", ["DELETE FROM agent_tasks", "UPDATE agent_tasks SET task = x'2a7f'"])
def test_a_prompt_is_read_before_its_task_is_saved_and_replies_outlast_the_task(home, loss):
    home.database(DATABASE, SCHEMA, ai_queries=[QUERY])
    assert home.said() == SAID[:1]
    lay(home, BODIES)
    assert home.said() == SAID
    home.database(DATABASE, loss)
    assert home.said() == SAID


def test_diffs_are_edits(home):
    update = {1: "d", 3: {2: "top", 3: "ding", 4: "dong"}}
    diffs = {2: {1: "a", 2: "ding", 3: "dong"}, 3: {1: "b", 2: "peal"}, 4: {1: "c"}, 5: update}
    path = lay(home, [{4: {1: "a", 6: diffs}}])
    assert edits_read(path, WarpReader) == [
        Edit("a", EditKind.REPLACE, "ding", "dong"),
        Edit("b", EditKind.WRITE, new="peal"),
        Edit("c", EditKind.DELETE),
        Edit("d", EditKind.PATCH, new="@@\n top\n-ding\n+dong\n"),
    ]


def test_the_arguments_of_an_mcp_tool_are_decoded():
    arguments = {"query": "bell", "limit": 3, "share": 0.5, "exact": False, "in": {"parts": ["a", None]}}
    struct = Struct()
    struct.update(arguments)
    assert struct_members(Fields(struct.SerializeToString())) == arguments


def test_a_database_of_another_shape_is_reported_and_no_generic_reader_gets_it(home):
    home.database(DATABASE, "CREATE TABLE blocks(id, text)", blocks=[(1, TOKEN)])
    assert "unreadable" in home.skipped()["warp.sqlite"]
    assert_token_is_not_stored(home)
