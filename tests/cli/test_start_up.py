"""What a short command does without, since start-up is most of its time."""

import os
import subprocess
import sys

import platformdirs
import pytest

from backtrail.home import data_dir
from tests.support.logs import claude

LOG = ".claude/projects/-work/s1.jsonl"
NEEDLESS = {"ssl", "shutil", "pathlib", "platformdirs", "filelock", "rich", "google.rpc", "backtrail.watching"}


def printed_by(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="there, finding the daemon takes its lock")
def test_a_search_imports_nothing_that_it_has_no_use_for(home):
    home.jsonl(LOG, [claude("user", "u1", "a needle")])
    home.records()
    script = (
        "import sys; before = set(sys.modules); from backtrail.cli.main import main;"
        "assert main(['search', 'needle']) == 0; print(*set(sys.modules) - before); import ssl"
    )
    imported = set(printed_by(script).splitlines()[-1].split())
    assert "grpc" in imported
    assert imported & NEEDLESS == set()


@pytest.mark.parametrize("name", ["HOME", "XDG_DATA_HOME"])
@pytest.mark.parametrize("value", ["/data/ann", "/data/ann/", "/", "relative", ""])
def test_the_usual_data_folder_is_the_one_that_platformdirs_names(home, name, value):
    del os.environ["BACKTRAIL_HOME"]
    os.environ[name] = value
    assert data_dir() == platformdirs.user_data_dir("backtrail", appauthor=False)


@pytest.mark.parametrize("columns", [70, 150])
def test_help_is_fitted_to_the_terminal(home, columns):
    os.environ["COLUMNS"] = str(columns)
    options = home.run("search", "--help").stdout.partition("options:")[2].partition("examples:")[0]
    widest = max(len(line) for line in options.splitlines() if line.startswith(" ") and "{" not in line)
    assert columns - 60 < widest <= columns


def test_a_call_that_was_begun_early_has_the_same_answer(home):
    home.jsonl(LOG, [claude("user", "u1", "a needle")])
    found = home.client.search("needle", fresh=True).begin().begin()
    assert [match.record.text for match in found] == ["a needle"]
    assert found.summary.total_matches == 1


@pytest.mark.slow
def test_a_call_that_was_begun_early_starts_a_daemon_that_has_stopped(own):
    own.jsonl(LOG, [claude("user", "u1", "a needle")])
    client = own.client
    own.run("daemon", "stop")
    assert len(list(client.search("needle", fresh=True).begin())) == 1
