import shutil

import pytest

from tests.support.logs import at

FOLDER = ".copilot/session-state"
CALL = {"toolCallId": "c1", "arguments": {"path": "tides.csv"}}
STORE = """
CREATE TABLE sessions(id, cwd, summary, created_at);
CREATE TABLE turns(session_id, turn_index, user_message, assistant_response);
CREATE TABLE assistant_usage_events(
    session_id, initiator, model, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens
);
"""


def counters(prompt, output, read=0, written=0):
    return {"inputTokens": prompt, "outputTokens": output, "cacheReadTokens": read, "cacheWriteTokens": written}


def events(session, *listed):
    context = {"cwd": "/work/harbour", "branch": "ebb"}
    start = ("session.start", {"sessionId": session, "version": 1, "selectedModel": "gpt-5", "context": context})
    return [
        {"type": kind, "data": data, "id": f"{session}{n}", "timestamp": at(n)}
        for n, (kind, data) in enumerate([start, *listed])
    ]


def shutdown(*spent):
    return "session.shutdown", {"modelMetrics": {"gpt-5": {"usage": counters(*spent)}}}


TURN = (
    ("user.message", {"content": "When is high tide?", "transformedContent": "<now/> When is high tide?"}),
    ("system.message", {"content": "Be exact"}),
    ("session.usage_record", {"usage": counters(100, 5, 60, 10) | {"cost": 1}}),
    ("assistant.message", {"reasoningText": "Tables", "toolRequests": [CALL | {"name": "view"}], "outputTokens": 5}),
    ("tool.execution_start", CALL | {"toolName": "view"}),
    ("tool.execution_complete", {"toolCallId": "c1", "result": {"content": "06:10"}}),
    ("assistant.message", {"content": "Just after six"}),
    ("model.message", {"message": {"role": "assistant", "content": "Tide found"}}),
    ("session.compaction_complete", {"summaryContent": "Tide found", "compactionTokensUsed": counters(7, 1)}),
    shutdown(100, 5, 60, 10),
)


def test_repeats_and_totals_are_left_out(home):
    home.jsonl(f"{FOLDER}/h1/events.jsonl", events("h1", *TURN))
    assert home.said() == [
        ("user", "message", "When is high tide?"),
        ("system", "injected", "Be exact"),
        ("assistant", "reasoning", "Tables"),
        ("assistant", "tool_call", "path: tides.csv"),
        ("tool", "tool_result", "06:10"),
        ("assistant", "message", "Just after six"),
        ("assistant", "summary", "Tide found"),
    ]
    assert [record.text for record in home.records() if record.ends_turn] == ["Just after six"]
    assert home.tokens() == (37, 6, 60, 10)
    assert home.stats().totals.cost == 0
    home.write(f"{FOLDER}/h1/workspace.yaml", "id: h1\nname: 'Tides: spring'\n")
    session = home.sessions()["h1"]
    assert session.title == "Tides: spring"
    assert session.cwd == "/work/harbour"
    assert session.branch == "ebb"
    assert session.model == "gpt-5"
    assert session.resume == "copilot --resume=h1"


def test_older_logs_have_totals_that_go_on_or_start_over(home):
    def run(words, output):
        return ("session.resume", {}), ("assistant.message", {"content": words, "outputTokens": output})

    first = (*run("Neap", 5), shutdown(100, 5, 60))
    home.jsonl(f"{FOLDER}/h2.jsonl", events("h2", *first, *run("Spring", 8), shutdown(300, 13, 160), *run("Ebb", 2)))
    home.jsonl(f"{FOLDER}/h3.jsonl", events("h3", *first, *run("Spring", 8), shutdown(200, 8, 100), *run("Ebb", 2)))
    assert home.tokens(sessions="h2") == (140, 15, 160, 0)
    assert home.tokens(sessions="h3") == (140, 15, 160, 0)


def test_the_database_stands_in_only_for_a_log_that_is_gone(home):
    log = home.jsonl(f"{FOLDER}/h4/events.jsonl", events("h4", *TURN))
    home.database(
        ".copilot/session-store.db",
        STORE,
        sessions=[("h4", "/", "Tides", None), ("h5", "/work/pier", "Ropes", "2026-03-01 09:00:00")],
        turns=[("h4", 0, "When is high tide?", "Just after six"), ("h5", 0, "Which knot?", "A bowline")],
        assistant_usage_events=[
            ("h4", "user", "gpt-5", 100, 5, 60, 10),
            ("h4", "compaction", "gpt-5", 7, 1, 0, 0),
            ("h5", "user", "gpt-5", 3, 2, 0, 0),
        ],
    )
    for change in (lambda: None, lambda: shutil.rmtree(log.parent)):
        change()
        found = sorted((each.session, each.source) for each in home.client.sessions(fresh=True))
        assert found == [("h4", "copilot-sessions"), ("h5", "copilot-db")]
        assert home.search("six") == ["Just after six"]
        assert home.tokens() == (40, 8, 60, 10)
        assert home.skipped() == {}


def test_an_unfinished_run_takes_its_input_from_the_database(home):
    def store_request(second, *spent):
        schema = """CREATE TABLE IF NOT EXISTS assistant_usage_events(
            session_id, model, created_at, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens)"""
        home.database(".copilot/session-store.db", schema, assistant_usage_events=[("u1", "gpt-5", at(second), *spent)])

    killed = ("assistant.message", {"content": "Neap", "outputTokens": 5})
    resumed = ("assistant.message", {"content": "Spring", "outputTokens": 8})
    rows = events("u1", killed, ("session.resume", {}), resumed, shutdown(200, 8, 150))
    log = f"{FOLDER}/u1/events.jsonl"
    home.jsonl(log, rows[:2])
    assert home.tokens() == (0, 5, 0, 0)
    store_request(1, 100, 5, 60, 0)
    assert home.tokens() == (40, 5, 60, 0)
    home.append(log, rows[2:4])
    store_request(3, 200, 8, 150, 0)
    assert home.tokens() == (90, 13, 210, 0)
    home.append(log, rows[4:])
    assert home.tokens() == (90, 13, 210, 0)
    assert home.tokens(paths=home.path / log) == (90, 13, 210, 0)


def test_the_first_format_is_read_and_an_unknown_one_reported(home, monkeypatch):
    monkeypatch.setenv("COPILOT_HOME", str(home.path / "moved"))
    said = [
        {"role": "user", "content": "Moor it\n<reminder>No lists</reminder>"},
        {"role": "assistant", "content": "Aye"},
    ]
    home.write("moved/history-session-state/session_h6_1.json", {"sessionId": "h6", "chatMessages": said})
    assert home.said(parts="message") == [("user", "message", "Moor it"), ("assistant", "message", "Aye")]
    rows = events("h7", *TURN)
    rows[0]["data"]["version"] = 2
    home.jsonl("moved/session-state/h7.jsonl", rows)
    assert home.skipped() == {"h7.jsonl": "has the unknown format version 2, so parts of it may be missing"}


def test_an_abort_ends_the_turn_unless_it_is_a_sub_agents(home):
    log = f"{FOLDER}/k9/events.jsonl"
    (*before, abort) = events("k9", *TURN[:5], ("abort", {}))
    home.jsonl(log, before)
    assert home.events_of(log, [abort | {"id": "inner", "agentId": "scout"}], turn_ends=True) == []
    assert home.mid_turn("k9") is True
    assert home.events_of(log, [abort], turn_ends=True) == [("added", "")]
    assert home.mid_turn("k9") is False


@pytest.mark.slow
def test_a_store_that_only_repeats_the_logs_is_no_fault(own):
    own.jsonl(f"{FOLDER}/k8/events.jsonl", events("k8", *TURN))
    own.database(".copilot/session-store.db", STORE, sessions=[("k8", "", "", "")], turns=[("k8", 0, "When?", "Six")])
    assert [check for check in own.client.diagnose() if check.status in ("fault", "warning")] == []
