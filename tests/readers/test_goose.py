from tests.support.logs import START_MS

FOLDER = ".local/share/goose/sessions"
DATABASE = f"{FOLDER}/sessions.db"
START = START_MS // 1000
SCHEMA = """
CREATE TABLE IF NOT EXISTS sessions(id PRIMARY KEY, name, working_dir, created_at, session_type, parent_session_id,
    model_config_json, accumulated_input_tokens, accumulated_output_tokens);
CREATE TABLE IF NOT EXISTS messages(id INTEGER PRIMARY KEY AUTOINCREMENT, message_id, session_id, role, content_json,
    created_timestamp, metadata_json);
CREATE TABLE IF NOT EXISTS usage_ledger(session_id, created_timestamp, model, input_tokens, output_tokens,
    cache_read_tokens, cache_write_tokens, cost);
"""


def text(words, **more):
    return {"type": "text", "text": words, **more}


CALL = {"status": "success", "value": {"name": "developer__text_editor", "arguments": {"path": "pond.md"}}}
OUTPUT = [text("9 newts", annotations={"audience": [audience]}) for audience in ("assistant", "user")]
TALK = [
    ("user", [text("Survey the pond")]),
    (
        "assistant",
        [{"type": "thinking", "thinking": "Look first"}, {"type": "toolRequest", "id": "t", "toolCall": CALL}],
    ),
    ("user", [{"type": "toolResponse", "id": "t", "toolResult": {"status": "success", "value": {"content": OUTPUT}}}]),
    ("assistant", [text("Nine of them")]),
]


def lay(home, session, kind="user", parent=None, totals=(100, 20), first_id=None):
    rows = [(None, f"{first_id or session}{n}", session, *said, START + n, None) for n, said in enumerate(TALK)]
    facts = (session, "Pond", "/work/pond", "2026-03-01 09:00:00", kind, parent, {"model_name": "m"}, *totals)
    home.database(DATABASE, SCHEMA, sessions=[facts], messages=rows)


def test_blocks_decide_the_part_and_times_are_utc(home):
    lay(home, "20260301_1")
    assert home.said() == [
        ("user", "message", "Survey the pond"),
        ("assistant", "reasoning", "Look first"),
        ("assistant", "tool_call", "path: pond.md"),
        ("tool", "tool_result", "9 newts"),
        ("assistant", "message", "Nine of them"),
    ]
    records = home.records()
    session = home.sessions()["20260301_1"]
    assert records[0].time == "2026-03-01T09:00:00+00:00"
    assert records[2].meta["files"] == "pond.md"
    assert [record.text for record in records if record.ends_turn] == ["Nine of them"]
    assert session.title == "Pond"
    assert session.cwd == "/work/pond"
    assert session.model == "m"
    assert home.tokens() == (100, 20, 0, 0)
    assert session.resume == "goose session --resume --session-id 20260301_1"


def test_the_ledger_replaces_the_totals_and_an_imported_file_adds_nothing(home):
    lay(home, "20260301_2")
    header = {"description": "Pond", "working_dir": "/work/pond", "accumulated_input_tokens": 60}
    rows = [{"role": role, "created": START + n, "content": content} for n, (role, content) in enumerate(TALK)]
    home.jsonl(f"{FOLDER}/20260301_2.jsonl", [header, *rows])
    home.jsonl(f"{FOLDER}/20250101_9.jsonl", [header, {"role": "user", "created": 1, "content": [text("Drain it")]}])
    assert home.sessions()["20260301_2"].source == "goose-db"
    assert home.tokens(sessions="20260301_2") == (100, 20, 0, 0)
    home.database(DATABASE, usage_ledger=[("20260301_2", START, "m", 50, 10, 30, 5, 0.25)] * 2)
    assert sorted(session.source for session in home.client.sessions(fresh=True)) == ["goose-db", "goose-sessions"]
    assert home.search("survey") == ["Survey the pond"]
    assert home.search("drain") == ["Drain it"]
    assert home.tokens() == (90, 20, 60, 10)
    assert home.stats().totals.cost == 0.5


def test_hidden_messages_are_injected_or_a_summary_and_a_bad_row_is_counted(home):
    lay(home, "20260301_3")
    lay(home, "20260301_4", "sub_agent", "20260301_3")
    assert home.sessions()["20260301_4"].relation == "subagent"
    assert len(home.search("survey")) == 2
    more = [("user", [text("Newts were counted")]), ("assistant", [text("The previous message contains a summary.")])]
    rows = [(None, None, "20260301_3", *said, START + 9, {"userVisible": False}) for said in [*more, ("user", "[{")]]
    home.database(DATABASE, messages=rows)
    assert [part for _, part, _ in home.said(sessions="20260301_3")[-2:]] == ["summary", "injected"]
    assert home.coverage().bad_lines == 1
    assert len(home.search("survey")) == 2


def test_a_copied_session_is_a_fork(home):
    lay(home, "20260301_5")
    lay(home, "20260301_6", totals=(0, 0), first_id="20260301_5")
    home.database(DATABASE, messages=[(None, "own", "20260301_6", "user", [text("And frogs?")], START + 60, None)])
    fork = home.sessions()["20260301_6"]
    assert fork.relation == "fork"
    assert fork.parent == "20260301_5"
    assert fork.messages == 1
    assert len(home.search("survey")) == 1
