"""What the benchmarks share: a daemon under a scratch home, clocks, and the table."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import psutil

from backtrail import daemon
from tests.support.harness import PROGRAM, Home


@contextmanager
def scratch_daemon(home):
    """Reads `home`, with a new data folder and none of this process's variables. It starts on first use."""
    with tempfile.TemporaryDirectory(prefix="bt", dir="/tmp") as folder:
        variables = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "HOME": str(home), "BACKTRAIL_HOME": folder}
        with mock.patch.dict(os.environ, variables, clear=True):
            scratch = Home(Path(home), Path(folder), timeout=3600)
            try:
                yield scratch
            finally:
                scratch.stop()


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def median_seconds(call, runs=7):
    """After one run to warm up."""
    call()
    return statistics.median(seconds(call) for _ in range(runs))


def command(*words, statuses=(0,)):
    def run():
        # Through a pipe, since ripgrep stops at its first match when its output is /dev/null.
        done = subprocess.run(list(map(str, words)), capture_output=True)
        assert done.returncode in statuses, done.stderr

    return run


def ripgrep(corpus, query, is_regex):
    return command("rg", "-uu", "-i", *([] if is_regex else ["-F"]), "-e", query, corpus, statuses=(0, 1))


def processes(home):
    running = daemon.find(str(home.data))
    return [psutil.Process(running.pid), *psutil.Process(running.pid).children()] if running else []


def cpu_seconds(home):
    """What the daemon and its workers have used, those that have left included."""
    times = [process.cpu_times() for process in processes(home)]
    return sum(each.user + each.system + each.children_user + each.children_system for each in times)


def resident_mb(family):
    total = 0
    for process in family:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e6


@contextmanager
def peak_memory(home):
    """Yields a list whose one item is the most that all processes have held at once, in MB."""
    peak = [0.0]
    ended = threading.Event()

    def sample():
        while not ended.wait(0.1):
            peak[0] = max(peak[0], resident_mb(processes(home)))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield peak
    finally:
        ended.set()
        sampler.join()


def duration(taken):
    return f"{taken * 1000:.3g} ms" if taken < 0.9995 else f"{taken:.3g} s"


def row(what, ours, peer="", target="", is_met=None):
    print(f"| {what} | {ours} | {peer} | {target} | {({True: 'yes', False: '**no**'}).get(is_met, '')} |", flush=True)


def ratio_row(what, ours, peer_name, theirs, at_least=None):
    """`theirs` is None for a peer that is left out or not installed."""
    peer = f"{peer_name} {duration(theirs)}: {theirs / ours:.3g}×" if theirs else f"{peer_name} was not run"
    is_met = theirs / ours >= at_least if theirs and at_least else None
    row(what, duration(ours), peer, f"{at_least:.3g}×" if at_least else "", is_met)


def limit_row(what, value, limit, unit, peer=""):
    row(
        what,
        f"{value:.3g} {unit}" if value < 999 else f"{value:,.0f} {unit}",
        peer,
        f"≤ {limit:,g} {unit}" if limit else "",
        limit and value <= limit,
    )


def whole_cli_row(what, *arguments):
    """Time a whole process of the CLI, in turns with one that only imports gRPC."""
    cli = command(PROGRAM, *arguments)
    bare = command(sys.executable, "-c", "import grpc")
    pairs = [(seconds(cli), seconds(bare)) for _ in range(21)]
    whole, importing = map(statistics.median, zip(*pairs, strict=True))
    times = whole / importing
    row(what, duration(whole), f"{times:.2f} times `import grpc`", "≤ 1.3 times", times <= 1.3)
