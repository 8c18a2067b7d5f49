"""Logs that grow: a very large file, and very many appends."""

import tempfile
import time
from itertools import islice
from pathlib import Path

from tests.benchmarks.bench import (
    duration,
    limit_row,
    median_seconds,
    peak_memory,
    processes,
    row,
    scratch_daemon,
    seconds,
)
from tests.benchmarks.corpus import Writer, encoded
from tests.benchmarks.searching import QUERIES, search
from tests.support.logs import claude

_LOGS = 20
_APPENDS = 100_000


def _log(number):
    return f".claude/projects/-project{number}/s{number}.jsonl"


def one_large_file():
    with tempfile.TemporaryDirectory() as folder, scratch_daemon(folder) as home:
        path = home.write(_log(0), b"")
        lines = Writer(1).claude("s0", "/project", 10**9)
        while path.stat().st_size < 2e9:
            home.append(path, encoded(islice(lines, 10_000)))
        with peak_memory(home) as peak:
            row("One 2 GB log: first index", duration(seconds(home.stats)))
            home.matches("anything", ranked=True, limit=1)
        limit_row("One 2 GB log: peak memory", peak[0], 1000, "MB")

        def append_and_find():
            home.append(path, [claude("user", word := f"appended{time.time_ns()}", word)])
            assert home.search(word) == [word]

        time.sleep(10)  # for the workers to leave
        before = processes(home)[0].io_counters().read_chars
        taken = median_seconds(append_and_find, 19)
        read = (processes(home)[0].io_counters().read_chars - before) / 20e6
        row("One 2 GB log: append a line and find it", f"{duration(taken)}, {read:.2g} MB read")


def many_appends():
    """Each line is indexed before the next is added to its log, in a transaction of its own."""

    def latencies(home):
        return [median_seconds(search(home.client, query, regex=is_regex), 15) for _, query, is_regex, _ in QUERIES]

    writer = Writer(1)
    logs = [writer.claude(f"s{n}", "/project", 10**9) for n in range(_LOGS)]
    with tempfile.TemporaryDirectory() as folder:
        with scratch_daemon(folder) as home:
            for n in range(_LOGS):
                home.write(_log(n), b"")
            for _ in range(_APPENDS // _LOGS):
                for n, lines in enumerate(logs):
                    home.append(_log(n), encoded([next(lines)]))
                home.client.now(limit=1, since="0s").finish()
            grown = latencies(home)
            totals = home.stats()
        with scratch_daemon(Path(folder)) as home:
            assert home.stats() == totals
            home.matches("anything", ranked=True, limit=1)
            fresh = latencies(home)
    worst = max(ours / theirs for ours, theirs in zip(grown, fresh, strict=True))
    limit_row(f"After {_APPENDS:,} single-line appends: worst query against a fresh index", worst, 2, "×")
