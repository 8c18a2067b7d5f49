import hashlib

from tests.support.logs import at

CHATS = ".gemini/tmp/orchard/chats"
TOKENS = {"input": 100, "cached": 60, "output": 7, "thoughts": 2}
RESULT = {"functionResponse": {"id": "c1", "name": "write_file", "response": {"output": "Wrote 3 rows"}}}
CALL = {"id": "c1", "name": "write_file", "args": {"file_path": "pears.csv"}}


def header(session, **more):
    return {"sessionId": session, "projectHash": "abc", "startTime": at(0), **more}


def user(key, *texts):
    return {"id": key, "type": "user", "timestamp": at(1), "content": [{"text": text} for text in texts]}


def reply(key, content, **more):
    return {"id": key, "type": "gemini", "timestamp": at(2), "content": content, "model": "gemini-2.5-pro", **more}


def lay_journal(home):
    first = reply("r1", "Saving.", thoughts=[{"subject": "Plan", "description": "A table"}], tokens=TOKENS)
    restated = [{"text": "**Plan** A table", "thought": True}, {"text": "Saving."}, {"functionCall": CALL}]
    home.write(".gemini/tmp/orchard/.project_root", "/work/orchard\n")
    rows = [
        header("g1"),
        user("c", "<session_context>Linux</session_context>"),
        user("u1", "List @pears", "\n--- Content from referenced files ---", "Comice"),
        first,
        first | {"toolCalls": [CALL]},
        first | {"toolCalls": [CALL | {"result": [RESULT]}]},
        {"id": "u2", "type": "user", "content": [RESULT]},
        reply("r2", "Saved.", tokens=TOKENS),
        {"$patch": {"updates": [{"id": "r1", "content": restated}]}},
        {"id": "x", "type": "novelty"},
    ]
    home.jsonl(f"{CHATS}/session-a.jsonl", rows)


def test_a_message_that_is_written_many_times_counts_once(home):
    lay_journal(home)
    assert home.said() == [
        ("user", "injected", "<session_context>Linux</session_context>"),
        ("user", "message", "List @pears"),
        ("user", "injected", "--- Content from referenced files ---\nComice"),
        ("assistant", "reasoning", "Plan\nA table"),
        ("assistant", "message", "Saving."),
        ("assistant", "tool_call", "file_path: pears.csv"),
        ("tool", "tool_result", "Wrote 3 rows"),
        ("assistant", "message", "Saved."),
    ]
    assert [record.text for record in home.records() if record.ends_turn] == ["Saved."]
    assert home.tokens() == (80, 18, 120, 0)
    assert home.tools() == {"write_file": 1}
    assert home.skipped() == {}
    session = home.sessions()["session-a"]
    assert session.title == "List @pears"
    assert session.cwd == "/work/orchard"
    assert session.resume == "gemini --resume g1"


def test_what_is_taken_back_goes_but_stays_paid_for(home):
    name = f"{CHATS}/session-b.jsonl"
    home.jsonl(name, [header("g2"), user("u1", "Prune"), user("u2", "Fell"), reply("r", "Felled", tokens=TOKENS)])
    assert home.search("fell") == ["Felled", "Fell"]
    home.append(name, b'{"broken\n{"$rewindTo": "u2"}\n')
    assert home.said() == [("user", "message", "Prune")]
    assert home.tokens() == (40, 9, 60, 0)
    home.append(name, [{"$set": {"messages": [user("u3", "Graft")], "summary": "Trees"}}])
    session = home.sessions()["session-b"]
    assert home.said() == [("user", "message", "Graft")]
    assert session.title == "Trees"
    assert session.invalid == 1


def test_a_compaction_loses_nothing_and_repeats_nothing(home):
    summary = "<state_snapshot>Two jobs</state_snapshot>"
    rows = [header("g3"), user("u1", "Prune"), user("u2", "Water"), reply("r1", "Watered", tokens=TOKENS)]
    rows += [user("s", summary), user("u3", "Water"), reply("r2", "Watered")]
    home.jsonl(f"{CHATS}/session-c.jsonl", [*rows, {"$patch": {"removeIds": ["u1", "u2", "r1"]}}, user("u4", "Water")])
    assert [text for _, _, text in home.said()] == ["Prune", "Water", "Watered", summary, "Water"]


def test_older_documents_and_sub_agents_are_found_under_a_moved_home(home, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_HOME", str(home.path / "moved"))
    project = f"moved/.gemini/tmp/{hashlib.sha256(b'/work/orchard').hexdigest()}"
    home.write("moved/.gemini/projects.json", {"projects": {"/work/orchard": "orchard"}})
    home.write(f"{project}/logs.json", [{"type": "user", "message": "Quinces"}])
    home.write(f"{project}/chats/session-d.json", header("g4", messages=[user("u", "Quinces")]))
    home.jsonl(f"{project}/chats/g4/g5.jsonl", [header("g5", kind="subagent"), user("u", "Medlars")])
    assert {name: (each.cwd, each.relation, each.parent) for name, each in home.sessions().items()} == {
        "session-d": ("/work/orchard", "", ""),
        "g5": ("/work/orchard", "subagent", "session-d"),
    }
    assert [each.agent for each in home.client.sessions(paths="moved/.gemini", fresh=True)] == ["gemini"] * 2
    home.jsonl(f"{project}/chats/session-d.jsonl", [header("g4"), user("u", "Quinces"), user("v", "Plums")])
    assert home.search("quinces") == ["Quinces"]
    assert home.search("plums") == ["Plums"]


def test_watchers_see_only_what_a_row_changes(home):
    log = f"{CHATS}/session-w.jsonl"
    first = reply("r1", "Saving.", toolCalls=[CALL])
    home.jsonl(log, [header("g9"), user("u1", "List them"), first])
    answered = first | {"toolCalls": [CALL | {"result": [RESULT]}]}
    assert home.events_of(log, [answered, {"$set": {"lastUpdated": at(9)}}]) == [("added", "Wrote 3 rows")]
    resumed = {"$patch": {"updates": [{"id": "r1", "content": [{"text": "Saving."}, {"functionCall": CALL}]}]}}
    assert home.events_of(log, [resumed, reply("r2", "Saved.")]) == [("added", "Saved.")]
    assert home.events_of(log, [{"$rewindTo": "r2"}]) == [("removed", "")]


def test_a_sub_agents_turn_ends_once_at_the_call_that_submits_its_answer(home):
    call = {"id": "c2", "name": "complete_task", "args": {"result": {"response": "Nine pears"}}}
    home.jsonl(f"{CHATS}/g9/picker.jsonl", [header("picker"), user("u1", "Count"), reply("r1", "", toolCalls=[call])])
    assert home.mid_turn("picker") is False
    submitted = reply("r1", "", toolCalls=[call | {"resultDisplay": "Submitted"}])
    assert home.events_of(f"{CHATS}/g9/picker.jsonl", [submitted], turn_ends=True) == []
