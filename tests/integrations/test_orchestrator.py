import re
import subprocess
import sys

from tests.support.harness import PROJECT
from tests.support.logs import CLAUDE, claude, claude_reply, tool_use


def test_the_example_follows_an_agent_and_cites_its_answer(home):
    here = {"cwd": str(home.path)}
    home.jsonl(f"{CLAUDE}/old.jsonl", [claude("user", "o", "an earlier task", session="old", **here)])
    edit = claude_reply("e", [tool_use("c", "Edit", file_path="login.py")], 1, **here)
    home.jsonl("staged/s1/subagents/agent-a.jsonl", [edit])
    home.jsonl(
        "staged/s1.jsonl", [claude("user", "u", "why?", **here), claude_reply("a", "The cookie.", 2, stop="end_turn")]
    )
    agent = ["sh", "-c", f"cp -r staged/s1 staged/s1.jsonl {CLAUDE}"]
    shown = subprocess.check_output([sys.executable, PROJECT / "examples/orchestrator.py", *agent], text=True)
    assert re.fullmatch(
        r"s1 edited: nothing\nagent-a edited: login.py\nThe cookie.\n  log:s1#seq=2@\w{8} \(ok\)\n", shown
    )
