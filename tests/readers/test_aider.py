import shlex

from tests.support.logs import CLAUDE, claude

HISTORY = ".aider.chat.history.md"
# `$` stands for the two spaces with which aider ends its own lines.
RUNS = """
# aider chat started at 2026-03-01 09:00:00

> Aider v0.80.0$
> Main model: gpt-4o with diff edit format$

#### /run ls$
> hops.py
malt.py$

#### /ask Why so bitter?$

#### Why so bitter?$

<thinking-content-ab12>

Boil time

</thinking-content-ab12>

The hops.

#### Remedy
> Boil less

> Tokens: 1.2k sent, 30 received. Cost: $0.25 message, $0.25 session.$

#### Shorten it$
#### by half$

> Half
is done.

> Tokens: 1.3k sent, 9 received. Cost: $0.50 message, $0.75 session.$
> Applied edit to hops.py$

# aider chat started at 2026-03-02 09:00:00

> Aider v0.80.0$

# aider chat started at 2026-03-03 09:00:00

#### /git status$
> clean

#### Bottle it$
""".replace("$\n", "  \n")


def test_runs_are_sessions_and_prefixes_inside_a_reply_are_its_own(home):
    home.write(HISTORY, RUNS.replace("\n", "\r\n"))
    assert home.said(sessions="2026-03-01 09:00:00", parts=["message", "reasoning", "tool_result"]) == [
        ("user", "message", "/run ls"),
        ("tool", "tool_result", "hops.py\nmalt.py"),
        ("user", "message", "/ask Why so bitter?"),
        ("assistant", "reasoning", "Boil time"),
        ("assistant", "message", "The hops.\n\n#### Remedy\n> Boil less"),
        ("user", "message", "Shorten it\nby half"),
        ("assistant", "message", "> Half\nis done."),
        ("tool", "tool_result", "Applied edit to hops.py"),
    ]
    assert {name: (each.title, each.model, each.cwd, each.messages) for name, each in home.sessions().items()} == {
        "2026-03-01 09:00:00": ("Why so bitter?", "gpt-4o", str(home.path), 7),
        "2026-03-03 09:00:00": ("Bottle it", "", str(home.path), 3),
    }
    (edit,) = (record.meta for record in home.records() if "files" in record.meta)
    assert edit["files"] == "hops.py"
    assert edit["access"] == "edit"
    assert edit["time_guessed"] == "true"
    assert home.tokens() == (0, 0, 0, 0)
    assert home.stats().totals.cost == 0.75


def test_a_trimmed_file_is_found_from_a_subfolder(home, monkeypatch):
    header = "# aider chat started at 2026-03-04 09:00:00"
    home.write(HISTORY, f"#### Early\n{header}\n#### Mash\nSteps:\n\n#### One\nStir\n\n#### Cool\n> Done\n")
    home.write(".git/HEAD", "")
    monkeypatch.chdir(home.write("cellar/cask", "").parent)
    assert home.said(sessions="2026-03-04") == [
        ("user", "message", "Mash"),
        ("assistant", "message", "Steps:\n\n#### One\nStir"),
        ("user", "message", "Cool"),
        ("tool", "tool_result", "Done"),
    ]
    assert home.search("early") == ["Early"]


def test_a_moved_file_is_named_when_resuming(home, monkeypatch):
    path = home.write("logs/brew.txt", RUNS)
    monkeypatch.setenv("AIDER_CHAT_HISTORY_FILE", str(path))
    session = home.sessions()["2026-03-03 09:00:00"]
    assert session.cwd == ""
    assert session.resume == f"aider --restore-chat-history --chat-history-file {shlex.quote(str(path))}"


def test_a_turn_ends_once_and_a_command_awaits_no_reply(home):
    home.write(HISTORY, "# aider chat started at 2026-03-05 09:00:00\n\n#### Dry hop it  \n")
    assert home.mid_turn("2026-03-05") is True
    for text, ends in (("\nDone.\n\n", 1), ("> Applied edit to hops.py  \n", 0), ("\n#### /exit  \n", 1)):
        assert len(home.events_of(HISTORY, text.encode(), turn_ends=True)) == ends
        assert home.mid_turn("2026-03-05") is False


def test_a_history_is_found_in_the_project_that_another_session_names(home):
    run = "# aider chat started at 2026-03-01 09:00:00\n\n#### Why so bitter?  \n"
    history = home.write(f"brewery/{HISTORY}", run)
    home.write(f"unnamed/{HISTORY}", run)
    home.jsonl(f"{CLAUDE}/s1.jsonl", [{**claude("user", "u", "hello"), "cwd": str(history.parent)}])
    (session,) = home.sessions(agents="aider").values()
    assert session.cwd == str(history.parent)

    history.unlink()
    (session,) = home.sessions(agents="aider").values()
    assert session.archived
