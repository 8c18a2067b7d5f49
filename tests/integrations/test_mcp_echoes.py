"""Calls to the server that the manual names `backtrail`, as each agent logs them."""

from tests.support.logs import (
    CLAUDE,
    CODEX,
    OPENCODE,
    OPENCODE_SCHEMA,
    START_MS,
    at,
    claude,
    claude_reply,
    codex,
    codex_header,
    tool_result,
    tool_use,
)

QUESTION = {"query": "needle"}
ANSWER = "a needle was found"


def claude_call(home, name):
    rows = [claude_reply("a", [tool_use("c", name, **QUESTION)]), claude("user", "u", [tool_result("c", ANSWER)])]
    home.jsonl(f"{CLAUDE}/s.jsonl", rows)


def codex_call(home, session, **named):
    call = codex("response_item", type="function_call", call_id="c", arguments=QUESTION, **named)
    output = codex("response_item", type="function_call_output", call_id="c", output=ANSWER)
    home.jsonl(f"{CODEX}/rollout-{session}.jsonl", [codex_header(session), call, output])


def gemini_call(home, session, **named):
    call = {"id": "c", "args": QUESTION, "resultDisplay": ANSWER, **named}
    message = {"id": session, "type": "gemini", "timestamp": at(0), "content": "", "toolCalls": [call]}
    chat = {"sessionId": session, "projectHash": "p", "startTime": at(0), "messages": [message]}
    home.write(f".gemini/tmp/p/chats/session-{session}.json", chat)


def opencode_call(home, name):
    state = {"status": "completed", "input": QUESTION, "output": ANSWER}
    home.database(
        OPENCODE,
        OPENCODE_SCHEMA,
        session=[("ses_1", None, "/work/shop", "t", START_MS)],
        message=[("m", "ses_1", START_MS, START_MS, {"role": "assistant"})],
        part=[("p", "m", "ses_1", START_MS, {"type": "tool", "tool": name, "callID": "c", "state": state})],
    )


def test_calls_and_their_results_are_echoes(home):
    claude_call(home, "mcp__backtrail__search")
    codex_call(home, "flat", name="mcp__backtrail__search")
    codex_call(home, "apart", name="search", namespace="mcp__backtrail")
    gemini_call(home, "flat", name="mcp_backtrail_search")
    gemini_call(home, "apart", name="search", displayName="search (backtrail MCP Server)")
    opencode_call(home, "backtrail_search")
    assert [record.echo for record in home.records(parts=["tool_call", "tool_result"])] == [True] * 12
    assert home.search("needle") == []


def test_another_servers_search_is_no_echo(home):
    codex_call(home, "other", name="search", namespace="mcp__wiki")
    gemini_call(home, "other", name="search", displayName="search (wiki MCP Server)")
    assert [record.echo for record in home.records(parts=["tool_call", "tool_result"])] == [False] * 4
