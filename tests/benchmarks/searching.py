"""Indexing, searching and counting on a corpus, beside the peers."""

import asyncio
import statistics
import threading
import time
from itertools import cycle, islice

from backtrail import AsyncClient, Client
from tests.benchmarks import happenings, indexing, peers, watching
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
    whole_cli_row,
)
from tests.support.harness import PROGRAM

RARE = "zebrafish_migration_plan"
QUESTION = "how do we handle an exception raised in the class method"
ABSENT = "the value of the class is not self"
FULL_SCAN = r"[a-f]{3}\d{9}[g-z]{4}\d"
# What, the query, whether it is a regex, and how many times faster than ripgrep at 1 GB.
QUERIES = (
    ("Rare phrase", RARE, False, 40),
    ("First 50 of a common word", "return", False, 10),
    ("Two Chinese characters", "灰度", False, 10),
    ("Absent phrase of common words", ABSENT, False, 10),
    ("Regex with a literal", r"ECONNRESET \w+ draining", True, 20),
    ("Regex with no literal, no match", FULL_SCAN, True, 1),
    ("2-byte query, no match", "ѯ", False, 1 / 1.5),
    ("2 ASCII bytes, rare", "~q", False, 1 / 1.5),
)
_CLIENTS = 32
_LOAD_S = 10
_IDLE_S = 130  # two rescans


def measure(corpus, truth, with_peers, rests=True):
    is_large = truth["bytes"] > 5e9
    theirs = peers.measure(corpus, RARE, QUESTION) if with_peers else {}
    ripgrep(corpus, RARE, False)()  # warms the page cache
    parsing = indexing.parsing_seconds(corpus, truth["bytes"])
    for _ in range(0 if is_large else 2):
        with scratch_daemon(corpus) as home:
            indexing.measure(home, truth, parsing, theirs.get("index"))
    with scratch_daemon(corpus) as home:
        with peak_memory(home) as peak:
            indexing.measure(home, truth, parsing, theirs.get("index"))
            ranking = seconds(lambda: home.matches(QUESTION, ranked=True, limit=1))
        for phrase, planted in truth["planted"].items():
            assert len(home.matches(phrase)) == planted, phrase
        row("Then, until ranked search is complete", duration(ranking))
        indexing.await_cold_blocks(home)
        limit_row("Memory, peak while indexing", peak[0], 1000 if is_large else 700, "MB")
        _searches(home, corpus, is_large)
        _counting_and_ranking(home.client, is_large, theirs)
        happenings.print_rows(home.client, corpus, truth)
        _streaming(home)
        _load(home, is_large)
        for appends_a_second in (10, 40):
            watching.measure(home, appends_a_second)
        if rests:
            _at_rest(home, is_large)
        _on_disk(home, truth, is_large, theirs)


def search(client, query, **options):
    return lambda: list(client.search(query, **options))


def _searches(home, corpus, is_large):
    for what, query, is_regex, factor in QUERIES:
        rg = median_seconds(ripgrep(corpus, query, is_regex), 3)
        if query == RARE:
            _new_clients(home, rg, is_large)
        ours = median_seconds(search(home.client, query, regex=is_regex), 3 if factor <= 1 else 31)
        if is_large and query == ABSENT:
            limit_row(what, ours * 1000, 60, "ms", f"rg {duration(rg)}")
        else:
            ratio_row(what, ours, "rg", rg, (200 if query == RARE else None) if is_large else factor)


def _new_clients(home, rg, is_large):
    with Client() as client:
        first_nine = statistics.median(seconds(search(client, RARE)) for _ in range(9))
        ratio_row("Rare phrase, the first nine calls of a new client", first_nine, "rg", rg, None if is_large else 50)
        pauses = (time.sleep(0.4) or seconds(search(client, RARE)) for _ in range(15))
        ratio_row("Rare phrase, after a pause", statistics.median(pauses), "rg", rg)
    whole_cli_row("Whole CLI process, rare phrase", "search", RARE)


def _counting_and_ranking(client, is_large, theirs):
    counting = median_seconds(lambda: client.stats(by="day").finish())
    if is_large:
        limit_row("`GetStats` by day, with cost", counting * 1000, 193, "ms")
    else:
        ratio_row("`GetStats` by day, with cost", counting, "ccusage", theirs.get("ccusage"), 50)
    ranked = median_seconds(search(client, QUESTION, ranked=True, limit=10), 15)
    peer = f"agentsview's whole CLI {duration(theirs['ranked'])}" if "ranked" in theirs else ""
    limit_row("Ranked search, first 10", ranked * 1000, 87 if is_large else 30, "ms", peer)


def _streaming(home):
    sizes = []
    taken = seconds(lambda: sizes.extend(len(each.text.encode()) for each in islice(home.client.records(), 400_000)))
    rate = sum(sizes) / 1e6 / taken
    row("`StreamRecords`, masked", f"{rate:.0f} MB/s", "", "≥ 68 MB/s", rate >= 68)


def _load(home, is_large):
    async def one_client(queries, deadline):
        count = 0
        async with AsyncClient() as client:
            while time.monotonic() < deadline:
                await client.search(next(queries)).finish()
                count += 1
        return count

    async def all_clients():
        queries = cycle(query for _, query, _, _ in QUERIES[:3])
        deadline = time.monotonic() + _LOAD_S
        return sum(await asyncio.gather(*(one_client(queries, deadline) for _ in range(_CLIENTS))))

    rate = asyncio.run(all_clients()) / _LOAD_S
    least = 104 if is_large else 308
    row(
        f"{_CLIENTS} clients, the first three queries in turn",
        f"{rate:.0f} searches/s",
        "",
        f"≥ {least}",
        rate >= least,
    )
    scan = threading.Thread(target=search(home.client, FULL_SCAN, regex=True))
    beside = []
    scan.start()
    while scan.is_alive():
        beside.append(seconds(search(home.client, RARE)))
    limit_row("Rare phrase beside a full regex scan, slowest", max(beside) * 1000, 100, "ms")


def _at_rest(home, is_large):
    time.sleep(_IDLE_S / 2)
    family = processes(home)
    before = sum(sum(each.cpu_times()[:2]) for each in family)
    time.sleep(_IDLE_S)
    used = sum(sum(each.cpu_times()[:2]) for each in family) - before
    limit_row("Idle CPU", 100 * used / _IDLE_S, None if is_large else 0.5, "%")
    limit_row("Memory, idle after all of this", resident_mb(family), 400 if is_large else 200, "MB")


def _on_disk(home, truth, is_large, theirs):
    share = sum(path.stat().st_size for path in home.data.rglob("*")) / truth["bytes"]
    peer = f"agentsview {theirs['bytes'] / truth['bytes']:.0%}" if "bytes" in theirs else ""
    limit_row("Store on disk, as a share of the logs", 100 * share, 24, "%", peer)
    restarts = (home.stop() or seconds(command(PROGRAM, "search", RARE)) for _ in range(5))
    limit_row("Restart to first answer, whole CLI", statistics.median(restarts), None if is_large else 1, "s")
