"""macOS gives a socket's path 104 bytes, and a process 256 open files."""

import os
import resource
import subprocess
import sys

import psutil
import pytest

from backtrail import daemon
from backtrail_service.runtime.process import allow_many_files, socket_folder
from tests.conftest import short_folder
from tests.support.harness import PROGRAM
from tests.support.logs import CLAUDE, claude


@pytest.mark.parametrize("letter", ["x", "é"])
def test_a_sockets_path_fits_whatever_the_data_folder_is_called(monkeypatch, letter):
    with short_folder() as base:
        monkeypatch.setenv("XDG_RUNTIME_DIR", str(base))
        for length in range(30, 110):
            data = base / (letter * length)
            data.mkdir()
            assert len(os.fsencode(socket_folder(data) / "daemon.sock")) < 104


def test_a_limit_that_macos_refuses_gives_way_to_one_that_it_takes(monkeypatch):
    granted = []

    def set_limit(_, limits):
        if limits[0] > 10_240:
            raise ValueError("current limit exceeds maximum limit")
        granted.append(limits[0])

    monkeypatch.setattr("resource.getrlimit", lambda _: (256, resource.RLIM_INFINITY))
    monkeypatch.setattr("resource.setrlimit", set_limit)
    allow_many_files(16_384)
    assert granted == [10_240]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells another process's limits")
def test_a_daemon_that_starts_with_256_files_raises_that_and_reads_many_logs(own):
    for number in range(600):
        own.jsonl(f"{CLAUDE}/s{number}.jsonl", [claude("user", f"u{number}", "plum", session=f"s{number}")])
    subprocess.run(["sh", "-c", 'ulimit -Sn 256 && exec "$0" daemon start', PROGRAM], check=True, capture_output=True)
    soft, hard = psutil.Process(daemon.ensure(str(own.data)).pid).rlimit(resource.RLIMIT_NOFILE)
    assert soft == min(4096, hard)
    assert len(own.search("plum", limit=1000)) == 600
