"""Files and commits are given in the request here. tests/local has the daemon read them."""

from datetime import timedelta

import pytest

from backtrail import BacktrailError
from backtrail.v1.edits_pb2 import GivenChange, GivenCheckout, GivenCommit, GivenFile
from tests.support.editing import FAILS, OPEN, edit, log_session, patch, shell, write
from tests.support.logs import CLAUDE, START, claude, claude_reply, tool_result, tool_use

TOP = "/work/shop"
F = f"{TOP}/f.py"
ONE = "fn one() {\n  first();\n}\n"
TWO = "fn two() {\n  second();\n}\n"
NEW = "fn new() {\n  third();\n}\n"


def update(hunks, more=""):
    return patch(f"*** Update File: f.py\n{more}{hunks}")


def given(content=None, name="f.py"):
    return GivenFile(checkout=GivenCheckout(top=TOP), name=name, content=content and content.encode())


def log_in_turn(home, calls):
    """Each call is made by a session of its own: a, b, c and so on."""
    for number, call in enumerate(calls):
        log_session(home, "abcdef"[number], 100 * number, call, cwd=TOP)


def authors(engine, content, name="f.py"):
    return "".join(line.origin.session or "-" for line in engine.client.why(given(content, name), fresh=True))


# The calls, the file as it is now, and the session of each line.
LINES = {
    "context is not the edit's": ([edit(F, ONE, ONE.replace("first", "other"))], ONE.replace("first", "other"), "-a-"),
    "part of a line": ([edit(F, "= 30", "= 60")], "name = 1\nwait = 60\n", "-a"),
    "two edits of a line": ([edit(F, "= 30", "= 60"), edit(F, "wait", "delay")], "x\ndelay = 60\n", "-b"),
    "an edit within an edit": (
        [edit(F, ONE, ONE + NEW), edit(F, "third", "later")],
        ONE + NEW.replace("third", "later"),
        "---aba",
    ),
    "a write that repeats": ([write(F, ONE + TWO), write(F, ONE + NEW + TWO)], ONE + NEW + TWO, "aaabbbaaa"),
    "a write that repeats an edit": ([edit(F, ONE, ONE + NEW), write(F, NEW + TWO)], NEW + TWO, "aaabbb"),
    "braces go by their neighbours": ([edit(F, "fn two", NEW + "\nfn two")], f"{ONE}\n{NEW}\n{TWO}", "----aaaa---"),
    "a person shifts lines": ([write(F, ONE + TWO)], f"// top\n\n{ONE}{NEW}{TWO}", "--aaa---aaa"),
    "a person moves lines": ([write(F, ONE), edit(F, ONE, ONE + TWO)], TWO + ONE, "bbbaaa"),
    "a person changes a written line": ([write(F, ONE)], ONE.replace("first", "mine"), "a-a"),
    "a person changes an edited line": ([edit(F, ONE, ONE + NEW)], ONE + NEW.replace("third", "mine"), "---a-a"),
    "a person's lines between edits": (
        [write(F, ONE), edit(F, "second()", "other()")],
        ONE + TWO.replace("second", "other"),
        "aaa-b-",
    ),
    "a person undoes an edit": ([write(F, ONE), edit(F, "first", "other")], ONE, "aaa"),
    "an undone edit claims no look-alike": ([edit(F, "30", "60")], "wait = 30\nlimit = 60\n", "--"),
    "replace all": (
        [write(F, "old(1)\nnew(2)\nold(old)\n"), edit(F, "old", "new", replace_all=True)],
        "new(1)\nnew(2)\nnew(new)\n",
        "bab",
    ),
    "lines that only go": ([write(F, ONE + TWO), edit(F, "  first();\n", "")], "fn one() {\n}\n" + TWO, "aaaaa"),
    "CRLF and no last line end": (
        [write(F, "alpha\nbeta"), edit(F, "beta", "beta\nmore")],
        "alpha\r\nbeta\r\nmore",
        "aab",
    ),
    "a patch": (
        [update("@@ fn two() {\n   second();\n+  more();\n }\n")],
        ONE + TWO[:-2] + "  more();\n}\n",
        "-----a-",
    ),
    "a patch's heading": (
        [write(F, ONE + TWO), update("@@ fn two() {\n-}\n+};\n")],
        ONE + TWO.replace("}", "};"),
        "aaaaab",
    ),
    "a move by patch": (
        [write(f"{TOP}/e.py", ONE), patch("*** Update File: e.py\n*** Move to: f.py\n@@\n }\n+// end\n")],
        ONE + "// end\n",
        "aaab",
    ),
    "a move by shell": ([write(f"{TOP}/src/e.py", ONE), shell("cd src && git mv e.py ../f.py")], ONE, "aaa"),
    "deleted and made anew": ([write(F, ONE), patch("*** Delete File: f.py\n"), write(F, ONE)], ONE, "ccc"),
    "a here-document": ([shell(f"cat > f.py <<'EOF'\n{ONE}EOF")], ONE, "aaa"),
    "a relative path": ([write("src/../f.py", ONE)], ONE, "aaa"),
    "a namesake elsewhere": ([write(f"{TOP}/src/f.py", ONE), write("/work/other/f.py", ONE)], ONE, "---"),
}


@pytest.mark.parametrize(("calls", "content", "expected"), LINES.values(), ids=LINES)
def test_each_line_goes_to_the_edit_that_wrote_it(home, engine, calls, content, expected):
    log_in_turn(home, calls)
    assert authors(engine, content) == expected


@pytest.mark.parametrize("ending", [FAILS, OPEN])
def test_an_edit_that_was_not_applied_wrote_nothing(home, engine, ending):
    log_session(home, "a", 0, edit(F, ONE, ONE + NEW), cwd=TOP, ending=ending)
    assert authors(engine, ONE + NEW) == "------"


def test_an_edit_of_untold_outcome_is_uncertain(home, engine):
    call = {"name": "write_file", "arguments": {"path": F, "content": ONE}}
    rows = [
        {"role": "assistant", "content": "", "tool_calls": [{"id": "c1", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "c1", "content": "hm"},
    ]
    home.jsonl("logs/a.jsonl", rows)
    home.configure(sources=[{"path": "logs"}])
    (line,) = engine.client.why(given(ONE), last_line=1, fresh=True)
    assert line.origin.session == "a"
    assert line.uncertain


def test_a_line_cites_its_edit_and_the_prompt_before_it_but_not_a_forks_copy(home, engine):
    def rows(session):
        return [
            claude("user", "u1", "look around", 1, session),
            claude("user", "u2", "add one,\ntoken=abcdef123456", 2, session),
            claude_reply("a1", [tool_use("c1", "Write", file_path=F, content=ONE)], 3, session=session),
            claude("user", "r1", [tool_result("c1", "done")], 4, session),
        ]

    home.jsonl(f"{CLAUDE}/a.jsonl", [*rows("a"), claude("user", "u3", "thanks", 5, "a")])
    home.jsonl(f"{CLAUDE}/b.jsonl", [*rows("b"), claude("user", "u4", "go on", 9, "b")])
    (line,) = engine.client.why(given(ONE), first_line=2, last_line=2, fresh=True)
    (cited,) = engine.client.open(line.origin.pointer)
    assert line.line == 2
    assert line.origin.session == "a"
    assert line.origin.asked == "add one, token=***"
    assert cited.meta["tool"] == "Write"


def test_a_guess_at_a_secret_is_not_confirmed_outside_secrets(home, engine):
    content = "name = shop\npassword=hunter2222\n"
    log_in_turn(home, [write(F, content)])
    lines = list(engine.client.why(given(content), outside_secrets=True, fresh=True))
    assert [line.text for line in lines] == ["name = shop", "password=***"]
    assert [line.origin.session for line in lines] == ["a", ""]


def test_a_guess_at_a_secret_is_not_confirmed_without_its_label(home, engine):
    log_in_turn(home, [write(F, "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\n-----END PRIVATE KEY-----\n")])
    (local,) = engine.client.why(given("MIIEvQIBADANBgkq\n"), fresh=True)
    (remote,) = engine.client.why(given("MIIEvQIBADANBgkq\n"), outside_secrets=True)
    assert local.origin.session == ("a" if engine.keeps_secrets else "")
    assert remote.origin.session == ""


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        ("a\0b", {}, "BINARY_FILE"),
        ("a\n" * (1 << 20) + "a", {}, "FILE_TOO_LARGE"),
        ("a\n", {"first_line": 2}, "BAD_LINES"),
    ],
    ids=["binary", "large", "past the end"],
)
def test_what_has_no_such_lines_is_refused(home, engine, content, options, reason):
    log_in_turn(home, [write(F, ONE)])
    with pytest.raises(BacktrailError) as refusal:
        engine.client.why(given(content), **options).finish()
    assert refusal.value.reason == reason


def contributors(engine, authored, committed=None):
    commit = GivenCommit(
        checkout=GivenCheckout(top=TOP),
        hash="1a2b3c4d5e",
        subject="Add it's two",
        authored=START + timedelta(seconds=authored),
        committed=START + timedelta(seconds=committed or authored),
        changes=[GivenChange(name="f.py", before=ONE, after=ONE + TWO)],
    )
    return {each.origin.session: " ".join(each.evidence) for each in engine.client.why_commit(commit, fresh=True)}


COMMITS = {
    'git add -A && git commit -q -m "Add it\'s two"': "subject time",
    "git commit -qam 'Add it'\\''s two' -m 'A body'": "subject time",
    'git -c a=b commit --message="Add it\'s two\n\nA body"': "subject time",
    'git commit -m "$(cat <<\'EOF\'\nAdd it\'s two\n\nA "body"\nEOF\n)"': "subject time",
    "git commit -F - <<EOF\nAdd it's two\nEOF": "subject time",
    "git commit -F message.txt": None,
    'git commit -m "Add three"': None,
    'git -C ../other commit -m "Add it\'s two"': None,
    'echo git commit -m "Add it\'s two"': None,
}


@pytest.mark.parametrize(("command", "evidence"), COMMITS.items())
def test_a_commit_is_matched_by_its_subject_and_time(home, engine, command, evidence):
    log_session(home, "a", 100, shell(command), cwd=TOP)
    assert contributors(engine, 101).get("a") == evidence


def test_a_commit_without_a_known_subject_is_matched_by_its_files_or_its_hash(home, engine):
    log_session(home, "a", 100, edit(F, ONE, ONE + TWO), shell("git commit -qF message.txt"), cwd=TOP)
    assert contributors(engine, 102) == {"a": "time files edits"}
    log_session(home, "b", 101, shell('git commit -m "$SUBJECT"'), cwd=TOP, output="[main 1a2b3c4] Add it's two")
    assert contributors(engine, 102) == {"b": "hash time", "a": "edits"}


def test_a_rebased_commit_goes_to_the_attempt_that_succeeded_at_its_author_time(home, engine):
    command = shell('git commit -m "Add it\'s two"')
    log_session(home, "earlier", 0, command, cwd=TOP)
    log_session(home, "a", 5000, command, cwd=TOP)
    log_session(home, "failed", 5001, command, cwd=TOP, ending=FAILS)
    assert contributors(engine, 5001, committed=9000) == {"a": "subject time"}


def test_a_persons_commit_goes_to_those_whose_edits_it_holds(home, engine):
    log_in_turn(home, [write(F, ONE), edit(F, ONE, ONE + TWO), edit(F, TWO, TWO + NEW)])
    assert contributors(engine, 900) == {"b": "edits"}


# The calls, the recovered text, and the kinds of doubt.
RECOVERIES = {
    "from the last write": ([write(F, NEW), write(F, ONE), edit(F, ONE, ONE + TWO)], ONE + TWO, []),
    "patches": ([patch("*** Add File: f.py\n+a\n+\n+c\n"), update("@@\n a\n\n+b\n@@\n-c\n+d\n")], "a\n\nb\nd\n", []),
    "a patch at an open end": ([write(F, "a\nb"), update("@@\n b\n+c\n")], "a\nb\nc\n", []),
    "CRLF": ([write(F, "a\r\nb"), edit(F, "a\nb", "a\nc\nb")], "a\r\nc\r\nb", []),
    "replace all": ([write(F, "a a\n"), edit(F, "a", "aa", replace_all=True)], "aa aa\n", []),
    "a misfit": ([write(F, ONE), edit(F, "second", "x"), edit(F, "first", "x")], ONE.replace("first", "x"), ["misfit"]),
    "a command that changes it": ([write(F, ONE), shell("sed -i s/a/b/ f.py")], ONE, ["touched"]),
    "a script that names it": ([write(F, ONE), shell("python -c \"open('f.py', 'w')\"")], ONE, ["touched"]),
    "a command that reads it": ([write(F, ONE), shell("cat f.py | wc -l; git add f.py")], ONE, []),
    "a command before the write": ([shell("echo a > f.py"), write(F, ONE)], ONE, []),
    "a deletion": ([write(F, ONE), patch("*** Delete File: f.py\n")], ONE, ["deleted"]),
    "a secret": ([write(F, "password=hunter2222\n")], "password=***\n", []),
    "no whole text": ([edit(F, "a", "b")], "", ["no_base"]),
}


@pytest.mark.parametrize(("calls", "text", "doubts"), RECOVERIES.values(), ids=RECOVERIES)
def test_recover_replays_edits_and_says_what_it_doubts(home, engine, calls, text, doubts):
    log_in_turn(home, calls)
    found = engine.client.recover(given(), fresh=True)
    assert "".join(found) == text
    assert [doubt.kind for doubt in found.summary.doubts] == doubts
    assert found.summary.masked == (text.count("***") if engine.keeps_secrets else 0)


def test_recover_stops_at_a_time_and_leaves_out_an_open_edit(home, engine):
    log_in_turn(home, [write(F, ONE), edit(F, ONE, ONE + TWO)])
    log_session(home, "c", 200, edit(F, TWO, NEW), cwd=TOP, ending=OPEN)
    last = engine.client.recover(given(), fresh=True)
    assert "".join(last) == ONE + TWO
    assert [doubt.kind for doubt in last.summary.doubts] == ["unanswered"]
    assert "".join(engine.client.recover(given(), at=START + timedelta(seconds=50))) == ONE


@pytest.mark.slow
@pytest.mark.parametrize("on_disk", [ONE, ONE + TWO, ONE + TWO + NEW])
def test_recover_without_a_write_builds_on_the_present_file_whichever_edits_it_has(home, engine, on_disk):
    log_in_turn(home, [edit(F, ONE, ONE + TWO), edit(F, TWO, TWO + NEW)])
    found = engine.client.recover(given(on_disk), at=START + timedelta(seconds=50), fresh=True)
    assert "".join(found) == ONE + TWO
    assert found.summary.base == "disk"
