from tests.support.pi_logs import entry, header, says, turn

FOLDER = ".pi/agent/sessions/--work-kiln--"
PARENT = "2026-03-01T09-00-00-000Z_p2"


def lay_session(home):
    rows = [
        entry("custom_message", "x", content="Mind the heat"),
        *turn(),
        entry("compaction", "s", summary="Glaze fixed"),
        says("h", "bashExecution", None, command="date", output="Sunday"),
        entry("label", "l", label="keep"),
    ]
    home.jsonl(f"{FOLDER}/p1.jsonl", [header("p1"), *rows])


def test_every_kind_of_entry_is_read(home):
    lay_session(home)
    assert home.said() == [
        ("system", "injected", "Mind the heat"),
        ("user", "message", "Fix the glaze"),
        ("assistant", "reasoning", "Too runny"),
        ("assistant", "tool_call", "path: glaze.txt"),
        ("tool", "tool_result", "Edited"),
        ("assistant", "message", "It is thicker now"),
        ("assistant", "summary", "Glaze fixed"),
        ("user", "message", "date"),
        ("tool", "tool_result", "Sunday"),
    ]
    records = home.records()
    assert records[3].meta["files"] == "glaze.txt"
    assert records[3].meta["access"] == "edit"
    assert [record.text for record in records if record.ends_turn] == ["It is thicker now"]
    assert home.tokens() == (20, 10, 200, 40)
    assert home.stats().totals.cost == 0.5
    assert home.skipped() == {}
    home.append(f"{FOLDER}/p1.jsonl", [entry("session_info", "n", name="Pots")])
    session = home.sessions()["p1"]
    assert session.title == "Pots"
    assert session.cwd == "/work/kiln"
    assert session.model == "opus"
    assert session.resume == "pi --session p1"


def test_a_fork_names_its_parent_by_a_path(home):
    own = says("u", "assistant", "Fired", 9, usage={"input": 1, "output": 2, "cache": {"read": 3, "write": 4}})
    home.jsonl(f"{FOLDER}/{PARENT}.jsonl", [header("p2"), *turn()])
    home.jsonl(f"{FOLDER}/p3.jsonl", [header("p3", parentSession=f"C:\\pi\\{PARENT}.jsonl"), *turn(), own])
    fork = home.sessions()["p3"]
    assert fork.relation == "fork"
    assert fork.parent == PARENT
    assert fork.inherited == 4
    assert home.tokens(sessions="p3") == (1, 2, 3, 4)
    assert home.search("thicker") == ["It is thicker now"]


def test_the_oldest_format_is_read_and_a_newer_one_reported(home, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_SESSION_DIR", str(home.path / "moved"))
    home.jsonl("moved/p4.jsonl", [header("p4", version=None), *(row | {"id": None} for row in turn())])
    home.jsonl("moved/p5.jsonl", [header("p5", version=9), says("u", "user", "Cut \ud83d")])
    assert {name: each.messages for name, each in home.sessions(agents="pi").items()} == {"p4": 4, "p5": 1}
    assert home.skipped() == {"p5.jsonl": "has the unknown format version 9, so parts of it may be missing"}
