"""From an append to its delivery, with the corpus in the store."""

import asyncio
import shutil
import statistics
import time

from backtrail import AsyncClient
from tests.benchmarks.bench import limit_row
from tests.support.logs import claude

_LOGS = 20
_WATCHERS = 50
_WATCHED_S = 20


def log(number):
    return f".claude/projects/-watched{number}/s{number}.jsonl"


def measure(home, appends_a_second):
    """Every watcher follows every log."""

    async def follow(delays):
        async with AsyncClient() as client, client.watch(timeout=_WATCHED_S + 5) as events:
            await begun.wait()
            delays += [time.monotonic() - float(event.record.text) async for event in events]

    async def append(home):
        await begun.wait()
        began = time.monotonic()
        for n in range(appends_a_second * _WATCHED_S):
            await asyncio.sleep(began + n / appends_a_second - time.monotonic())
            home.append(log(n % _LOGS), [claude("user", f"u{began}-{n}", str(time.monotonic()))])

    async def run(home):
        delays = [[] for _ in range(_WATCHERS)]
        await asyncio.gather(append(home), *map(follow, delays))
        assert {len(each) for each in delays} == {appends_a_second * _WATCHED_S}
        return statistics.quantiles([delay for each in delays for delay in each], n=100)

    begun = asyncio.Barrier(_WATCHERS + 1)
    try:
        for n in range(_LOGS):
            home.jsonl(log(n), [claude("user", f"first{n}", "hello")])
        home.sessions()
        percentiles = asyncio.run(run(home))
    finally:
        for n in range(_LOGS):
            shutil.rmtree((home.path / log(n)).parent)
    what = f"Append to delivery; {_LOGS} logs, {appends_a_second} appends/s, {_WATCHERS} watchers"
    limit_row(f"{what}: p50", percentiles[49] * 1000, 100, "ms")
    limit_row(f"{what}: p99", percentiles[98] * 1000, 250, "ms")
