"""The daemon's own files are deleted or replaced while it runs."""

import shutil
import subprocess
from contextlib import contextmanager

import psutil
import pytest

from backtrail import daemon
from tests.support.harness import PROGRAM, eventually
from tests.support.logs import CLAUDE, claude


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def held_still(pid):
    """Keep a process from making and removing files, which would fail the deletion of their folder."""
    process = psutil.Process(pid)
    process.suspend()
    try:
        eventually(lambda: process.status() == psutil.STATUS_STOPPED)
        yield
    finally:
        process.resume()


def faults(home):
    return [check for check in home.client.diagnose(deep=True) if check.status == "fault"]


def check_recovery(home, pattern):
    """Delete what matches in the data folder, or the folder itself for None. A connected client must not notice."""
    home.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", "gecko")])
    assert home.search("gecko") == ["gecko"]
    first = daemon.find(str(home.data))
    with held_still(first.pid):
        for path in list(home.data.glob(pattern)) if pattern else [home.data]:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    home.append(f"{CLAUDE}/s.jsonl", [claude("user", "v", "geckko", 1)])
    assert home.search("geck+o", regex=True) == ["geckko", "gecko"]
    eventually(lambda: has_ended(first.pid))
    assert daemon.find(str(home.data)) is not None
    assert faults(home) == []


@pytest.mark.parametrize("pattern", [None, "store.db"])
def test_a_successor_answers_and_the_old_daemon_ends(own, pattern):
    check_recovery(own, pattern)


def test_serve_names_what_it_lost(own):
    with subprocess.Popen([PROGRAM, "serve"], stderr=subprocess.PIPE, text=True) as server:
        eventually(lambda: daemon.find(str(own.data)))
        (own.data / "daemon.sock").unlink()
        assert server.stderr.read().endswith("daemon.sock was deleted or moved while the daemon ran\n")
        assert server.wait() == 4


def test_a_backup_that_is_copied_over_the_memories_is_used(own):
    def is_all_in_the_file():
        return (own.data / "memory.db-wal").stat().st_size == 0

    own.client.memory.write("Deploys need the VPN")
    eventually(is_all_in_the_file)
    backup = (own.data / "memory.db").read_bytes()
    own.client.memory.write("Lunch is at noon")
    eventually(is_all_in_the_file)
    (own.data / "memory.db").write_bytes(backup)
    assert own.search("VPN") == ["Deploys need the VPN"]
    assert own.search("Lunch") == []
