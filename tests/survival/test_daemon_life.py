"""Starts that are cut short or refused, lost files, and callers who hog the daemon."""

import os
import shutil
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

import psutil
import pytest

from backtrail import BacktrailError, Client, daemon
from tests.support.harness import PROGRAM, eventually
from tests.support.logs import CLAUDE, claude
from tests.survival.test_lost_files import check_recovery, faults

ENDLESS = r"(a|aa)+\1$"


@pytest.mark.parametrize(
    "pattern",
    ["*", "daemon.*", "daemon.lock", "daemon.json", "store.db*", "store.db-wal", "memory.db", "tmp", "signatures"],
)
def test_any_file_may_be_deleted(own, pattern):
    check_recovery(own, pattern)


def test_a_signal_at_any_moment_of_the_start_ends_it_quietly(own):
    own.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", "gecko")])
    for tenths in range(1, 16):
        with subprocess.Popen([PROGRAM, "serve"], stderr=subprocess.PIPE, text=True) as server:
            time.sleep(tenths / 10)
            server.terminate()
            assert "Traceback" not in server.stderr.read()
            assert server.wait() in (0, -signal.SIGTERM)
    assert own.search("gecko") == ["gecko"]
    assert faults(own) == []


def test_stop_reaches_a_daemon_that_is_starting(own):
    with subprocess.Popen([PROGRAM, "serve"], stderr=subprocess.DEVNULL) as server:
        eventually((own.data / "daemon.log").exists)
        assert daemon.stop(str(own.data)).pid == server.pid
        assert server.wait() == 0


@pytest.mark.parametrize(("flag", "host"), [("--listen", "127.0.0.1:"), ("--metrics", "")])
def test_a_taken_port_is_named_in_one_line(own, flag, host):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = own.run("serve", flag, f"{host}{port}")
    assert done.returncode == 4
    (line,) = done.stderr.splitlines()
    assert str(port) in line


def test_endless_regexes_hold_up_no_other_regex_and_no_purge(own):
    own.jsonl(f"{CLAUDE}/endless.jsonl", [claude("user", "u", "a" * 60 + "!", session="endless")])
    own.jsonl(f"{CLAUDE}/private.jsonl", [claude("user", "v", "gecko", session="private")])
    assert own.search("gecko") == ["gecko"]
    process = psutil.Process(daemon.find(str(own.data)).pid)
    count = os.cpu_count() + 3
    with ThreadPoolExecutor(count) as pool, Client(timeout=100) as hog:
        endless = [pool.submit(list, hog.search(ENDLESS, regex=True)) for _ in range(count)]
        eventually(lambda: len(process.children()) >= count)
        assert own.search("gec+ko", regex=True) == ["gecko"]
        assert own.run("purge", "-s", "private").returncode == 0
        assert (own.data / "store.db-wal").stat().st_size == 0
        assert not any(search.done() for search in endless)
    assert all(isinstance(search.exception(), BacktrailError) for search in endless)


def test_a_store_that_is_replaced_by_a_backup_does_not_get_the_old_ones_wal(own):
    log = own.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", "gecko")])
    assert own.search("gecko") == ["gecko"]
    own.stop()
    backup = shutil.copy(own.data / "store.db", own.data / "backup")
    log.unlink()
    own.jsonl(f"{CLAUDE}/t.jsonl", [claude("user", f"v{n}", "newt " * 50, n, "t") for n in range(500)])
    assert len(own.search("newt")) == 500
    backup.replace(own.data / "store.db")
    assert own.search("gecko") == ["gecko"]
    assert len(own.search("newt")) == 500
    assert faults(own) == []


def test_doctor_names_a_memory_store_that_was_replaced_by_another_file(own):
    own.client.memory.write("Deploys need the VPN")
    own.write("other", b"no database " * 1000).replace(own.data / "memory.db")
    assert [check for check in faults(own) if "memory.db" in check.where]


def test_a_folder_is_recovered_over_tcp_too(own):
    os.environ["BACKTRAIL_TRANSPORT"] = "tcp"
    check_recovery(own, None)


def test_one_slow_regex_too_many_ends_the_oldest(own):
    own.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", "a" * 60 + "!")])
    assert len(own.search("a!")) == 1
    count = os.cpu_count() + 2 + 12 + 1
    with ThreadPoolExecutor(count) as pool, Client(timeout=100) as hog:
        endless = [pool.submit(list, hog.search(ENDLESS, regex=True)) for _ in range(count)]
        assert next(as_completed(endless)).exception().reason == "TOO_MANY_SLOW"
        assert len(own.search("a+!", regex=True)) == 1
