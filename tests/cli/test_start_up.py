"""What a short command does without, since start-up is most of its time."""

import os
import subprocess
import sys
from contextlib import closing
from operator import attrgetter

import platformdirs
import pytest

from backtrail.connection import Connection
from backtrail.endpoint import Endpoint
from backtrail.home import data_dir
from backtrail.requests import build
from backtrail.v1.logs_pb2 import SearchRequest
from tests.support.logs import claude

LOG = ".claude/projects/-work/s1.jsonl"
NEEDLESS = {"ssl", "shutil", "pathlib", "platformdirs", "filelock", "rich", "google.rpc", "backtrail.client"}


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


@pytest.mark.slow
def test_a_request_that_was_sent_to_a_stopped_daemon_is_sent_again(own):
    own.jsonl(LOG, [claude("user", "u1", "a needle")])
    request = build(SearchRequest, {"fresh": True}, query="needle")
    rpc = attrgetter("logs.Search")
    with closing(Connection(Endpoint.local(), timeout=120)) as connection:
        own.run("daemon", "stop")
        *_, last = connection.responses(rpc, request, sent=connection.send(rpc, request))
    assert last.summary.total_matches == 1
