import time

import pytest

from backtrail_service.readers.shapes.shell import named_files
from tests.support.logs import (
    CLAUDE,
    CODEX,
    START,
    at,
    claude,
    claude_reply,
    codex,
    codex_header,
    codex_says,
    plain,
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
    return home


def test_turns_in_order_with_pointers_that_open(day):
    codex_session, claude_session = day.json("timeline")["sessions"]
    assert [file["path"] for file in codex_session["turns"][0]["files"]] == ["src/cart.py"]
    first, second = claude_session["turns"]
    assert first["asked"]["text"] == "why does login loop? token=***"
    assert first["answered"]["text"] == "The cookie had no path."
    assert first["ended"] is True
    assert second["ended"] is False
    assert second["answered"] is None
    assert [(tool["name"], tool["count"]) for tool in first["tools"]] == [("Read", 2), ("Edit", 1)]
    assert [(file["path"], file["edited"]) for file in first["files"]] == [
        ("/work/shop/src/login.py", True),
        ("README.md", False),
    ]
    (edit,) = day.client.open(first["files"][0]["pointer"])
    assert edit.meta["tool"] == "Edit"
    (entry,) = day.client.timeline(since=at(50))
    assert [turn.asked.text for turn in entry.turns] == ["now add a test"]
    assert "edited    /work/shop/src/login.py" in day.run("timeline", "--limit", "1").stdout


def test_sessions_by_file(day):
    assert set(day.sessions(file="src/login.py")) == {"s1"}
    assert set(day.sessions(file="/work/shop/README.md")) == {"s1"}
    assert day.search("look", file="/work/shop/src/cart.py") == ["look"]
    assert day.sessions(file="gin.py") == {}
    assert day.sessions(file="/src/login.py") == {}
    assert day.sessions(file="./README.md") == {}


@pytest.mark.parametrize(
    ("command", "files", "edits"),
    [
        (
            ["bash", "-lc", "cd x && nl -ba a.py | sed -n '1,5p'; head -n 20 'b c.md' 2>/dev/null"],
            ("a.py", "b c.md"),
            False,
        ),
        ("cat <<'EOF' > out.txt\ncat not-this\nEOF", ("out.txt",), True),
        ("sed -i 's/a/b/' a.py && cat b.py", ("a.py",), True),
        ("echo cat food; cat *.py $FILE", (), False),
    ],
)
def test_files_in_shell_commands(command, files, edits):
    assert named_files(command) == (files, edits)


def test_now_tells_who_is_mid_turn(day):
    ago = time.time() - START.timestamp() - 300
    day.configure(sources=[{"path": "logs"}])
    day.jsonl("logs/bare.jsonl", [plain("hello", ago), plain("hi", ago + 1, "assistant")])
    day.append(f"{CLAUDE}/s1.jsonl", [claude_reply("a4", "Writing it.", ago + 100)])
    busy, bare = day.json("now")["sessions"]
    assert busy["mid_turn"] is True
    assert busy["asked"]["text"] == "now add a test"
    assert busy["answered"]["text"] == "Writing it."
    assert busy["agent"] == "claude"
    assert busy["project"] == "/work/shop"
    assert busy["idle_seconds"] >= 199
    assert bare["mid_turn"] is None
    day.append(f"{CLAUDE}/s1.jsonl", [claude_reply("a5", "Done.", ago + 101, stop="end_turn")])
    assert "turn finished" in day.run("now").stdout
