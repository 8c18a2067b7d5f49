"""The MCP server's first answers come from a recording, and the SDK then takes the connection over."""

import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

from backtrail.mcp.opening import ANSWERS_FILE, answer_opening, first_request
from backtrail.mcp.recording import recorded_answers
from tests.support.harness import PROGRAM, jsonl
from tests.support.logs import CLAUDE, claude, claude_reply, tool_use

HANDSHAKE = first_request("2025-06-18", has_handshake=True) | {"id": 1}
DISCOVERY = first_request("2026-07-28", has_handshake=False) | {"id": 1}
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}
LISTING = {"jsonrpc": "2.0", "id": 2, "method": "tools/list"}
MODERN_LISTING = LISTING | {"params": DISCOVERY["params"]}


def opened(*messages):
    """Return the opening's replies, and the lines that it leaves to the SDK."""
    written = io.BytesIO()
    left = answer_opening(io.BytesIO(jsonl(messages).encode()), written)
    return [json.loads(line) for line in written.getvalue().splitlines()], left


async def test_the_recorded_answers_are_current():
    is_current = Path(ANSWERS_FILE).read_text() == await recorded_answers()
    assert is_current, (
        "A tool, the instructions or a version changed. Run `make mcp-answers` (python -m backtrail.mcp.recording)"
        " and commit client/backtrail/mcp/answers.json. Do the same for a merge conflict in that file."
    )


@pytest.mark.parametrize("messages", [[HANDSHAKE, INITIALIZED, LISTING], [DISCOVERY, MODERN_LISTING]])
def test_tools_are_listed_before_any_slow_import(home, messages):
    command = [sys.executable, "-X", "importtime", PROGRAM, "mcp"]
    done = subprocess.run(command, input=jsonl(messages), capture_output=True, text=True, check=True)
    greeting, listing = done.stdout.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Use it when" in json.loads(greeting)["result"]["instructions"]
    assert json.loads(listing)["result"]["tools"][0]["name"] == "search"
    assert len(listing.encode()) < 9000
    assert "backtrail.mcp.opening" in imported
    assert not imported & {"mcp", "pydantic", "grpc", "asyncio"}


@pytest.mark.parametrize(("wanted", "agreed"), [("2024-11-05", "2024-11-05"), ("1999-01-01", "2025-11-25")])
def test_the_handshake_agrees_on_the_version_asked_for_or_the_newest(wanted, agreed):
    (reply,), _ = opened(first_request(wanted, has_handshake=True))
    assert reply["result"]["protocolVersion"] == agreed


@pytest.mark.parametrize(
    "messages",
    [
        [LISTING],
        [[HANDSHAKE]],
        [HANDSHAKE | {"params": {}}],
        [HANDSHAKE | {"id": None}],
        [HANDSHAKE | {"jsonrpc": "1.0"}],
        [first_request("2099-01-01", has_handshake=False)],
        [HANDSHAKE, HANDSHAKE],
        [HANDSHAKE, MODERN_LISTING],
        [HANDSHAKE, LISTING | {"params": {"cursor": "x"}}],
        [DISCOVERY, HANDSHAKE],
        [DISCOVERY, LISTING],
    ],
)
def test_a_request_that_is_not_plainly_valid_is_left_to_the_sdk(messages):
    replies, left = opened(*messages)
    assert len(replies) == len(messages) - 1
    assert json.loads(left[-1]) == messages[-1]


@pytest.mark.slow
def test_requests_sent_at_once_are_each_answered_once_and_a_search_takes_a_file(home):
    edit = claude_reply("a1", [tool_use("c1", "Edit", file_path="/work/shop/cart.py")], 1)
    home.jsonl(f"{CLAUDE}/s1.jsonl", [claude("user", "u1", "a walrus in the cart"), edit])
    home.jsonl(f"{CLAUDE}/s2.jsonl", [claude("user", "u2", "a walrus elsewhere", session="s2")])
    search = {"name": "search", "arguments": {"query": "walrus", "file": "cart.py"}}
    call = {"jsonrpc": "2.0", "id": 3, "method": "tools/call", "params": search}
    with subprocess.Popen([PROGRAM, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        print(
            jsonl([HANDSHAKE, INITIALIZED, LISTING, call, LISTING | {"id": 4}]), end="", file=server.stdin, flush=True
        )
        replies = [json.loads(server.stdout.readline()) for _ in range(4)]
        rest, _ = server.communicate()
    results = {reply["id"]: reply["result"] for reply in replies}
    assert results.keys() == {1, 2, 3, 4}
    assert rest == ""
    assert server.returncode == 0
    assert results[4] == results[2]
    assert "in the cart" in results[3]["content"][0]["text"]
    assert "elsewhere" not in results[3]["content"][0]["text"]
