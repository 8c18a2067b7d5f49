"""The first index, against the time that parsing the logs alone takes."""

import time

import ujson

from tests.benchmarks.bench import command, cpu_seconds, duration, median_seconds, processes, ratio_row, row
from tests.support.harness import PROGRAM

_SAMPLED_FILES = 200
_QUIET_S = 12
_QUIET_SHARE = 0.1  # of a core


def parsing_seconds(corpus, size):
    """Python's speed differs between machines far more than ripgrep's, so a table needs this to be compared."""
    paths = sorted(corpus.rglob("*.jsonl"))
    sample = paths[:: max(1, len(paths) // _SAMPLED_FILES)]
    lines = [line for path in sample for line in path.read_bytes().splitlines()]
    taken = median_seconds(lambda: all(ujson.loads(line.decode()) for line in lines), 3)
    whole = taken / sum(map(len, lines)) * size
    row("This machine: ujson alone parses the logs in", duration(whole))
    return whole


def measure(home, truth, parsing, agentsview=None):
    """Time a first search and the rest of the index, from before the daemon has started."""
    began = time.perf_counter()
    command(PROGRAM, "search", "the", "--limit", "5")()
    first_five = time.perf_counter() - began
    home.client.stats(fresh=True).finish()
    whole = time.perf_counter() - began

    most = parsing / truth["bytes"] * 1e9 * (2 if truth["bytes"] > 5e9 else 1)
    target = f"≤ {duration(most)}"
    row("First five matches of a common word, on an empty store", duration(first_five), "", target, first_five <= most)
    times = whole / parsing
    row("First index", duration(whole), f"{times:.2g} times the parse", "≤ 2.5 times", times <= 2.5)
    if agentsview:
        ratio_row("First index", whole, "agentsview", agentsview, 15)
    # Workers run side by side. The daemon's own threads share one interpreter, so more cores do not help them.
    own = sum(processes(home)[0].cpu_times()[:2])
    total = cpu_seconds(home)
    row("First index: CPU, and its serial share", f"{duration(total)}; {own / total:.0%}")


def await_cold_blocks(home):
    """Leave the daemon alone until it has recompressed the store. Searches open cold blocks more slowly."""
    began = cpu_seconds(home)
    before = float("-inf")
    while (used := cpu_seconds(home)) - before > _QUIET_SHARE * _QUIET_S:
        before = used
        time.sleep(_QUIET_S)
    row("Then, while idle, recompressing old blocks: CPU", duration(used - began))
