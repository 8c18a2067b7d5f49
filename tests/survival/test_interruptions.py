"""The daemon is stopped or killed in the middle of its work."""

import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count, islice

import psutil

from backtrail import BacktrailError, daemon
from backtrail.home import Announcement
from tests.support.harness import PROGRAM, eventually
from tests.support.logs import (
    plain,
)
from tests.support.watching import LOG, added, says, since, take


def test_sigterm_lets_a_call_finish_and_leaves_nothing_behind(own):
    own.jsonl("logs/a.jsonl", [plain("tick " * 400, n) for n in range(8000)])
    with subprocess.Popen([PROGRAM, "serve"], stderr=subprocess.DEVNULL) as server:
        eventually(lambda: daemon.find(str(own.data)))
        records = iter(own.client.records(paths="logs"))
        next(records)
        workers = psutil.Process(server.pid).children()
        server.terminate()
        assert sum(1 for _ in records) == 7999
        assert server.wait() == 0
    assert workers
    assert not [worker for worker in workers if worker.is_running()]
    assert Announcement.read(str(own.data)) is None
    assert not (own.data / "daemon.sock").exists()


def test_acknowledged_writes_survive_a_kill(own):
    memory = own.client.memory
    acknowledged = {}
    enough = threading.Event()

    def keep_writing(writer):
        with suppress(BacktrailError):
            for number in count():
                stored = memory.write(f"fact {writer} {number}", force=True).memory
                acknowledged[stored.id] = stored.text
                if len(acknowledged) >= 60:
                    enough.set()

    with ThreadPoolExecutor(4) as threads:
        threads.map(keep_writing, range(4))
        enough.wait(60)
        os.kill(daemon.find(str(own.data)).pid, signal.SIGKILL)
    own.disconnect()
    eventually(lambda: not daemon.find(str(own.data)))
    memory = own.client.memory
    assert len(acknowledged) >= 60
    assert acknowledged.items() <= {each.id: each.text for each in memory.list()}.items()
    assert memory.doctor().summary.intact
    assert memory.write("fact 0 0").candidate_count


def test_every_cursor_resumes_exactly_even_after_a_kill(own):
    own.jsonl(LOG, says("old"))
    words = [f"word{n}" for n in range(1200)]
    with own.client.watch(timeout=100) as events:
        own.append(LOG, says(*words[:700]))
        seen = list(islice(events, 700))
        os.kill(daemon.find(str(own.data)).pid, signal.SIGKILL)
        own.append(LOG, says(*words[700:]))
        seen += islice(events, 500)
    assert take(seen) == added(*words)
    for position in (0, 499, 699, 1199):
        assert since(own, seen[position].cursor) == added(*words[position + 1 :])
