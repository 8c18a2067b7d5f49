"""What is read from a command's text, and from its output."""

import pytest

from backtrail_service.query.calls import absolute, telling_line
from backtrail_service.query.edits.scripts import commit_subjects


@pytest.mark.parametrize(
    ("script", "subjects"),
    [
        ('git add a && git commit -q -m "Fix it" -m "Why"', ["Fix it"]),
        ("git -C sub -c user.name=x commit -am'One'; TZ=UTC git commit --message=Two", ["One", "Two"]),
        ("git commit -m \"$(cat <<'EOF'\nSay \"don't\n\nBody\nEOF\n)\" && git push", ["Say \"don't"]),
        ("git commit -F - <<EOF && git push\nFrom stdin\nEOF", ["From stdin"]),
        ("git commit --amend --no-edit", [""]),
        ("git commit --dry-run -m No", []),
        ("echo 'git commit -m No'; git log --grep commit", []),
        ("cat > notes <<EOF\ngit commit -m No\nEOF", []),
    ],
)
def test_commits_are_told_with_their_subjects(script, subjects):
    assert commit_subjects(script) == subjects


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("Traceback (most recent call last):\n  raise KeyError(name)\nKeyError: 'a'\n", "KeyError: 'a'"),
        ("cc a.c\na.c:1: \x1b[31merror:\x1b[0m no type\nmake: *** [a] Error 1", "a.c:1: error: no type"),
        ("test_errors.py .F\nFAILED test_errors.py::test_b\n1 failed", "FAILED test_errors.py::test_b"),
        ("checking\nthe valve is shut\nExit Code: 2\nProcess Group PGID: 5\n</output>", "the valve is shut"),
        ("\n", ""),
    ],
)
def test_the_line_that_says_why_is_picked_from_an_output(output, line):
    assert telling_line(output) == line


@pytest.mark.parametrize(
    ("path", "folder", "whole"),
    [
        ("../b.py", "/work/a", "/work/b.py"),
        ("src/b.py", "C:\\work", "C:\\work\\src\\b.py"),
        ("~/b.py", "/work", "~/b.py"),
        ("b.py", "", "b.py"),
    ],
)
def test_a_path_is_made_absolute_in_the_spelling_of_its_log(path, folder, whole):
    assert absolute(path, folder) == whole
