"""Agents whose rows have Claude Code's shape."""

import pytest

from tests.support.facts import call_outcomes, standing
from tests.support.logs import at, claude, claude_reply, text, tool_result, tool_use
from tests.support.rereading import SECRET, is_stored

TURN = [
    claude("user", "u1", "Count the jars"),
    claude_reply("a1", [tool_use("c1", command="ls jars")], 1, stop="tool_use"),
    claude("user", "u2", [tool_result("c1", "plum")], 2),
    claude_reply("a2", "One jar", 3, stop="end_turn"),
]
SAID = [
    ("user", "message", "Count the jars"),
    ("assistant", "tool_call", "command: ls jars"),
    ("tool", "tool_result", "plum"),
    ("assistant", "message", "One jar"),
]
COWORK = "Claude/local-agent-mode-sessions/account/space/local_1"
COWORK_FACTS = {"title": "Pantry", "userSelectedFolders": ["/work/pantry"], "remoteMcpServersConfig": SECRET}


def lay_cowork(home):
    folder = f".config/{COWORK}"
    home.write(f"{folder}.json", COWORK_FACTS)
    home.jsonl(f"{folder}/.claude/projects/-sessions-x/s1.jsonl", TURN)
    for other in ("audit.jsonl", "outputs/notes.jsonl", ".claude/.credentials.json"):
        home.jsonl(f"{folder}/{other}", [claude("user", "x", SECRET)])


def test_cowork_takes_its_title_and_project_from_the_metadata_and_nothing_else(home):
    lay_cowork(home)
    session = home.sessions()["s1"]
    assert home.said() == SAID
    assert session.agent == "cowork"
    assert session.title == "Pantry"
    assert session.cwd == "/work/pantry"
    assert session.resume == ""
    assert home.tokens() == (20, 10, 200, 40)
    assert not is_stored(home, SECRET)
    home.write(f".config/{COWORK}.json", COWORK_FACTS | {"title": "Larder"})
    assert home.sessions()["s1"].title == "Larder"


@pytest.mark.parametrize(
    "app", ["Library/Application Support", "AppData/Local/Packages/Claude_pzs8/LocalCache/Roaming"]
)
def test_coworks_subagents_are_found_on_other_systems(home, app):
    home.write(f"{app}/{COWORK}.json", {"title": "Pantry", "userSelectedFolders": ["/work/pantry"]})
    home.jsonl(f"{app}/{COWORK}/.claude/projects/-sessions-x/s1/subagents/agent-7.jsonl", TURN)
    session = home.sessions()["agent-7"]
    assert session.relation == "subagent"
    assert session.cwd == "/work/pantry"


def lay_openclaude(home):
    home.jsonl(".openclaude/projects/-work-shop/s1.jsonl", TURN)
    home.write(".openclaude/projects/-work-shop/s1.replay.json", [{"role": "user", "content": "Again"}])


def test_openclaude_is_resumed_by_its_own_program(home):
    lay_openclaude(home)
    assert home.said(agents="openclaude") == SAID
    assert home.sessions()["s1"].resume == "openclaude --resume s1"


def lay_qoder(home):
    home.write(".qoder/projects/-work-shop/s1-session.json", {"title": "Jars", "fork_from": "s0"})
    opening = {"type": "session_meta", "sessionId": "s1", "cwd": "/work/cellar"}
    home.jsonl(".qoder/projects/-work-shop/s1.jsonl", [opening, *TURN])


def test_qoder_has_metadata_beside_its_log_and_tells_no_exit_code(home):
    lay_qoder(home)
    session = home.sessions(agents="qoder")["s1"]
    assert home.said() == SAID
    assert session.title == "Jars"
    assert session.cwd == "/work/cellar"
    assert session.relation == "fork"
    assert session.resume == "qodercli -r s1"
    assert call_outcomes(home) == [("", None)]


def test_a_reply_in_qoders_editor_ends_the_turn_without_a_reason(home):
    home.jsonl(".qoder/projects/-work-shop/transcript/s1.jsonl", [TURN[0], claude("assistant", "a", [text("None")], 1)])
    assert standing(home, "s1") == ("done", "")
    assert home.sessions()["s1"].resume == ""


def test_qoders_shared_cache_has_logs_outside_any_project(home):
    home.jsonl(".config/Qoder/SharedClientCache/cli/projects/s1.jsonl", TURN)
    assert home.said(agents="qoder") == SAID
    assert home.skipped() == {}


def iflow_result(call, tool, output):
    answer = {"functionResponse": {"id": call, "name": tool, "response": {"output": output}}}
    return tool_result(call, {"callId": call, "responseParts": answer, "resultDisplay": "For the screen"})


def lay_iflow(home):
    first = tool_use("c1", "run_shell_command", command="ls jars")
    second = tool_use("c2", "read_file", absolute_path="/work/shop/list")
    failure = "Stdout: none\nExit Code: 2\nProcess Group PGID: 5"
    rows = [
        claude("user", "u1", "Count the jars"),
        claude_reply("a1", [text("Looking"), first], 1),
        claude_reply("a2", [first], 1),
        claude_reply("a3", [first, second], 1),
        claude("user", "u2", [iflow_result("c1", "run_shell_command", failure)], 2),
        claude("user", "u3", [iflow_result("c2", "read_file", "plum")], 2),
        claude_reply("a4", "One jar", 3),
    ]
    home.jsonl(".iflow/projects/-work-shop/session-1.jsonl", rows)


def test_iflow_counts_a_call_once_however_many_rows_repeat_it(home):
    lay_iflow(home)
    session = home.sessions(agents="iflow")["session-1"]
    assert home.tools() == {"run_shell_command": 1, "read_file": 1}
    assert call_outcomes(home) == [("failed", 2), ("succeeded", None)]
    assert home.said()[-2:] == SAID[-2:]
    assert [record.time for record in home.records() if record.ends_turn] == [at(3).replace("Z", "+00:00")]
    assert home.tokens() == (20, 10, 200, 40)
    assert session.cwd == "/work/shop"
    assert session.resume == "iflow --resume session-1"
