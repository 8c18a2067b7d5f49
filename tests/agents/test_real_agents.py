"""What reaches a model from the real Claude Code and Codex, after `backtrail install`."""

import json
import os

import pytest

from backtrail_service.wiring.texts import SKILL_NAME
from tests.agents.programs import run_claude, run_codex, trust_codex_hooks
from tests.support.harness import PROGRAM, spawn
from tests.support.logs import CLAUDE, claude, claude_reply, text

MEMORY = "Releases are cut from the heliotrope branch"
PROMPT = "Why does the invoice export drop rows with umlauts?"
RECALLED = "log:invoices#"
"""The start of a pointer, which only the prompt hook gives."""
ONLY_IN_THE_LOG = "quokka-7731"
STORIES = {
    "invoices": ("The invoice export drops rows with umlauts", "The export used Latin-1. It now writes UTF-8."),
    "login": ("Safari loops on the login page", "The cookie lacked SameSite."),
    "pager": ("Silence the pager at night", f"Added the quiet window {ONLY_IN_THE_LOG}."),
}


@pytest.fixture
def project(own, monkeypatch):
    """A folder with three past sessions and a pinned memory, in a home where both agents are wired."""
    folder = own.path / "shop"
    folder.mkdir()
    monkeypatch.chdir(folder)
    os.environ["BACKTRAIL_HOOK_SECONDS"] = "9"  # on a busy machine a hook would give up, as it should
    for name, (question, answer) in STORIES.items():
        facts = {"session": name, "cwd": str(folder)}
        rows = [
            claude("user", f"{name}1", question, 1, **facts),
            claude_reply(f"{name}2", [text(answer)], 2, stop="end_turn", **facts),
        ]
        own.jsonl(f"{CLAUDE}/{name}.jsonl", rows)
    own.client.memory.write(MEMORY, pinned=True)
    assert list(own.client.search("invoice", ranked=True, fresh=True))
    assert spawn("install", "claude", "codex", "--recall").returncode == 0
    return folder


def test_claude_code_gets_the_memory_the_session_and_a_search(own, project):
    search = {"name": "mcp__backtrail__search", "input": {"query": "quiet window"}}
    write = {"name": "mcp__backtrail__memory_write", "input": {"text": "Nobody approved this"}}

    first, searched, _ = map(json.dumps, run_claude(project, PROMPT, [search, write]))

    assert MEMORY in first
    assert RECALLED in first
    assert SKILL_NAME in first
    assert ONLY_IN_THE_LOG not in first
    assert ONLY_IN_THE_LOG in searched
    assert [memory.text for memory in own.client.memory.list()] == [MEMORY]
    assert spawn("uninstall").returncode == 0
    assert "mcp__backtrail" not in json.dumps(run_claude(project, PROMPT))


def test_codex_gets_them_once_its_hooks_are_trusted(own, project):
    find_tools = {"type": "tool_search_call", "execution": "client", "arguments": {"query": "backtrail search"}}
    search = {"type": "function_call", "namespace": "mcp__backtrail", "name": "search"}
    search["arguments"] = json.dumps({"query": "quiet window"})
    assert MEMORY not in json.dumps(run_codex(project, "hello"))
    trust_codex_hooks(own, project)

    first, _, searched = map(json.dumps, run_codex(project, PROMPT, [find_tools, search]))

    assert MEMORY in first
    assert RECALLED in first
    assert SKILL_NAME in first
    assert ONLY_IN_THE_LOG not in first
    assert ONLY_IN_THE_LOG in searched
    assert {check.status for check in own.client.diagnose() if check.name == "wiring"} == {"ok"}


def test_the_command_line_says_that_codex_sandboxes_it(project):
    command = {"cmd": f"{PROGRAM} daemon status; {PROGRAM} search invoice", "login": False, "yield_time_ms": 30_000}
    call = {"type": "function_call", "name": "exec_command", "arguments": json.dumps(command)}

    output = json.dumps(run_codex(project, "hello", [call])[-1]["input"][-1])

    assert output.count("runs in Codex's sandbox") == 2
