from tests.logs import OPENCODE, OPENCODE_SCHEMA, START_MS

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
    assert (home.tokens(), home.stats().totals.cost) == ((10, 7, 100, 1), 0.5)


def test_a_fork_finds_the_parent_that_it_does_not_name(home):
    lay(home, "ses_b")
    lay(home, "ses_0", "Lamp (fork #1)", START_MS + 9000)
    fork = home.sessions()["ses_0"]
    assert (fork.relation, fork.parent, fork.messages, fork.inherited) == ("fork", "ses_b", 0, 2)
    assert home.tokens() == (10, 7, 100, 1)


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
    assert (home.search("timer"), home.search("fuse"), home.tools()) == ([], ["It is the fuse"], {})
    home.database(OPENCODE, "DELETE FROM session WHERE id = 'ses_c'")
    assert {name: each.archived for name, each in home.sessions().items()} == {"ses_c": True, "ses_d": False}
    assert home.search("fuse") == ["It is the fuse"]
