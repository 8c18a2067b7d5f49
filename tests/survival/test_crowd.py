"""Many callers at once."""

import asyncio
import gc
import random
import time
from contextlib import AsyncExitStack, aclosing, suppress

import pytest

from backtrail import AsyncClient, BacktrailError
from backtrail_service.rpc.server import MOST_CALLS
from tests.support.harness import eventually
from tests.support.logs import CLAUDE, claude
from tests.survival.hardship import FULL, start

CLIENTS = 64
GROWING_LOGS = 4
SETTLED_ROWS = 1500 if FULL else 300
ROUNDS, ROUND_S = (10, 30) if FULL else (2, 0.2)


async def first(count, results):
    """Leaves the call in the middle."""
    async with aclosing(aiter(results)) as items:
        return [await anext(items) for _ in range(count)]


async def search(client, rng, live):
    number = rng.randrange(SETTLED_ROWS)
    regex = rng.random() < 0.2
    found = client.search(f"needle {number} ", regex=regex, context=0, fresh=rng.random() < 0.5)
    assert [match.record.line async for match in found] == [number + 1]


async def rank(client, rng, live):
    assert [match.record.session async for match in client.search("needle", ranked=True)] == ["settled"]


async def stream(client, rng, live):
    ticks = [record.text async for record in client.read_session(rng.choice(live))]
    assert ticks == [f"tick {n}" for n in range(len(ticks))]


async def watch(client, rng, live):
    async with client.watch(sessions=rng.choice(live)) as events:
        ticks = [int((await anext(events)).record.text.split()[1]) for _ in range(3)]
    assert ticks == list(range(ticks[0], ticks[0] + 3))


async def leave(client, rng, live):
    assert [record.line for record in await first(2, client.read_session("settled"))] == [1, 2]


async def cancel(client, rng, live):
    with suppress(TimeoutError):
        async with asyncio.timeout(rng.random() / 10):
            await rng.choice((search, stream, watch))(client, rng, live)


async def call_until(deadline, rng, live):
    calls = 0
    async with AsyncClient(timeout=100) as client:
        while time.monotonic() < deadline:
            await rng.choice((search, search, search, rank, stream, watch, leave, cancel))(client, rng, live)
            calls += 1
    return calls


def tick(home, live, number):
    for name in live:
        home.append(f"{CLAUDE}/{name}.jsonl", [claude("user", f"{name}-{number}", f"tick {number}", number, name)])


async def crowd(home, rng, live):
    """One round, with logs of its own so that each asks as much as the last. Returns the calls and ticks made."""
    tick(home, live, 0)
    assert set(live) <= set(home.sessions())
    deadline = time.monotonic() + ROUND_S
    ticks = 1
    calls = asyncio.gather(*(call_until(deadline, random.Random(rng.random()), live) for _ in range(CLIENTS)))
    while not (await asyncio.wait([calls], timeout=0.1))[0]:
        tick(home, live, ticks)
        ticks += 1
    return sum(calls.result()), ticks * len(live)


@pytest.mark.timeout(900 if FULL else 120)
async def test_a_crowd_gets_right_answers_and_leaves_nothing_behind(own):
    rows = [claude("user", f"u{n}", f"needle {n} {'in hay ' * 100}", n, "settled") for n in range(SETTLED_ROWS)]
    own.jsonl(f"{CLAUDE}/settled.jsonl", rows)
    process = start(own)
    rng = random.Random(1)
    written = 0
    sizes = []
    for number in range(ROUNDS):
        calls, ticks = await crowd(own, rng, [f"live-{number}-{log}" for log in range(GROWING_LOGS)])
        written += ticks
        gc.collect()  # a cancelled call keeps its closed channel's socket until it is collected
        await asyncio.to_thread(eventually, lambda: len(process.net_connections("unix")) < 8)
        sizes.append((process.memory_info().rss >> 20, process.num_threads(), process.num_fds()))
        print(f"{calls} calls; MiB, threads and descriptors: {sizes[-1]}")
    # Pools and caches fill in the first rounds.
    memory, threads, descriptors = map(max, zip(*sizes[: ROUNDS // 2], strict=True))
    assert sizes[-1][0] <= memory * (1.15 if FULL else 1.5)
    eventually(lambda: process.num_threads() <= threads + 8 and process.num_fds() <= descriptors + 24)
    assert len(own.search("tick")) == written
    assert [line for line in (own.data / "daemon.log").read_text().splitlines() if " INFO " not in line] == []


async def test_one_call_too_many_is_refused_until_another_ends(own):
    log = own.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", "lamp")])
    async with AsyncClient() as client:
        async with AsyncExitStack() as watches:
            await asyncio.gather(*(watches.enter_async_context(client.watch(paths=log)) for _ in range(MOST_CALLS)))
            with pytest.raises(BacktrailError) as refusal:
                own.search("lamp")
        assert refusal.value.code == "RESOURCE_EXHAUSTED"
        assert await asyncio.to_thread(eventually, lambda: own.run("search", "lamp").returncode == 0)
