import json
import subprocess
import sys

import pytest

from backtrail.cli.main import main
from tests.support.logs import CLAUDE, claude


@pytest.fixture
def run(memory, capfd):
    """The exit code and the output of a command, run in this process."""

    def run(*arguments):
        code = main(["memory", *map(str, arguments)])
        sys.stdout.flush()
        out = capfd.readouterr().out
        return code, json.loads(out) if "--json" in arguments else out

    return run


@pytest.mark.slow
def test_each_command_prints_its_document_and_exit_code(run):
    assert run("list", "--json") == (1, {"memories": []})
    code, first = run("write", "tests run on push", "--tags", "ci,Git Hooks", "--pin", "--json")
    wanted = {"text": "tests run on push", "tags": ["ci", "git-hooks"], "pinned": True, "revision": 1, "stale": False}
    assert code == 0
    assert first["evidence"] == []
    assert first["budget"]["max_chars"] == 2000
    assert first | wanted == first
    number = first["id"]
    code, again = run("write", "Tests run on push.", "--json")
    assert code == 1
    assert again["written"] is False
    assert [each["id"] for each in again["candidates"]] == [number]
    other = run("write", "Tests run on push.", "--force", "--json")[1]["id"]
    assert {each["id"] for each in run("search", "push", "--json")[1]["memories"]} == {number, other}
    code, conflict = run("update", number, "--unpin", "--expected-revision", 3, "--json")
    del conflict["error"]["message"]
    details = {"operation": "update", "id": number, "expectedRevision": 3, "currentRevision": 1}
    assert code == 1
    assert conflict == {"error": {"code": "MEMORY_REVISION_CONFLICT", **details}}
    code, invalid = run("confirm", "--all", "--expected-revision", 1, "--json")
    assert code == 4
    assert invalid["error"]["code"] == "MEMORY_INVALID_ARGUMENT"
    assert run("merge", number, other, "--expected-source-revisions", f"{other}:1,{other}:2")[0] == 4
    assert run("merge", number, other, "--expected-source-revisions", f"{other}:1", "--json")[1]["revision"] == 2
    assert run("update", number, "--tags", "", "--json")[1]["tags"] == []
    assert run("revert", number, 1, "--json")[1]["tags"] == first["tags"]
    assert len(run("history", number, "--json")[1]["memories"]) == 4
    assert run("recall")[1] == run("recall", "--json")[1]["text"]
    assert run("doctor", "--json")[1]["counts"] == {"active": 1, "pinned": 1, "void": 1}
    assert run("forget", number, "--json") == (0, {"id": number, "forgotten": True})
    assert run("show", number, "--json")[0] == 1


@pytest.mark.slow
def test_text_cannot_drive_a_terminal(home, memory, run):
    hostile = "red \x1b[31m \x9b2J \u202e alert"
    home.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", hostile)])
    number = memory.write(hostile, tags=hostile, evidence=home.matches("alert")[0].record.pointer).memory.id
    for command in (["list"], ["search", "red"], ["show", number], ["history", number], ["recall"], ["export"]):
        out = run(*command)[1]
        assert "alert" in out
        assert not set(out) & set("\x1b\x9b\u202e")
    assert run("show", number, "--json")[1]["evidence"][0]["quote"] == hostile


def test_an_export_is_private_and_never_overwrites(home, memory, run):
    memory.write("one fact")
    path = home.path / "out.json"
    assert run("export", "--as", "dsh-ltm", "--out", path)[0] == 0
    written = path.read_bytes()
    assert run("export", "--out", path)[0] == 4
    assert path.read_bytes() == written
    assert path.stat().st_mode & 0o777 == 0o600
    done = home.run("memory", "import", "-", "--json", input=written.decode())
    assert done.returncode == 0
    assert json.loads(done.stdout)["imported"] == 0


@pytest.mark.slow
def test_other_commands_import_nothing_of_memory():
    script = (
        "import sys, backtrail.cli.main as cli, backtrail.client; cli.parse(['search', 'x']);"
        "print([name for name in sys.modules if 'memory' in name])"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
