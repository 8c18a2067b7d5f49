"""How the daemon and its workers start and end."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from backtrail import daemon
from tests.support.harness import PROGRAM, PROJECT, eventually
from tests.support.logs import plain

LIST_CONSOLE = """
import ctypes, sys
from backtrail import daemon, home
running = daemon.ensure(home.data_dir())
pids = (ctypes.c_uint32 * 64)()
count = ctypes.windll.kernel32.GetConsoleProcessList(pids, len(pids))
print(running.pid, *pids[:count])
"""


def log_of(own):
    return (own.data / "daemon.log").read_text("utf-8")


def test_a_stop_is_orderly(own):
    own.jsonl("logs/a.jsonl", [plain("walrus")])
    assert own.search("walrus", paths="logs") == ["walrus"]
    assert own.run("daemon", "stop").returncode == 0
    assert log_of(own).endswith(": stopped\n")
    assert not (own.data / "daemon.json").exists()
    assert list(own.data.glob("*-wal")) == []


def test_a_daemon_that_refuses_the_call_is_killed(own):
    running = daemon.ensure(str(own.data))
    (own.data / "owner-token").write_text("not its token")
    assert own.json("daemon", "stop")["running"] is False
    eventually(lambda: not psutil.pid_exists(running.pid))
    assert "stopped" not in log_of(own)


def test_the_daemon_is_not_on_the_console_of_the_command_that_started_it(own):
    command = [sys.executable, "-c", LIST_CONSOLE]
    listed = subprocess.check_output(command, creationflags=subprocess.CREATE_NO_WINDOW, text=True)
    pid, *on_console = map(int, listed.split())
    assert on_console
    assert pid not in on_console
    assert daemon.find(str(own.data)).pid == pid


def test_the_daemon_does_not_hold_the_folder_that_it_was_started_in(own):
    folder = own.path / "project"
    folder.mkdir()
    assert own.run("daemon", "start", cwd=folder).returncode == 0
    folder.rmdir()
    assert not folder.exists()


def test_a_busy_worker_ends_with_a_daemon_that_is_killed(own):
    # A daemon does not tell when its worker is in a regex, so a stand-in does.
    command = [sys.executable, "-c", "from tests.windows import busy_parent; busy_parent.run()"]
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(PROJECT)}, stdout=subprocess.PIPE) as process:
        parent, worker = map(int, process.stdout.readline().split())
        assert psutil.pid_exists(worker)
        os.kill(parent, signal.SIGTERM)
    eventually(lambda: not psutil.pid_exists(worker))


def test_serve_stays_until_the_daemon_stops_and_takes_over_in_order(own):
    first = daemon.ensure(str(own.data))
    with subprocess.Popen([PROGRAM, "serve", "--replace"], stderr=subprocess.DEVNULL) as serve:
        eventually(lambda: daemon.find(str(own.data)) not in (None, first), seconds=90)
        assert ": stopped\n" in log_of(own)
        assert serve.poll() is None
        own.stop()
    assert serve.returncode == 0


def test_the_startup_file_starts_a_daemon_with_its_options_and_variables(own):
    own.data = own.data / "100% & more!"
    os.environ["BACKTRAIL_HOME"] = str(own.data)
    installed = own.json("daemon", "install", "--metrics", 0)
    assert Path(installed["path"]).parent.name == "Startup"
    at_login = {name: value for name, value in os.environ.items() if name != "BACKTRAIL_HOME"}
    subprocess.run(installed["enable"], env=at_login, check=True)
    assert daemon.find(str(own.data)).metrics.startswith("http://127.0.0.1:")
    assert own.json("daemon", "uninstall")["removed"]
