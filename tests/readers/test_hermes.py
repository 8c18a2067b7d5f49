import json

from tests.support.logs import START_MS

START = START_MS / 1000 + 0.25
SCHEMA = """
CREATE TABLE IF NOT EXISTS sessions(id PRIMARY KEY, model, title, parent_session_id, started_at, ended_at, model_config,
    input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, estimated_cost_usd);
CREATE TABLE IF NOT EXISTS messages(id INTEGER PRIMARY KEY AUTOINCREMENT, session_id, timestamp, active, role, content,
    tool_calls, tool_call_id, tool_name, reasoning, reasoning_content);
CREATE TABLE IF NOT EXISTS messages_fts_content(id, c0);
"""
FIELDS = ("role", "content", "tool_calls", "tool_call_id", "tool_name", "reasoning", "reasoning_content")
CALLS = [{"id": "c1", "function": {"name": "read_file", "arguments": '{"path": "kiln.log"}'}}]
TALK = [
    {"role": "user", "content": "Is the kiln hot?"},
    {"role": "assistant", "content": None, "tool_calls": CALLS, "reasoning": "See", "reasoning_content": "See"},
    {"role": "tool", "content": "940 degrees", "tool_call_id": "c1"},
    {"role": "assistant", "content": "Very"},
    {"role": "user", "content": "go on"},
]


def rows(session, talk, active=1):
    return [(None, session, START + n, active, *map(row.get, FIELDS)) for n, row in enumerate(talk)]


def lay(home, session, talk=TALK, parent=None, started=START, ended=None, folder=".hermes"):
    facts = (session, "m", "Kiln", parent, started, ended, {"cwd": "/work/kiln"}, 10, 8, 100, 3, 5, 0.5)
    home.database(f"{folder}/state.db", SCHEMA, sessions=[facts], messages=rows(session, talk))


def test_a_profiles_database_is_read_and_resumed_with_that_profile(home):
    parts = {"role": "user", "content": "\0json:" + json.dumps([{"type": "text", "text": "And this glaze?"}])}
    lay(
        home,
        "h1",
        [*TALK[:4], parts, {"role": "user", "content": "[System note: resumed]"}],
        folder=".hermes/profiles/art",
    )
    assert home.said() == [
        ("user", "message", "Is the kiln hot?"),
        ("assistant", "reasoning", "See"),
        ("assistant", "tool_call", "path: kiln.log"),
        ("tool", "tool_result", "940 degrees"),
        ("assistant", "message", "Very"),
        ("user", "message", "And this glaze?"),
        ("user", "injected", "[System note: resumed]"),
    ]
    session = home.sessions()["h1"]
    assert session.title == "Kiln"
    assert session.cwd == "/work/kiln"
    assert session.model == "m"
    assert session.resume == "hermes --profile art --resume h1"
    assert home.tokens() == (10, 8, 100, 3)
    assert home.stats().totals.cost == 0.5
    assert home.records()[0].instant.ToMilliseconds() == START_MS + 250


def test_one_session_in_three_places_is_one(home, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(home.path / "moved"))
    snapshot = {"session_id": "h2", "session_start": "2026-03-01T09:00:00.000000", "messages": TALK[:4]}
    home.write("moved/sessions/session_h2.json", snapshot)
    home.write("moved/sessions/request_dump_h2.json", {"messages": TALK})
    home.jsonl("moved/sessions/h2.jsonl", [{"role": "session_meta", "model": "m"}, *TALK[:3]])
    for source in ("hermes-sessions", "hermes-db"):
        assert [session.source for session in home.client.sessions(fresh=True)] == [source]
        assert home.search("kiln hot") == ["Is the kiln hot?"]
        assert home.tools() == {"read_file": 1}
        lay(home, "h2", folder="moved")


def test_a_continuation_inherits_its_copies_and_keeps_its_own_repeated_words(home):
    summary = {"role": "user", "content": "[CONTEXT COMPACTION] The kiln was checked"}
    lay(home, "h3", ended=START + 10)
    lay(home, "h4", [*TALK[:3], summary, {"role": "assistant", "content": "Cooling"}, TALK[4]], "h3", START + 11)
    lay(home, "h5", TALK[:1], "h3", START + 2)
    assert {name: each.relation for name, each in home.sessions().items()} == {"h3": "", "h4": "fork", "h5": "subagent"}
    assert [len(home.search(words)) for words in ("degrees", "go on", "kiln hot")] == [1, 2, 2]
    assert home.search("checked", parts="summary")


def test_compaction_in_place_repeats_nothing(home):
    lay(home, "h6")
    assert len(home.search("kiln hot")) == 1
    home.database(".hermes/state.db", "UPDATE messages SET active = 0", messages=rows("h6", TALK[:1]))
    assert len(home.search("kiln hot")) == 1
    assert len(home.search("degrees")) == 1
