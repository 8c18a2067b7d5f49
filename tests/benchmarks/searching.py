"""Indexing, searching and counting on a corpus, beside the peers."""

import asyncio
import statistics
import sys
import threading
import time
from itertools import cycle, islice

import ujson

from backtrail import AsyncClient
from tests.benchmarks import happenings, peers, watching
from tests.benchmarks.bench import (
    command,
    duration,
    limit_row,
    median_seconds,
    peak_memory,
    processes,
    ratio_row,
    resident_mb,
    ripgrep,
    row,
    scratch_daemon,
    seconds,
)
from tests.support.harness import PROGRAM

RARE = "zebrafish_migration_plan"
QUESTION = "how do we handle an exception raised in the class method"
FULL_SCAN = r"[a-f]{3}\d{9}[g-z]{4}\d"
# What, the query, whether it is a regex, and how many times faster than ripgrep at 1 GB.
QUERIES = (
    ("Rare phrase", RARE, False, 40),
    ("First 50 of a common word", "return", False, 10),
    ("Two Chinese characters", "灰度", False, 10),
    ("Absent phrase of common words", "the value of the class is not self", False, 10),
    ("Regex with a literal", r"ECONNRESET \w+ draining", True, 10),
    ("Regex with no literal, no match", FULL_SCAN, True, 1),
    ("2-byte query, no match", "ѯ", False, 1 / 1.5),
    ("2 ASCII bytes, rare", "~q", False, 1 / 1.5),
)
_CLIENTS = 32
_LOAD_S = 10
_IDLE_S = 130  # two rescans


def measure(corpus, truth, with_peers):
    is_large = truth["bytes"] > 5e9
    theirs = peers.measure(corpus, RARE, QUESTION) if with_peers else {}
    ripgrep(corpus, RARE, False)()  # warms the page cache
    row("This machine: ujson alone parses the logs in", f"{_parsing_rate(corpus):.1f} s a GB")
    with scratch_daemon(corpus) as home:
        with peak_memory(home) as peak:
            indexing = seconds(lambda: home.matches(RARE))
            ranking = seconds(lambda: home.matches(QUESTION, ranked=True, limit=1))
        for phrase, planted in truth["planted"].items():
            assert len(home.matches(phrase)) == planted, phrase
        ratio_row("First index, until exact search is complete", indexing, "agentsview", theirs.get("index"), 15)
        row("Then, until ranked search is complete", duration(ranking))
        limit_row("Memory, peak while indexing", peak[0], 1000 if is_large else 700, "MB")
        _searches(home, corpus, is_large, theirs)
        happenings.print_rows(home.client, corpus, truth)
        _streaming(home)
        _load(home)
        for appends_a_second in (10, 40):
            watching.measure(home, appends_a_second)
        _at_rest(home, truth, is_large, theirs)


def _parsing_rate(corpus):
    """Python's speed differs between machines far more than ripgrep's, so a table needs this to be compared."""
    lines = [line for path in sorted(corpus.rglob("*.jsonl"))[:200] for line in path.read_bytes().splitlines()]
    return median_seconds(lambda: all(ujson.loads(line.decode()) for line in lines), 3) / sum(map(len, lines)) * 1e9


def search(client, query, **options):
    return lambda: list(client.search(query, **options))


def _searches(home, corpus, is_large, theirs):
    client = home.client
    for what, query, is_regex, factor in QUERIES:
        rg = median_seconds(ripgrep(corpus, query, is_regex), 3)
        ours = median_seconds(search(client, query, regex=is_regex), 3 if factor <= 1 else 31)
        ratio_row(what, ours, "rg", rg, (200 if query == RARE else None) if is_large else factor)
        if query == RARE:
            if "phrase" in theirs:
                ratio_row(what, ours, "agentsview", theirs["phrase"])
            pauses = (time.sleep(0.4) or seconds(search(client, query)) for _ in range(15))
            ratio_row("Rare phrase, after a pause", statistics.median(pauses), "rg", rg)
            cli = command(PROGRAM, "search", RARE)
            bare = command(sys.executable, "-c", "import grpc")
            whole, importing = map(
                statistics.median, zip(*((seconds(cli), seconds(bare)) for _ in range(21)), strict=True)
            )
            if is_large:
                ratio_row("Whole CLI process, rare phrase", whole, "rg", rg, 5)
            else:
                ratio_row("Whole CLI process, rare phrase", whole, "`import grpc`", importing, 1 / 1.5)
    counting = median_seconds(lambda: client.stats(by="day").finish())
    ratio_row("`GetStats` by day, with cost", counting, "ccusage", theirs.get("ccusage"), 30)
    ranked = median_seconds(search(client, QUESTION, ranked=True, limit=10), 15)
    peer = f"agentsview's whole CLI {duration(theirs['ranked'])}" if "ranked" in theirs else ""
    limit_row("Ranked search, first 10", ranked * 1000, None if is_large else 30, "ms", peer)


def _streaming(home):
    sizes = []
    taken = seconds(lambda: sizes.extend(len(each.text.encode()) for each in islice(home.client.records(), 400_000)))
    rate = sum(sizes) / 1e6 / taken
    row("`StreamRecords`, masked", f"{rate:.0f} MB/s", "", "≥ 50 MB/s", rate >= 50)


def _load(home):
    async def one_client(queries, deadline):
        count = 0
        async with AsyncClient() as client:
            while time.monotonic() < deadline:
                await client.search(next(queries)).finish()
                count += 1
        return count

    async def all_clients(count):
        queries = cycle(query for _, query, _, _ in QUERIES[:count])
        deadline = time.monotonic() + _LOAD_S
        return sum(await asyncio.gather(*(one_client(queries, deadline) for _ in range(_CLIENTS))))

    for what, count in (("rare phrase", 1), ("the first three queries in turn", 3)):
        rate = asyncio.run(all_clients(count)) / _LOAD_S
        row(f"{_CLIENTS} clients, {what}", f"{rate:.0f} searches/s", "", "≥ 200", rate >= 200)
    scan = threading.Thread(target=search(home.client, FULL_SCAN, regex=True))
    beside = []
    scan.start()
    while scan.is_alive():
        beside.append(seconds(search(home.client, RARE)))
    limit_row("Rare phrase beside a full regex scan, slowest", max(beside) * 1000, 100, "ms")


def _at_rest(home, truth, is_large, theirs):
    time.sleep(_IDLE_S / 2)
    family = processes(home)
    before = sum(sum(each.cpu_times()[:2]) for each in family)
    time.sleep(_IDLE_S)
    used = sum(sum(each.cpu_times()[:2]) for each in family) - before
    limit_row("Idle CPU", 100 * used / _IDLE_S, None if is_large else 0.5, "%")
    limit_row("Memory, idle after all of this", resident_mb(family), 400 if is_large else 200, "MB")
    share = sum(path.stat().st_size for path in home.data.rglob("*")) / truth["bytes"]
    peer = f"agentsview {theirs['bytes'] / truth['bytes']:.0%}" if "bytes" in theirs else ""
    limit_row("Store on disk, as a share of the logs", 100 * share, 30, "%", peer)
    restarts = (home.stop() or seconds(command(PROGRAM, "search", RARE)) for _ in range(5))
    limit_row("Restart to first answer, whole CLI", statistics.median(restarts), None if is_large else 1, "s")
