import pytest

from tests.support.facts import call_outcomes, standing
from tests.support.logs import START_MS, at
from tests.support.one_agent import (
    TOKEN,
    assert_same_as_read_once,
    assert_token_is_not_stored,
)

DATABASE = ".local/share/kiro-cli/data.sqlite3"
SCHEMA = """
CREATE TABLE IF NOT EXISTS auth_kv(key PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS history(id, command, session_id, text);
CREATE TABLE IF NOT EXISTS conversations(key PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS conversations_v2(
    key, conversation_id, value, created_at, updated_at, PRIMARY KEY(key, conversation_id));
"""
SAID = [
    ("user", "message", "Oil the gate"),
    ("assistant", "tool_call", "command: oil"),
    ("tool", "tool_result", "exit_status: exit status: 4\nstderr: dry"),
    ("assistant", "message", "It creaks"),
]
OUTPUT = {"exit_status": "exit status: 4", "stderr": "dry"}
RESULT = {"tool_use_id": "a", "content": [{"Json": OUTPUT}], "status": "Success"}
HISTORY = [
    {
        "user": {"timestamp": at(1), "content": {"Prompt": {"prompt": "Oil the gate"}}},
        "assistant": {"ToolUse": {"tool_uses": [{"id": "a", "name": "execute_bash", "args": {"command": "oil"}}]}},
    },
    {
        "user": {"content": {"ToolUseResults": {"tool_use_results": [RESULT]}}},
        "assistant": {"Response": {"content": "It creaks"}},
        "request_metadata": {
            "stream_end_timestamp_ms": START_MS + 5000,
            "model_id": "m",
            "uncached_input_tokens": 3,
            "output_tokens": 8,
            "cache_read_input_tokens": 50,
        },
    },
]


def row(kind, block_kind, block, **more):
    return {"version": "v1", "kind": kind, "data": {"content": [{"kind": block_kind, "data": block}], **more}}


def conversation(history, folder="/w", second=0):
    return folder, "k2", {"conversation_id": "k2", "history": history}, START_MS, START_MS + second


def lay_session_file(home):
    state = {
        "rts_model_state": {"model_info": {"model_id": "m"}},
        "conversation_metadata": {"user_turn_metadatas": [{"input_token_count": 3, "output_token_count": 8}]},
    }
    home.write(".kiro/sessions/cli/k1.json", {"cwd": "/w", "title": "Gate", "session_state": state})
    result = {"toolUseId": "a", "status": "success", "content": [{"kind": "json", "data": OUTPUT}]}
    rows = [
        row("Prompt", "text", "Oil the gate", meta={"timestamp": START_MS // 1000}),
        row("AssistantMessage", "toolUse", {"toolUseId": "a", "name": "shell", "input": {"command": "oil"}}),
        row("ToolResults", "toolResult", result),
        row("AssistantMessage", "text", "It creaks"),
    ]
    home.jsonl(".kiro/sessions/cli/k1.jsonl", rows)


@pytest.mark.slow
def test_a_session_file_gives_its_records_facts_and_tokens(home):
    lay_session_file(home)
    assert home.said() == SAID
    assert call_outcomes(home) == [("failed", 4)]
    assert home.records()[-1].meta["time_guessed"] == "true"
    session = home.sessions()["k1"]
    assert session.title == "Gate"
    assert session.cwd == "/w"
    assert session.model == "m"
    assert session.resume == "kiro-cli chat --resume-id k1"
    assert home.tokens() == (3, 8, 0, 0)
    assert standing(home, "k1") == ("done", "")


@pytest.mark.slow
def test_the_database_gives_the_newest_copy_of_a_conversation_and_no_other_table(home):
    secrets = {"auth_kv": [("token", TOKEN)], "history": [(1, TOKEN, "s", TOKEN)]}
    older = ("/old", {"conversation_id": "k2", "history": HISTORY[:1]})
    home.database(
        DATABASE, SCHEMA, conversations=[older], conversations_v2=[conversation(HISTORY[:1], "/x")], **secrets
    )
    assert home.said() == SAID[:2]
    path = home.database(DATABASE, conversations_v2=[conversation(HISTORY, second=5)])
    assert home.said() == SAID
    assert call_outcomes(home) == [("failed", 4)]
    session = home.sessions()["k2"]
    assert session.cwd == "/w"
    assert session.model == "m"
    assert home.tokens() == (3, 8, 50, 0)
    assert_same_as_read_once(home, path)
    assert_token_is_not_stored(home)


def test_a_conversation_that_both_stores_hold_is_found_once(home):
    home.database(DATABASE, SCHEMA, conversations_v2=[conversation(HISTORY)])
    home.jsonl(".kiro/sessions/cli/k2.jsonl", [row("Prompt", "text", "Oil the gate")] * 2)
    assert len(home.search("Oil the gate")) == 2  # the file's second is a new prompt


def test_amazon_q_s_pairs_are_read(home):
    pairs = [[exchange["user"], exchange["assistant"]] for exchange in HISTORY]
    stored = ("/w", {"conversation_id": "q1", "history": pairs})
    home.database(".local/share/amazon-q/data.sqlite3", SCHEMA, conversations=[stored])
    assert home.said(sessions="q1") == SAID


@pytest.mark.parametrize("other_table", ["auth_kv(key, value)", "sign_in(key, value)"])
def test_a_database_of_another_shape_is_reported_and_no_generic_reader_gets_it(home, other_table):
    home.database(DATABASE, f"CREATE TABLE {other_table}; CREATE TABLE notes(id, text)", notes=[(1, TOKEN)])
    assert "data.sqlite3" in home.skipped()
    assert_token_is_not_stored(home)
