import shutil

import pytest

from tests.support.logs import CLAUDE, claude, claude_reply, text, tool_result, tool_use

CONVERSATION = [
    claude("user", "u1", "Why is the total off?"),
    claude_reply("a1", [{"type": "thinking", "thinking": "Rounding?"}], 1, reply="m1", output=1),
    claude_reply("a2", "I will look.", 2, reply="m1", output=30),
    claude_reply("a3", [tool_use("t1", command='grep "total" cart.py')], 3, reply="m1", output=7),
    claude("user", "u2", [tool_result("t1", [text("line 12")])], 4, toolUseResult={"stdout": "line 12"}),
    {"type": "last-prompt", "lastPrompt": "Why is the total off?"},
]


def test_each_block_is_one_record_and_a_reply_is_counted_once(home):
    home.jsonl(f"{CLAUDE}/s1.jsonl", CONVERSATION)
    assert home.said() == [
        ("user", "message", "Why is the total off?"),
        ("assistant", "reasoning", "Rounding?"),
        ("assistant", "message", "I will look."),
        ("assistant", "tool_call", 'command: grep "total" cart.py'),
        ("tool", "tool_result", "line 12"),
    ]
    assert home.tokens() == (10, 30, 100, 20)
    assert home.tools() == {"Bash": 1}
    session = home.sessions()["s1"]
    assert session.title == "Why is the total off?"
    assert session.cwd == "/work/shop"
    assert session.branch == "main"
    assert session.model == "claude-sonnet-4-5"
    assert session.resume == "claude --resume s1"


def test_injected_context_is_kept_apart_from_what_the_user_said(home):
    rows = [
        claude("user", "u0", "Caveat: pelican", isMeta=True),
        claude("user", "u1", "<command-name>/review</command-name>\n <command-args>the cart</command-args>"),
        claude("user", "u2", "<ide_selection>pelican.py</ide_selection>Explain <b>this</b>"),
        claude("user", "u3", "Earlier: a heron", isCompactSummary=True),
        {"type": "attachment", "uuid": "q", "attachment": {"type": "queued_command", "prompt": "and hurry"}},
    ]
    home.jsonl(f"{CLAUDE}/s1.jsonl", rows)
    assert [words for *_, words in home.said(parts="message")] == [
        "/review the cart",
        "Explain <b>this</b>",
        "and hurry",
    ]
    assert home.search("pelican") == []
    assert len(home.search("pelican", parts="injected")) == 2
    assert [match.record.part for match in home.matches("heron")] == ["summary"]
    assert home.sessions()["s1"].title == "/review the cart"


@pytest.mark.slow
@pytest.mark.parametrize("names_parent", [True, False])
@pytest.mark.parametrize("fork_first", [True, False])
def test_a_fork_inherits_whichever_is_read_first(own, names_parent, fork_first):
    """In a shared daemon, these sessions would be kin to those of other tests that have their ids."""
    origin = {"requestSessionId": "s1"} if names_parent else {}
    copied = [row | {"sessionId": "s0"} | (origin if row["type"] == "assistant" else {}) for row in CONVERSATION]
    logs = {"s1": CONVERSATION, "s0": [*copied, claude("user", "f1", "Try cents", 9, session="s0")]}
    for name in sorted(logs, reverse=not fork_first):
        own.jsonl(f"{CLAUDE}/{name}.jsonl", logs[name])
        assert [match.record.session for match in own.matches("total off")] in (["s1"], [name])
    assert [match.record.session for match in own.matches("total off")] == ["s1"]
    assert own.tokens() == (10, 30, 100, 20)
    assert own.tools() == {"Bash": 1}
    fork = own.sessions()["s0"]
    assert fork.parent == "s1"
    assert fork.relation == "fork"
    assert fork.messages == 1
    assert fork.inherited == 5
    assert [record.inherited for record in own.client.read_session("s0")] == [True] * 5 + [False]
    assert len(own.search("total off", paths=f"{CLAUDE}/s0.jsonl")) == 1


def test_forks_of_forks_with_new_row_ids_inherit(home):
    def fork(rows, name):
        return [
            row
            | {"uuid": f"{name}-{row['uuid']}", "sessionId": name}
            | {"forkedFrom": {"sessionId": row["sessionId"], "messageUuid": row["uuid"]}}
            for row in rows
        ]

    rows = CONVERSATION[:-1]
    home.jsonl(f"{CLAUDE}/s1.jsonl", rows)
    for second, name in enumerate(("f1", "f2", "f3"), 10):
        rows = [*fork(rows, name), claude("user", name, f"Idea of {name}", second, session=name)]
        home.jsonl(f"{CLAUDE}/{name}.jsonl", rows)
    assert [match.record.session for match in home.matches("total off")] == ["s1"]
    assert sorted(match.record.session for match in home.matches("Idea of")) == ["f1", "f2", "f3"]
    assert home.tokens() == (10, 30, 100, 20)
    assert home.sessions()["f3"].parent == "f2"


def test_an_advisor_is_counted_once_and_to_its_own_model(home):
    own = {"type": "message", "input_tokens": 5, "output_tokens": 2}
    advisor = {"type": "advisor_message", "model": "claude-opus-4-6", "input_tokens": 900, "output_tokens": 70}
    rows = [claude_reply(uuid, "Asked.", reply="m1") for uuid in ("a1", "a2")]
    for row in rows:
        row["message"]["usage"]["iterations"] = [own, advisor, own]
    home.jsonl(f"{CLAUDE}/s1.jsonl", rows)
    by_model = {group.key: group.tokens_in for group in home.stats(by="model").groups}
    assert by_model == {"claude-sonnet-4-5": 10, "claude-opus-4-6": 900}


def test_a_workflows_journal_is_no_session(home):
    home.jsonl(f"{CLAUDE}/s1.jsonl", CONVERSATION)
    home.jsonl(f"{CLAUDE}/s1/subagents/workflows/w1/journal.jsonl", [{"type": "result", "result": "Dry"}])
    assert list(home.sessions()) == ["s1"]
    assert home.skipped() == {}


def test_a_subagent_is_a_session_and_compaction_is_paid_by_its_parent(home):
    home.jsonl(f"{CLAUDE}/s1.jsonl", CONVERSATION)
    home.jsonl(f"{CLAUDE}/s1/subagents/agent-a7.jsonl", [claude_reply("b1", "Counted.", agentId="a7")])
    home.write(f"{CLAUDE}/s1/subagents/agent-a7.meta.json", {"description": "Count stock"})
    child = home.sessions()["agent-a7"]
    assert child.native_id == "a7"
    assert child.parent == "s1"
    assert child.relation == "subagent"
    assert child.title == "Count stock"
    call = {"attachment": {"came": {"requestId": "r1", "usage": {"input_tokens": 1000, "output_tokens": 1}}}}
    home.jsonl(f"{CLAUDE}/s1/subagents/model-calls/calls.jsonl.record", [call])
    assert home.tokens(sessions="s1") == (1010, 31, 100, 20)
    assert home.tokens(sessions="a7") == (10, 5, 100, 20)


@pytest.mark.parametrize(
    ("command", "is_echo"),
    [
        ("backtrail search needle", True),
        ("cd /x && TZ=UTC uv run backtrail search 'needle' | head", True),
        ("bash -lc '~/.local/bin/backtrail search needle'", True),
        ("grep backtrail needle.txt", False),
        ("cd backtrail; cat needle", False),
        ("cat > notes <<EOF\nbacktrail search needle\nEOF", False),
        ("echo 'try; backtrail search needle'", False),
    ],
)
def test_an_agents_own_calls_are_not_found(home, command, is_echo):
    home.jsonl(f"{CLAUDE}/s1.jsonl", [claude_reply("a1", [tool_use("t1", command=command)])])
    assert len(home.search("needle")) == (0 if is_echo else 1)
    home.append(f"{CLAUDE}/s1.jsonl", [claude("user", "u1", [tool_result("t1", "a needle")], 1)])
    assert len(home.search("needle")) == (0 if is_echo else 2)
    assert len(home.search("needle", echoes=True)) == 2


@pytest.mark.parametrize("inside", ["", ".claude", ".claude/projects", CLAUDE, f"{CLAUDE}/s1.jsonl"])
def test_a_copy_of_the_logs_gets_this_reader(home, inside):
    home.jsonl(f"{CLAUDE}/s1.jsonl", CONVERSATION)
    home.write(".claude/.credentials.json", [{"role": "user", "text": "oauth"}])
    shutil.move(home.path / ".claude", home.path / "backup/.claude")
    copy = home.path / "backup" / inside
    assert [(name, each.agent) for name, each in home.sessions(paths=copy).items()] == [("s1", "claude")]
    assert home.tokens(paths=copy) == (10, 30, 100, 20)
