import re
import subprocess
import sys

import pytest

from tests.support.harness import PROJECT
from tests.support.logs import CLAUDE, claude, claude_reply, tool_use


@pytest.mark.slow
def test_the_example_follows_three_workers_and_reports_how_each_stopped(home):
    here = {"cwd": str(home.path)}
    home.jsonl(f"{CLAUDE}/old.jsonl", [claude("user", "o", "an earlier task", session="old", **here)])
    question = tool_use("c", "AskUserQuestion", questions=[{"question": "Which cart?"}])
    replies = {
        "w1": claude_reply("a1", "The cookie.", 2, stop="end_turn"),
        "w2": claude_reply("a2", [question], 2),
        "w3": claude_reply("a3", "Rate limited", 2, stop="stop_sequence", isApiErrorMessage=True),
    }
    for name, reply in replies.items():
        home.jsonl(f"staged/{name}.jsonl", [claude("user", f"u{name}", "go", session=name, **here), reply])
    workers = [f"cp staged/{name}.jsonl {CLAUDE}" for name in replies]
    shown = subprocess.check_output([sys.executable, PROJECT / "examples/orchestrator.py", *workers], text=True)
    assert "w1 is working\nw1 is done\n" in shown
    assert re.search(r"w1: done\n  The cookie.\n  log:w1#seq=2@\w{8} \(ok\)\n", shown)
    assert "w2: asking\n  Which cart?\n" in shown
    assert "w3: error\n  Rate limited\n" in shown
