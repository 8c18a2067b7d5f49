import os
import pty
import re
import subprocess

import pytest

from backtrail.cli.commands import COMMANDS
from tests.support.harness import PROGRAM
from tests.support.logs import CLAUDE, claude, claude_reply, plain, tool_use

HOSTILE = "[bold]x[/] \x1b]0;owned\x07 \x9b2J \u202e needle"


def on_terminal(*arguments):
    master, slave = pty.openpty()
    with subprocess.Popen([PROGRAM, *arguments], stdout=slave, stderr=slave), open(master, "rb", buffering=0) as screen:
        os.close(slave)
        shown = b""
        try:
            while chunk := screen.read(65536):
                shown += chunk
        except OSError:  # Linux's way of saying that the other end has closed
            pass
    return shown.decode()


@pytest.mark.slow
def test_colour_is_used_only_on_a_terminal(home):
    home.jsonl("logs/a.jsonl", [plain("a Needle here")])
    arguments = ("search", "needle", "--dir", "logs")
    assert "a \x1b[1;31mNeedle\x1b[0m here" in on_terminal(*arguments)
    assert "  2026-03-01 09:00  user         a Needle here\n" in home.run(*arguments).stdout
    os.environ["NO_COLOR"] = "1"
    assert "\x1b" not in on_terminal(*arguments)


@pytest.mark.parametrize("command", ["search needle", "search needle --json", "scan", "session s --tools", "tools"])
def test_logs_cannot_drive_the_terminal(home, command):
    rows = [claude("user", "u", HOSTILE, cwd=HOSTILE), claude_reply("a", [tool_use("t", HOSTILE, x=HOSTILE)])]
    home.jsonl(f"{CLAUDE}/s.jsonl", rows)
    shown = home.run(*command.split()).stdout
    assert "[bold]x[/]" in shown
    assert not set(shown) & set("\x1b\x07\x9b\u202e")


def test_tables_align_wide_characters_and_scale_their_bars(home):
    home.jsonl(
        f"{CLAUDE}/s.jsonl",
        [claude_reply(str(n), [tool_use(str(n), name)]) for n, name in enumerate(["读", "读", "Bash"])],
    )
    assert home.run("tools").stdout == f"tool  calls\n读        2  {'█' * 30}\nBash      1  {'█' * 15}\n"
    assert home.run("stats", "--daily").stdout.splitlines()[-1].split()[::7] == ["2026-03-01", "█" * 20]


@pytest.mark.slow
def test_a_closed_pipe_is_quiet(home):
    home.jsonl("logs/a.jsonl", [plain("tick " * 50, n) for n in range(3000)])
    done = subprocess.run(f"{PROGRAM} session a --dir logs | head -1", shell=True, capture_output=True, text=True)
    assert done.stdout == "a  logs\n"
    assert done.stderr == ""


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--regex", "unterminated"),
        ("--date 2026-13-01", "2026-13-01"),
        ("--since soon", "soon"),
        ("--limit -1", "-1"),
        ("--agent x", "codex"),
    ],
)
def test_errors_exit_4_with_their_cause(home, flags, cause):
    home.jsonl("logs/a.jsonl", [plain("x")])
    done = home.run("search", "(open", "--dir", "logs", "--json", *flags.split())
    assert done.returncode == 4
    assert done.stdout == ""
    assert cause in done.stderr


@pytest.mark.parametrize("command", ["search needle", "stats", "locate"])
def test_brief_leaves_out_only_the_sources(home, command):
    home.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", "needle")])
    whole = home.json(*command.split())
    assert whole.pop("sources")
    assert home.json(*command.split(), "--brief") == whole


def test_a_flag_may_stand_between_the_words_of_a_search(home):
    home.jsonl("logs/a.jsonl", [plain("a heron and a wren"), plain("a heron alone", 1)])
    (match,) = home.json("search", "heron", "--dir", "logs", "wren")["matches"]
    assert match["text"] == "a heron and a wren"


def test_help_lists_every_command_once_under_its_job(home):
    page = home.run().stderr
    sections = dict(section.split(":\n", 1) for section in page.split("\n\n") if ":\n" in section)
    assert [line.split()[0] for line in sections["trace code"].splitlines()] == ["why", "recover"]
    assert re.findall(r"^ {4}(\w+)", page, re.MULTILINE) == list(COMMANDS)
    assert max(map(len, page.splitlines())) <= 80
