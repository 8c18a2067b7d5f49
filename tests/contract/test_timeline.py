import pytest

from tests.support.logs import (
    CLAUDE,
    CODEX,
    at,
    claude,
    claude_reply,
    codex,
    codex_header,
    codex_says,
    tool_result,
    tool_use,
)


@pytest.fixture
def day(home):
    home.jsonl(
        f"{CLAUDE}/s1.jsonl",
        [
            claude("user", "u1", "why does\nlogin loop? token=abcdef123456", 10),
            claude_reply("a1", [tool_use("c1", "Read", file_path="/work/shop/src/login.py")], 11),
            claude("user", "r1", [tool_result("c1", "def login(): ...")], 12),
            claude_reply(
                "a2",
                [
                    tool_use("c2", "Edit", file_path="/work/shop/src/login.py"),
                    tool_use("c3", "Read", file_path="README.md"),
                ],
                13,
            ),
            claude_reply("a3", "The cookie had no path.", 14, stop="end_turn"),
            claude("user", "u2", "now add a test", 100),
        ],
    )
    call = codex(
        "response_item",
        2,
        type="function_call",
        name="shell",
        call_id="c",
        arguments='{"cmd": "sed -n 1,9p src/cart.py"}',
    )
    home.jsonl(f"{CODEX}/rollout-job.jsonl", [codex_header("job"), codex_says("user", "look", 1), call])


def test_turns_come_in_order_with_pointers_that_open(engine, day):
    codex_session, claude_session = engine.json("timeline")["sessions"]
    assert [file["path"] for file in codex_session["turns"][0]["files"]] == ["/work/shop/src/cart.py"]
    first, second = claude_session["turns"]
    assert first["asked"]["text"] == "why does login loop? token=***"
    assert first["answered"]["text"] == "The cookie had no path."
    assert first["ended"] is True
    assert second["ended"] is False
    assert second["answered"] is None
    assert [(tool["name"], tool["count"]) for tool in first["tools"]] == [("Read", 2), ("Edit", 1)]
    assert [(file["path"], file["edited"]) for file in first["files"]] == [
        ("/work/shop/src/login.py", True),
        ("/work/shop/README.md", False),
    ]
    (edit,) = engine.client.open(first["files"][0]["pointer"])
    assert edit.meta["tool"] == "Edit"
    (entry,) = engine.client.timeline(since=at(50))
    assert [turn.asked.text for turn in entry.turns] == ["now add a test"]
    assert "edited    /work/shop/src/login.py" in engine.run("timeline", "--limit", "1").stdout


def test_sessions_are_selected_by_a_file_that_they_touched(engine, day):
    assert set(engine.sessions(file="src/login.py")) == {"s1"}
    assert set(engine.sessions(file="/work/shop/README.md")) == {"s1"}
    assert engine.search("look", file="/work/shop/src/cart.py") == ["look"]
    assert engine.sessions(file="gin.py") == {}
    assert engine.sessions(file="/src/login.py") == {}
    assert engine.sessions(file="./README.md") == {}
