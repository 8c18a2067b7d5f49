"""Records are streamed by the page, and opened one by one. Both ways must give the same."""

from tests.support.logs import (
    claude,
    claude_reply,
    codex,
    codex_header,
    codex_says,
    plain,
    text,
    tool_result,
    tool_use,
)

KEY = "ghp_" + "q7Zr2Kx9" * 4


def test_a_streamed_record_equals_the_one_that_its_pointer_opens(home, engine):
    calls = [
        tool_use("c1", "Read", file_path="/work/a.py"),
        tool_use("c2", "Read", file_path=f"/work/{KEY}.py"),
        tool_use("c3", "Write", file_path="/work/b.py", content="灰度"),
        tool_use("c4", KEY),
    ]
    rows = [claude("user", "u1", f"use {KEY}", 1), claude_reply("a1", [text("looking"), *calls], 2)]
    rows += [claude("user", f"r{n}", [tool_result(f"c{n}", f"output {n}")], 2 + n) for n in range(1, 5)]
    home.jsonl(".claude/projects/-work/s1.jsonl", [*rows, claude_reply("a2", "done", 9, stop="end_turn")])
    rows = [codex_header("s2"), codex_says("user", "build it", 1)]
    for code in (0, 2):
        call = f"call{code}"
        output = f"Script login {KEY}\nWall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\nbuilt"
        arguments = '{"cmd": "make"}'
        rows.append(
            codex("response_item", 2, type="function_call", name="exec_command", arguments=arguments, call_id=call)
        )
        rows.append(codex("response_item", 3, type="function_call_output", output=output, call_id=call))
    home.jsonl(".codex/sessions/2026/03/01/rollout-s2.jsonl", rows)

    streamed = engine.records()
    assert len(streamed) == 16
    assert KEY not in str(streamed)
    assert [record.text[record.output_start :] for record in streamed if record.output_start] == ["built", "built"]
    for record in streamed:
        assert record in list(engine.client.open(record.pointer))


def test_a_mask_that_cuts_a_character_leaves_valid_text(home):
    home.configure(mask_patterns=[r"pin\C"])
    home.jsonl("logs/a.jsonl", [plain("my pin灰 is set")])
    (record,) = home.records(paths="logs")
    assert record.text == "my ***\ufffd\ufffd is set"
