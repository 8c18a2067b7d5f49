"""What a call does is told from its arguments, and only where that is certain."""

import pytest

from backtrail_service.facts import Edit, EditKind
from backtrail_service.readers.shapes.tools import tool_call

PATCH = "*** Begin Patch\n*** Delete File: old.py\n*** End Patch"


def write(content, path="a.py"):
    return Edit(path, EditKind.WRITE, new=content)


def replacement(old, new, everywhere=False):
    return Edit("a.py", EditKind.REPLACE, old, new, everywhere)


@pytest.mark.parametrize(
    ("tool", "arguments", "command"),
    [
        ("developer__shell", {"command": "make"}, "make"),
        ("run_terminal_command_v2", {"command": "make"}, "make"),
        ("execute_command", {"command": "make"}, "make"),
        ("container.exec", {"cmd": ["bash", "-lc", "make"]}, "make"),
        ("run_commands", {"commands": ["make", "make test"]}, "make\nmake test"),
        ("SlashCommand", {"command": "/review"}, ""),
        ("run_slash_command", {"command": "init"}, ""),
        ("mcp__redis__execute_command", {"command": "GET key"}, ""),
        ("text_editor", {"command": "view", "path": "a.py"}, ""),
    ],
)
def test_only_a_shell_runs_a_command(tool, arguments, command):
    assert tool_call(tool, arguments).command == command


@pytest.mark.parametrize(
    ("tool", "arguments", "question"),
    [
        ("ask_user", {"question": "Red?"}, "Red?"),
        ("AskQuestion", {"questions": [{"prompt": "Red?"}, {"prompt": "Big?"}]}, "Red?\nBig?"),
        ("clarify", {"question": "Red?"}, "Red?"),
        ("mcp__wiki__ask_question", {"question": "Red?"}, ""),
        ("ask_oracle", {"question": "Red?"}, ""),
    ],
)
def test_only_a_question_to_the_user_counts(tool, arguments, question):
    assert tool_call(tool, arguments).question == question


@pytest.mark.parametrize(
    ("tool", "arguments", "edits"),
    [
        ("WriteFile", {"content": "x"}, [write("x")]),
        ("WriteFile", {"content": "x", "mode": "append"}, []),
        ("copilot_createFile", {"content": "x"}, [write("x")]),
        ("Write", {"content": PATCH}, [write(PATCH)]),
        ("create_or_update_file", {"content": "x", "repo": "far"}, []),
        ("insert_content", {"content": "x", "line": 3}, []),
        ("text_editor", {"command": "write", "file_text": "x"}, [write("x")]),
        ("text_editor", {"command": "insert", "new_str": "x", "insert_line": 0}, []),
        ("editor", {"new_text": "x"}, [write("x")]),
        ("editor", {"new_text": "x", "insert_line": 2}, []),
        ("edit", {"before": "x", "after": "y"}, [replacement("x", "y")]),
        ("edit_file", {"edits": [{"oldText": "x", "newText": "y"}], "dryRun": True}, []),
        ("StrReplaceFile", {"edit": {"old": "x", "new": "y", "replace_all": True}}, [replacement("x", "y", True)]),
        ("replace", {"old_string": "x", "new_string": "y", "expected_replacements": 2}, [replacement("x", "y", True)]),
        ("replace_in_file", {"diff": "------- SEARCH\nx\n=======\ny\n+++++++ REPLACE"}, [replacement("x\n", "y\n")]),
        (
            "apply_diff",
            {"diff": "<<<<<<< SEARCH\n:start_line:4\n-------\nx\n=======\n>>>>>>> REPLACE"},
            [replacement("x\n", "")],
        ),
        ("apply_diff", {"diff": "<<<<<<< SEARCH\nx\n=======\ny\n=======\nz\n>>>>>>> REPLACE"}, []),
    ],
)
def test_an_editing_tool_gives_its_edits(tool, arguments, edits):
    assert list(tool_call(tool, {"path": "a.py", **arguments}).changes) == edits


@pytest.mark.parametrize(
    ("script", "edits"),
    [
        ("cat > a.py <<'EOF'\nx = '$y'\n EOF\nEOF", [write("x = '$y'\n EOF\n")]),
        ('cat << "END" > "my a.py"\nEND\n', [write("", "my a.py")]),
        ("mkdir -p src && cd src && cat > a.py <<EOF\nx\nEOF\nchmod +x a.py", [write("x\n", "src/a.py")]),
        ("cat > a.py <<'A'\nx\nA\n\ncat > b.py <<'B'\ny\nB", [write("x\n"), write("y\n", "b.py")]),
        (f"cat > a.py <<'EOF'\n{PATCH}\nEOF", [write(f"{PATCH}\n")]),
        (f"apply_patch <<'EOF'\n{PATCH}\nEOF", [Edit("old.py", EditKind.DELETE)]),
        (f"cd src && apply_patch <<'EOF'\n{PATCH}\nEOF", [Edit("src/old.py", EditKind.DELETE)]),
        ("cat > a.py <<EOF\n$HOME\nEOF", []),
        ("cat >> a.py <<'EOF'\nx\nEOF", []),
        ("cat > $OUT <<'EOF'\nx\nEOF", []),
        ("cat > a.py <<'EOF'\nx\nEOF\nblack a.py", []),
        ("test -e a.py || cat > a.py <<'EOF'\nx\nEOF", []),
        ("cat > a.py <<'EOF'\nnever closed", []),
    ],
)
def test_a_here_document_is_a_write_where_that_is_certain(script, edits):
    assert list(tool_call("bash", {"command": script}).changes) == edits
