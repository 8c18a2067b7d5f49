import pytest

from tests.support.facts import call_outcomes, standing
from tests.support.logs import START_MS, at, text

FOLDER = ".grok/sessions/%2Fw%2Fbee-hive/g1"
SPENT = {"inputTokens": 53, "cachedReadTokens": 50, "outputTokens": 8, "costUsdTicks": 25 * 10**8}


def update(second, kind, **more):
    params = {"update": {"sessionUpdate": kind, **more}, "_meta": {"agentTimestampMs": START_MS + 1000 * second}}
    return {"timestamp": START_MS // 1000 + second, "method": "session/update", "params": params}


ROWS = [
    update(0, "user_message_chunk", content=text("Smoke the "), _meta={"modelId": "m"}),
    update(0, "user_message_chunk", content=text("hive")),
    update(1, "agent_thought_chunk", content=text("Hm")),
    update(2, "tool_call", toolCallId="a", title="run_terminal_command", rawInput={"command": "puff"}),
    update(2, "tool_call_update", toolCallId="a", title="Execute", content=[{"content": text("What it does")}]),
    update(
        3,
        "tool_call_update",
        toolCallId="a",
        status="completed",
        content=[{"type": "content", "content": text("no fuel")}],
        rawOutput={"exit_code": 1},
    ),
    update(4, "agent_message_chunk", content=text("They ")),
    update(4, "agent_message_chunk", content=text("sting")),
    update(5, "turn_completed", stop_reason="end_turn", prompt_id="p", usage=SPENT | {"modelUsage": {"m": SPENT}}),
]


def lay_updates(home):
    summary = {"info": {"cwd": "/w/apiary"}, "generated_title": "Hive", "head_branch": "wax", "created_at": at(0)}
    home.write(f"{FOLDER}/summary.json", summary)
    home.jsonl(f"{FOLDER}/chat_history.jsonl", [{"type": "user", "content": "Smoke the hive"}])
    home.jsonl(f"{FOLDER}/updates.jsonl", ROWS)


@pytest.mark.slow
def test_updates_give_their_records_facts_and_tokens(home):
    lay_updates(home)
    assert home.said() == [
        ("user", "message", "Smoke the hive"),
        ("assistant", "reasoning", "Hm"),
        ("assistant", "tool_call", "command: puff"),
        ("tool", "tool_result", "no fuel"),
        ("assistant", "message", "They sting"),
    ]
    assert call_outcomes(home) == [("failed", 1)]
    session = home.sessions()["g1"]
    assert session.title == "Hive"
    assert session.cwd == "/w/apiary"
    assert session.branch == "wax"
    assert session.model == "m"
    assert session.resume == "grok --resume g1"
    assert home.tokens() == (3, 8, 50, 0)
    assert standing(home, "g1") == ("done", "")


def test_the_programs_own_turn_is_injected_and_a_cancelled_turn_says_so(home):
    hosts = update(0, "user_message_chunk", content=text("Hooks loaded"), _meta={"hostTurn": True})
    home.jsonl(f"{FOLDER}/updates.jsonl", [hosts, *ROWS[:4], update(5, "turn_completed", stop_reason="cancelled")])
    assert home.said()[:2] == [("system", "injected", "Hooks loaded"), ("user", "message", "Smoke the hive")]
    assert standing(home, "g1") == ("interrupted", "")


def lay_chat_history(home):
    rows = [
        {"type": "user", "content": [text("Rules")], "synthetic_reason": "project_instructions"},
        {"type": "user", "content": [text("<user_query>Count the bees</user_query>")]},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]},
        {"type": "assistant", "tool_calls": [{"id": "a", "name": "read_file", "arguments": '{"target_file":"b"}'}]},
        {"type": "tool_result", "tool_call_id": "a", "content": "buzz"},
        {"type": "user", "content": [text("Drones too")], "synthetic_reason": "interjection"},
        {"role": "assistant", "content": "Many"},
    ]
    home.jsonl(f"{FOLDER}/chat_history.jsonl", rows)


def test_the_chat_history_is_read_where_there_are_no_updates(home):
    lay_chat_history(home)
    assert home.said() == [
        ("user", "injected", "Rules"),
        ("user", "message", "Count the bees"),
        ("assistant", "reasoning", "Hm"),
        ("assistant", "tool_call", "target_file: b"),
        ("tool", "tool_result", "buzz"),
        ("user", "message", "Drones too"),
        ("assistant", "message", "Many"),
    ]
    assert home.sessions()["g1"].cwd == "/w/bee-hive"
