import os
import shutil
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest import mock

import psutil
import pytest

from backtrail import BacktrailError, daemon
from backtrail.connection import Connection
from backtrail.endpoint import Endpoint
from backtrail.v1.logs_pb2 import ShutdownRequest
from tests.support.harness import PROGRAM, eventually
from tests.support.logs import CLAUDE, claude, plain


@pytest.mark.slow
def test_racing_starts_yield_one_private_daemon(own):
    assert own.run("daemon", "status").returncode == 1
    with ThreadPoolExecutor(5) as pool:
        assert len(set(pool.map(lambda _: own.json("daemon", "start")["pid"], range(5)))) == 1
    status = own.json("daemon", "status")
    assert status["address"] == f"unix://{own.data}/daemon.sock"
    assert status["data_dir"] == str(own.data)
    assert not [path for path in (own.data, *own.data.rglob("*")) if stat.S_IMODE(path.stat().st_mode) & 0o077]
    assert own.run("serve").returncode == 4


@pytest.mark.slow
def test_a_stale_socket_is_replaced(own):
    own.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", "xylophone")])
    os.kill(own.json("daemon", "start")["pid"], signal.SIGKILL)
    eventually(lambda: not daemon.find(str(own.data)))
    assert (own.data / "daemon.sock").exists()
    assert own.json("search", "xylophone")["total_matches"] == 1
    assert "xylophone" not in (own.data / "daemon.log").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("on_demand", [True, False])
def test_another_version_is_replaced_only_if_a_client_started_it(own, on_demand):
    running = daemon.ensure(str(own.data))
    running._replace(version="0.0.1", on_demand=on_demand).write(str(own.data))
    assert (own.json("daemon", "start")["pid"] != running.pid) == on_demand


@pytest.mark.slow
def test_a_long_data_path_still_gets_a_socket(own):
    own.data = own.data / ("long ü%#" * 15)
    os.environ["BACKTRAIL_HOME"] = str(own.data)
    own.jsonl("logs/a.jsonl", [plain("x")])
    assert own.search("x", paths="logs") == ["x"]


@pytest.mark.slow
def test_ctrl_c_is_quiet(own):
    own.jsonl("logs/a.jsonl", [plain("a" * 60 + "!")])
    pid = own.json("daemon", "start")["pid"]
    command = [PROGRAM, "search", "--regex", "(a+)+$", "--dir", "logs"]
    # A background job ignores SIGINT, and its children inherit that. They do not inherit a handler.
    handler_before = signal.signal(signal.SIGINT, signal.default_int_handler)
    search = subprocess.Popen(command, stderr=subprocess.PIPE)
    signal.signal(signal.SIGINT, handler_before)
    with search:
        eventually(psutil.Process(pid).children)
        search.send_signal(signal.SIGINT)
        assert search.stderr.read() == b""
        assert search.wait() == 130
    eventually(lambda: not psutil.Process(pid).children())


def test_a_copy_of_the_data_folder_does_not_lead_to_the_originals_daemon(home, tmp_path):
    for name in ("daemon.json", "daemon.lock"):
        shutil.copy(home.data / name, tmp_path)
    assert daemon.find(str(tmp_path)) is None


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["unix", "tcp"])
def test_a_stop_needs_no_signal(own, transport):
    os.environ["BACKTRAIL_TRANSPORT"] = transport
    running = daemon.ensure(str(own.data))
    with mock.patch("os.kill") as kill, mock.patch.object(daemon, "_ANSWER_TIMEOUT_S", 60):
        assert daemon.stop(str(own.data)) == running
    assert not kill.called
    assert (own.data / "daemon.log").read_text().endswith(": stopped\n")


@pytest.mark.slow
def test_a_daemon_that_does_not_answer_gets_a_signal(own):
    running = daemon.ensure(str(own.data))
    os.kill(running.pid, signal.SIGSTOP)
    try:
        with mock.patch("os.kill", wraps=os.kill) as kill:
            daemon.tell_to_stop(str(own.data), running)
    finally:
        os.kill(running.pid, signal.SIGCONT)
    kill.assert_called_once_with(running.pid, signal.SIGTERM)
    eventually(lambda: (own.data / "daemon.log").read_text().endswith(": stopped\n"))


def test_a_shutdown_that_is_meant_for_another_daemon_is_refused(home):
    running = daemon.find(str(home.data))
    with closing(Connection(Endpoint.local(), timeout=60)) as connection, pytest.raises(BacktrailError) as refused:
        connection.call(lambda stubs: stubs.logs.Shutdown, ShutdownRequest(pid=running.pid + 1))
    assert refused.value.reason == "ANOTHER_DAEMON"
    assert daemon.find(str(home.data)) == running


@pytest.mark.slow
def test_a_start_with_options_takes_over_only_when_told_to(own):
    first = own.json("daemon", "start")
    refused = own.run("daemon", "start", "--metrics", 0)
    assert refused.returncode == 4
    assert "--replace takes over" in refused.stderr
    second = own.json("daemon", "start", "--replace", "--metrics", 0)
    assert second["pid"] != first["pid"]
    assert second["metrics"].startswith("http://127.0.0.1:")
    assert not daemon.find(str(own.data)).on_demand
