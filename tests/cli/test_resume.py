"""`resume` and `handoff --to`. PATH holds nothing but stand-ins for the agents."""

import os
import pty
import select
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.support import pi_logs
from tests.support.harness import PROGRAM, spawn
from tests.support.logs import CLAUDE, CODEX, claude, codex_header, codex_says, plain

STAND_IN = """#!/bin/sh
printf '%s\\0' "$(pwd -P)" "${0##*/}" "$@" > "$HOME/started"
exit 7
"""
ODD = "it's $(echo x); *"
DOWN = "\x1b[B"


@pytest.fixture
def agents(home):
    """Install the stand-ins. Returns a function that gives the folder and the words of the last one started."""
    for name in ("claude", "codex"):
        home.write(f"bin/{name}", STAND_IN).chmod(0o700)
    os.environ["PATH"] = str(home.path / "bin")
    return lambda: (home.path / "started").read_text().split("\0")[:-1]


def claude_session(home, name="s1", prompts=("Fix the cart",), folder="shop", second=0):
    (home.path / folder).mkdir(exist_ok=True)
    cwd = str(home.path / folder)
    rows = [claude("user", f"{name}{n}", prompt, second + n, name, cwd=cwd) for n, prompt in enumerate(prompts)]
    return home.jsonl(f"{CLAUDE}/{name}.jsonl", rows)


@pytest.mark.slow
def test_the_agent_starts_in_its_folder_with_the_id_as_one_word_and_so_does_the_printed_command(home, agents):
    claude_session(home, ODD, folder=ODD)
    expected = [str(home.path / ODD), "claude", "--resume", ODD]
    assert spawn("resume", ODD).returncode == 7
    assert agents() == expected

    (home.path / "started").unlink()
    subprocess.run(["/bin/sh", "-c", home.run("resume", ODD, "--print").stdout])
    assert agents() == expected


def test_what_cannot_be_resumed_is_refused_with_the_next_step(home, agents):
    claude_session(home)
    home.jsonl(f"{CLAUDE}/s1/subagents/agent-a1.jsonl", [claude("user", "a1", "Look")])
    home.jsonl(f"{CODEX}/rollout-option.jsonl", [codex_header("--yolo"), codex_says("user", "Go")])
    home.jsonl(f"{CODEX}/rollout-escape.jsonl", [codex_header("a\x1b[2J"), codex_says("user", "Go")])
    home.jsonl(f"{CODEX}/rollout-long.jsonl", [codex_header("a " * 2000), codex_says("user", "Go")])
    home.jsonl(".agents/sessions/plain.jsonl", [plain("Go")])
    for name in ("p1", "p2"):
        home.jsonl(f".pi/agent/sessions/p/{name}.jsonl", [pi_logs.header(name), pi_logs.says(name, "user", "Go")])
    deleted = claude_session(home, "deleted")
    home.records()
    deleted.unlink()
    (home.path / ".pi/agent/sessions/p/p2.jsonl").unlink()
    advice = {
        (): "no terminal",
        ("nobody",): "`backtrail scan` lists them",
        ("agent-a1",): "`backtrail resume s1` resumes its parent",
        ("rollout-option",): "not safe on a command line",
        ("rollout-escape",): "not safe on a command line",
        ("rollout-long",): "not safe on a command line",
        ("plain",): "backtrail handoff plain --to AGENT",
        ("p1",): "pi is not installed",
        ("p2", "--rebuild"): "has lost its log",
        ("deleted",): "add --rebuild",
        ("s1", "--in", "nowhere"): "nowhere is not a folder",
    }
    for arguments, expected in advice.items():
        done = home.run("resume", *arguments)
        assert done.returncode == 4
        assert expected in done.stderr
    assert not deleted.exists()
    assert home.run("resume", "deleted", "--print", "--rebuild").stdout.endswith("claude --resume deleted\n")
    assert deleted.exists()


def test_a_removed_worktree_leads_to_the_main_checkout(home, agents):
    home.write("main/.git/HEAD", "ref: refs/heads/main\n")
    home.write("main/.git/config", '[remote "origin"]\nurl = https://example.org/acme/shop.git\n')
    home.write("main/.git/worktrees/side/HEAD", "ref: refs/heads/side\n")
    home.write("main/.git/worktrees/side/commondir", "../..\n")
    home.write("side/.git", f"gitdir: {home.path}/main/.git/worktrees/side\n")
    claude_session(home, folder="side")
    home.records()
    shutil.rmtree(home.path / "side")
    for command in (["resume", "s1"], ["handoff", "s1", "--to", "codex"]):
        done = home.run(*command)
        assert done.returncode == 4
        assert f"--in {home.path}/main\n" in done.stderr
    assert home.run("resume", "s1", "--print", "--in", "main").stdout == f"cd {home.path}/main && claude --resume s1\n"


@pytest.mark.slow
def test_handoff_starts_another_agent_on_the_digest_as_one_prompt_that_attaches_no_file(home, agents):
    claude_session(home, prompts=[f"--yolo {ODD} @/etc/hosts"])
    printed = home.run("handoff", "s1").stdout
    assert spawn("handoff", "s1", "--to", "codex").returncode == 7
    folder, program, prompt = agents()
    assert folder == str(home.path / "shop")
    assert program == "codex"
    assert prompt.startswith("Take over")
    assert prompt.endswith(printed.replace(" @/etc", r" \@/etc"))
    assert "gemini is not installed" in home.run("handoff", "s1", "--to", "gemini").stderr


class Terminal:
    def __init__(self, descriptor, process):
        self._descriptor = descriptor
        self.process = process

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    def wait_for(self, word):
        """Read until a word is drawn. Spaces may be drawn as moves of the cursor."""
        drawn = b""
        while word.encode() not in drawn:
            assert select.select([self._descriptor], [], [], 30)[0], drawn
            drawn += os.read(self._descriptor, 1 << 16)
        return drawn.decode(errors="replace")


@contextmanager
def in_terminal(*arguments):
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen([PROGRAM, *arguments], env=os.environ | {"TERM": "xterm"}, **streams) as process:
        os.close(theirs)
        try:
            yield Terminal(ours, process)
        finally:
            process.kill()
            os.close(ours)


@pytest.mark.slow
def test_the_picker_searches_as_one_types_and_offers_to_rebuild(home, agents):
    deleted = claude_session(home, "s1", ["Feed them", "The walrus is HUNGRY"])
    claude_session(home, "s2", ["Wash them", "The walrus is MUDDY"], second=10)
    claude_session(home, "s3", ["Count \x1b]0;title\x07 otters"], second=20)
    home.records()
    deleted.unlink()
    with in_terminal("resume") as terminal:
        assert "\x1b]0;" not in terminal.wait_for("Goal")
        terminal.type("is walru")
        terminal.wait_for("MUDDY")
        terminal.type(DOWN)
        terminal.wait_for("HUNGRY")
        terminal.type("\r")
        terminal.wait_for("[y/N]")
        terminal.type("y\n")
        assert terminal.process.wait(30) == 7
    assert agents()[1:] == ["claude", "--resume", "s1"]
    assert deleted.exists()


@pytest.mark.slow
def test_leaving_the_picker_starts_nothing(home, agents):
    claude_session(home)
    with in_terminal("resume") as terminal:
        terminal.wait_for("cart")
        terminal.type("\x1b")
        assert terminal.process.wait(30) == 1
    assert not (home.path / "started").exists()
