import pytest

from tests.support.logs import OPENCODE, OPENCODE_SCHEMA, START_MS

TOKENS = {"input": 10, "output": 5, "reasoning": 2, "cache": {"read": 100, "write": 1}}


def lay(home, session, title="Lamp", created=START_MS, parent=None):
    reply = {"role": "assistant", "modelID": "m", "tokens": TOKENS, "cost": 0.5, "finish": "stop"}
    parts = [
        ("q", {"type": "text", "text": "The lamp flickers"}),
        ("q", {"type": "text", "text": "Called the Read tool", "synthetic": True}),
        ("r", {"type": "tool", "tool": "bash", "state": {"input": {"command": "ls"}, "output": "timer.c"}}),
        ("r", {"type": "text", "text": "It is the timer"}),
        ("r", {"type": "step-finish", "tokens": TOKENS, "cost": 0.5}),
    ]
    home.database(
        OPENCODE,
        OPENCODE_SCHEMA,
        session=[(session, parent, "/work/shop", title, created)],
        message=[
            (f"{session}q", session, START_MS + 1, 1, {"role": "user"}),
            (f"{session}r", session, START_MS + 2, 1, reply),
        ],
        part=[(f"{session}{n}", session + message, session, 1, data) for n, (message, data) in enumerate(parts)],
    )


def test_a_tool_part_is_a_call_and_a_result(home):
    lay(home, "ses_a")
    assert home.said() == [
        ("user", "message", "The lamp flickers"),
        ("user", "injected", "Called the Read tool"),
        ("assistant", "tool_call", "command: ls"),
        ("tool", "tool_result", "timer.c"),
        ("assistant", "message", "It is the timer"),
    ]
    assert home.search("timer") == ["timer.c"]
    assert home.tokens() == (10, 7, 100, 1)
    assert home.stats().totals.cost == 0.5


@pytest.mark.slow
def test_a_fork_finds_the_parent_that_it_does_not_name(own):
    lay(own, "ses_b")
    lay(own, "ses_0", "Lamp (fork #1)", START_MS + 9000)
    fork = own.sessions()["ses_0"]
    assert fork.relation == "fork"
    assert fork.parent == "ses_b"
    assert fork.messages == 0
    assert fork.inherited == 2
    assert own.tokens() == (10, 7, 100, 1)


def test_forks_that_say_different_things_in_one_millisecond_are_both_found(own):
    for session, wish in (("ses_e", "Try a new fuse"), ("ses_f", "Try a new bulb")):
        lay(own, session)
        own.database(
            OPENCODE,
            message=[(f"{session}w", session, START_MS + 9000, 1, {"role": "user"})],
            part=[(f"{session}p", f"{session}w", session, 1, {"type": "text", "text": wish})],
        )
    assert sorted(own.search("Try a new")) == ["Try a new bulb", "Try a new fuse"]
    assert own.search("flickers") == ["The lamp flickers"]

    own.database(OPENCODE, part=[("ses_fp", "ses_fw", "ses_f", 2, {"type": "text", "text": "Try a new fuse"})])
    assert own.search("Try a new") == ["Try a new fuse"]


def test_edits_and_deletions_show_and_other_sessions_stay(home):
    lay(home, "ses_c")
    home.database(
        OPENCODE, session=[("ses_d", "ses_c", "/", "Child", 1)], message=[("m", "ses_d", 1, 1, {"role": "user"})]
    )
    assert home.sessions()["ses_d"].relation == "subagent"
    home.database(
        OPENCODE,
        "DELETE FROM part WHERE id = 'ses_c2'",
        part=[("ses_c3", "ses_cr", "ses_c", 2, {"type": "text", "text": "It is the fuse"})],
    )
    assert home.search("timer") == []
    assert home.search("fuse") == ["It is the fuse"]
    assert home.tools() == {}
    home.database(OPENCODE, "DELETE FROM session WHERE id = 'ses_c'")
    assert {name: each.archived for name, each in home.sessions().items()} == {"ses_c": True, "ses_d": False}
    assert home.search("fuse") == ["It is the fuse"]


STORAGE = ".local/share/opencode/storage"
TYPED_SCHEMA = """
CREATE TABLE IF NOT EXISTS session_message(id PRIMARY KEY, session_id, type, seq, time_created, time_updated, data);
CREATE TABLE IF NOT EXISTS session_v2(id PRIMARY KEY, directory, title, time_created);
"""


def lay_tree(home, session, start):
    facts = {"id": session, "title": "Gate", "directory": "/work/yard", "time": {"created": start}}
    reply = {"id": f"{session}r", "role": "assistant", "time": {"created": start + 2}, "modelID": "m", "tokens": TOKENS}
    home.write(f"{STORAGE}/session/p/other-name-{session}.json", facts)
    home.write(f"{STORAGE}/message/{session}/a.json", reply)
    home.write(
        f"{STORAGE}/message/{session}/b.json", {"id": f"{session}q", "role": "user", "time": {"created": start + 1}}
    )
    home.write(f"{STORAGE}/part/{session}q/1.json", {"type": "text", "text": "The gate squeaks"})
    home.write(f"{STORAGE}/part/{session}r/1.json", {"type": "text", "text": "Oil it"})


def test_the_json_tree_is_read_by_the_ids_inside_and_follows_its_parts(home):
    lay_tree(home, "ses_t", START_MS + 100)
    assert home.said() == [("user", "message", "The gate squeaks"), ("assistant", "message", "Oil it")]
    session = home.sessions()["ses_t"]
    assert session.title == "Gate"
    assert session.cwd == "/work/yard"
    assert session.model == "m"
    assert home.tokens() == (10, 7, 100, 1)
    home.write(f"{STORAGE}/part/ses_tr/1.json", {"type": "text", "text": "Grease it"})
    home.write(f"{STORAGE}/part/ses_tr/2.json", '{"type": "te')
    assert home.search(" it") == ["Grease it"]
    assert home.coverage().bad_lines == 1


def test_an_id_cannot_lead_out_of_the_tree(home):
    lay_tree(home, "ses_u", START_MS + 200)
    home.write(f"{STORAGE}/message/ses_u/c.json", {"id": "../../outside", "role": "user"})
    home.write(".local/share/opencode/outside/1.json", {"type": "text", "text": "private"})
    assert home.search("private") == []
    assert "no file name" in home.skipped()["other-name-ses_u.json"]


@pytest.mark.slow
def test_the_database_wins_over_the_tree_that_it_was_made_from(own):
    lay_tree(own, "ses_m", START_MS)
    lay(own, "ses_m")
    assert [session.source for session in own.client.sessions(fresh=True)] == ["opencode-db"]
    assert own.search("gate") == []
    assert own.tokens() == (10, 7, 100, 1)


def test_the_first_layout_is_read(home):
    top = ".local/share/opencode/project/yard/storage/session"
    call = {"toolCallId": "c", "toolName": "read", "args": {"filePath": "gate.c"}, "result": "int hinge;"}
    about = {"modelID": "m", "tokens": TOKENS, "path": {"cwd": "/work/yard"}}
    reply = {"id": "m2", "role": "assistant", "parts": [{"type": "tool-invocation", "toolInvocation": call}]}
    home.write(f"{top}/info/ses_f.json", {"id": "ses_f", "time": {"created": START_MS}})
    home.write(f"{top}/message/ses_f/m1.json", {"id": "m1", "role": "user", "time": {"created": START_MS}})
    home.write(f"{top}/part/ses_f/m1/p.json", {"type": "text", "text": "Show the gate"})
    home.write(
        f"{top}/message/ses_f/m2.json", reply | {"metadata": {"time": {"created": START_MS + 1}, "assistant": about}}
    )
    home.write(f"{top}/share/ses_f.json", {"secret": "hidden"})
    assert [text for _, _, text in home.said()] == ["Show the gate", "filePath: gate.c", "int hinge;"]
    assert home.sessions()["ses_f"].cwd == "/work/yard"
    assert home.tokens() == (10, 7, 100, 1)
    assert home.skipped() == {}


def typed_rows(session):
    state = {"input": {"filePath": "fuse.c"}, "content": [{"type": "text", "text": "Saved"}]}
    content = [{"type": "tool", "id": "c", "name": "edit", "state": state}, {"type": "text", "text": "New fuse"}]
    rows = [
        ("user", {"text": "Change the fuse"}),
        ("synthetic", {"text": "Plan mode is off"}),
        ("assistant", {"model": {"id": "m2"}, "content": content, "tokens": TOKENS}),
        ("idle", {}),
        ("compaction", {"summary": "A fuse was changed"}),
    ]
    return [(f"{session}{n}", session, kind, n, START_MS + 50 + n, 1, data) for n, (kind, data) in enumerate(rows)][
        ::-1
    ]


def test_a_fresh_2x_database_gives_its_records_tokens_and_tools(home):
    home.database(
        OPENCODE, TYPED_SCHEMA, session_v2=[("ses_n", "/w", "Fuse", START_MS)], session_message=typed_rows("ses_n")
    )
    assert [each for each in home.said() if each[2]] == [
        ("user", "message", "Change the fuse"),
        ("user", "injected", "Plan mode is off"),
        ("assistant", "tool_call", "filePath: fuse.c"),
        ("tool", "tool_result", "Saved"),
        ("assistant", "message", "New fuse"),
        ("assistant", "summary", "A fuse was changed"),
    ]
    assert sum(record.ends_turn for record in home.records()) == 1
    assert home.sessions()["ses_n"].model == "m2"
    assert home.tokens() == (10, 7, 100, 1)
    assert home.tools() == {"edit": 1}


def test_the_new_tables_count_only_once_they_hold_the_conversation(home):
    lay(home, "ses_v")
    home.database(OPENCODE, TYPED_SCHEMA, session_message=[("s", "ses_v", "model-switched", 9, 1, 1, {})])
    assert home.search("flickers") == ["The lamp flickers"]
    home.database(OPENCODE, session_v2=[("ses_v", "/w", "Moved", START_MS)], session_message=typed_rows("ses_v"))
    assert home.search("flickers") == []
    assert home.tokens() == (10, 7, 100, 1)
    assert [session.title for session in home.client.sessions(fresh=True)] == ["Moved"]


def test_kilo_has_the_same_database(home, monkeypatch):
    lay(home, "ses_k")
    monkeypatch.setenv("KILO_DB", str((home.path / OPENCODE).rename(home.path / "moved.db")))
    session = home.sessions(agents="kilo")["ses_k"]
    assert session.source == "kilo-db"
    assert session.resume == "kilo --session ses_k"
    assert home.tokens() == (10, 7, 100, 1)
    named = (home.path / "moved.db").rename(home.path / "kilo.db")
    assert home.sessions(paths=named)["ses_k"].agent == "kilo"
