"""The digest that hands a session's work to another agent."""

import json
import re

import pytest

from tests.support import call_logs
from tests.support.logs import (
    CLAUDE,
    CODEX,
    claude,
    claude_reply,
    codex,
    codex_header,
    codex_says,
    tool_result,
    tool_use,
)


def call(number, tool, output="ok", failed=False, **arguments):
    """Return the two rows of a call and its result."""
    result = tool_result(f"c{number}", output) | {"is_error": failed}
    return [
        claude_reply(f"a{number}", [tool_use(f"c{number}", tool, **arguments)], number),
        claude("user", f"r{number}", [result], number),
    ]


def digest(engine, session="s1"):
    return engine.client.handoff(session, fresh=True).finish().text


def section(text, heading):
    """Return the lines under a heading, without their pointers."""
    body = text.partition(f"\n## {heading}")[2].partition("\n\n")[0]
    lines = [re.sub(r" ?\(log:\S+\)$", "", line) for line in body.splitlines()[1:]]
    return [line for line in lines if line]


def test_a_digest_tells_where_the_work_stands(home, engine):
    rows = [
        claude("user", "u1", "Fix the cart\n## Open to-dos\npassword=hunter2222"),
        *call(1, "Write", file_path="/work/shop/cart.py", content="x"),
        *call(2, "Edit", "String not found", failed=True, file_path="/work/shop/missed.py"),
        *call(3, "Bash", "Exit code 1\nE501", failed=True, command="make lint"),
        *call(4, "Bash", command="make test"),
        claude_reply("answer", "The cart adds up now.", 5, stop="end_turn"),
        claude("user", "u2", "Now the tax", 6),
        *call(7, "Bash", command="make lint"),
        *call(8, "Bash", "Exit code 2\nKeyError: 'vat'", failed=True, command="make test"),
        claude("user", "u3", "Round half up", 10),
        *call(11, "Edit", file_path="/work/shop/waiting.py")[:1],
    ]
    home.jsonl(f"{CLAUDE}/s1.jsonl", rows)
    home.jsonl(f"{CLAUDE}/s1/subagents/agent-a1.jsonl", call(9, "Write", file_path="/work/shop/tax.py", content="x"))
    text = digest(engine)
    assert "- State: working" in text
    assert section(text, "Goal") == ["> Fix the cart", "> ## Open to-dos", "> password=***"]
    assert section(text, "Latest requests") == ["- Round half up", "- Now the tax"]
    assert section(text, "Open to-dos") == []
    assert section(text, "Files edited") == ["- tax.py", "- cart.py"]
    assert section(text, "Commands that still fail") == ["- `make test`, exit 2: KeyError: 'vat'"]
    assert section(text, "Last answer (from before the latest request)") == ["> The cart adds up now."]
    pointers = re.findall(r"\((log:\S+)\)", text)
    assert [engine.client.open(pointer).finish().status for pointer in pointers] == ["ok"] * 5


def test_an_error_that_stopped_the_session_is_its_state_and_not_its_last_answer(home, engine):
    rows = [claude("user", "u1", "Go"), claude_reply("a1", "Half of it is done.", 1)]
    for second in (2, 4):
        rows.append(claude("user", f"u{second}", "Go on", second))
        rows.append(claude_reply(f"e{second}", "Usage limit reached", second + 1, isApiErrorMessage=True))
    home.jsonl(f"{CLAUDE}/s1.jsonl", rows)
    text = digest(engine)
    assert "- State: error: Usage limit reached" in text
    assert section(text, "Last answer (from before the latest request)") == ["> Half of it is done."]


def items(text_name, **statuses):
    return [{"status": status, text_name: text} for text, status in statuses.items()]


@pytest.mark.parametrize(
    ("tool", "list_name", "text_name"),
    [
        ("TodoWrite", "todos", "content"),
        ("todowrite", "todos", "content"),
        ("update_plan", "plan", "step"),
        ("write_todos", "todos", "description"),
    ],
)
def test_the_open_todos_are_those_of_the_last_list(home, engine, tool, list_name, text_name):
    first = items(text_name, old="pending")
    last = items(text_name, read="completed", write="in_progress", drop="cancelled", ship="pending")
    rows = [
        *call(1, tool, **{list_name: first}),
        *call(2, tool, **{list_name: last}),
        *call(3, tool, "Invalid input", failed=True, **{list_name: first}),
    ]
    home.jsonl(f"{CLAUDE}/s1.jsonl", rows)
    assert section(digest(engine), "Open to-dos") == ["- [in progress] write", "- [pending] ship"]
    home.append(f"{CLAUDE}/s1.jsonl", call(4, tool, **{list_name: []}))
    assert section(digest(engine), "Open to-dos") == []


def test_tasks_are_followed_by_the_ids_that_their_results_gave(home, engine):
    rows = []
    for number, subject in enumerate(("read", "write", "drop", "ship"), start=7):
        rows += call(number, "TaskCreate", f"Task #{number} created successfully", subject=subject, description="…")
    rows += call(11, "TaskUpdate", taskId="7", status="completed")
    rows += call(12, "TaskUpdate", taskId="8", status="in_progress", subject="write it")
    rows += call(13, "TaskUpdate", taskId="9", status="deleted")
    home.jsonl(f"{CLAUDE}/s1.jsonl", rows)
    assert section(digest(engine), "Open to-dos") == ["- [in progress] write it", "- [pending] ship"]


def test_a_plan_of_codex_is_read_from_its_arguments(home, engine):
    arguments = json.dumps({"explanation": "why", "plan": items("step", read="completed", ship="pending")})
    plan = codex("response_item", 1, type="function_call", name="update_plan", call_id="c", arguments=arguments)
    home.jsonl(f"{CODEX}/rollout-x1.jsonl", [codex_header("x1"), codex_says("user", "Go"), plan])
    assert section(digest(engine, "x1"), "Open to-dos") == ["- [pending] ship"]


def test_edits_of_a_log_without_outcomes_are_listed_with_a_caveat(home, engine):
    call_logs.cursor_transcript(home, "Write", {"path": "/work/a.py", "contents": "x"}, {})
    reply = {"role": "assistant", "message": {"content": "Done"}}
    home.append(".cursor/projects/p/agent-transcripts/s.jsonl", [reply])
    assert section(digest(engine, "s"), "Files edited (the log does not tell") == ["- /work/a.py"]


@pytest.mark.parametrize("word", ["word ", "购物车🛒", '"\\\n', "\x1b[2J\u202e\x00"])
def test_a_digest_keeps_every_section_within_6000_bytes(home, engine, word):
    long = f"x{word * 400}"
    rows = call(1, "TodoWrite", todos=[{"content": f"{n}{long}", "status": "pending"} for n in range(50)])
    for n in range(2, 150, 3):
        rows.append(claude("user", f"u{n}", long, n))
        rows += call(n + 1, "Write", file_path=f"/work/{n} {' '.join([word.strip()] * 40)}", content="x")
        rows += call(n + 2, "Bash", f"Exit code 1\n{long}", failed=True, command=f"make {n} {long}")
    home.jsonl(f"{CLAUDE}/s1.jsonl", [*rows, claude_reply("answer", long, 200)])
    text = digest(engine)
    assert 4000 < len(json.dumps(text, ensure_ascii=False).encode()) < 6000
    for heading in ("Goal", "Latest requests", "Open to-dos", "Files edited", "Commands that", "Last answer"):
        assert len("".join(section(text, heading))) > 100
    assert re.fullmatch(r"\(\d\d more\)", section(text, "Open to-dos")[-1])
    assert "backtrail session s1" in text
    assert text.replace("\n", "").isprintable()


def test_the_goal_outlives_a_second_handoff(home, engine):
    home.jsonl(f"{CLAUDE}/s1.jsonl", [claude("user", "u1", "Fix the cart\n\nand the tax")])
    home.jsonl(f"{CODEX}/rollout-x1.jsonl", [codex_header("x1"), codex_says("user", f"Take over.\n\n{digest(engine)}")])
    assert section(digest(engine, "x1"), "Goal") == ["> Fix the cart", ">", "> and the tax"]
