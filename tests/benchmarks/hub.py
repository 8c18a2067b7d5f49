"""A hub with 200 machines: taking their history, searching it, and following it while they write."""

import asyncio
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from backtrail import AsyncClient
from tests.benchmarks import hub_machines, hub_usage
from tests.benchmarks.bench import command, duration, limit_row, median_seconds, ratio_row, row, scratch_daemon
from tests.benchmarks.hub_recording import Recording
from tests.benchmarks.searching import QUESTION, RARE, search
from tests.support.cluster import Cluster
from tests.support.hubs import push, started_hub
from tests.support.logs import CLAUDE, claude

_MACHINES = 200
_APPEND_EVERY_S = 2
_FLOOD_S = 10
_WATCHED_S = 30
_PROBES_A_SECOND = 10
_PROBE_LOG = f"{CLAUDE}/probe.jsonl"
_LONGEST_DELAY_MS = {"sqlite": 1000, "opensearch": 3000}


def measure(corpus, truth, options):
    """Measure with the corpus once, and again when it has been pushed `options.copies` times."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bt", dir="/tmp")))
        # Beside the corpus, since ripgrep would search it inside.
        recording = Recording(corpus.with_name(f"{corpus.name}.pushed") if options.corpus else scratch / "pushed")
        local = recording.figures(corpus)
        row(f"One daemon masks and sends {_size(truth['bytes'])} of logs in", duration(local["push_s"]))
        cluster = ""
        if options.engine == "opensearch":
            cluster = options.opensearch or stack.enter_context(Cluster(heap=options.heap, for_speed=True)).url
        hub = stack.enter_context(started_hub(scratch / "hub", cluster))
        memory = stack.enter_context(hub_usage.memory_samples(hub))
        with hub.tokens() as tokens:
            machine_tokens = [tokens.add(f"machine{number}") for number in range(_MACHINES)]
            reader_token = tokens.add("reader", reads_all=True)
        reader = stack.enter_context(hub.client(reader_token, timeout=None))

        for copies in (range(1), range(1, options.copies)):
            if copies:
                _take_history(hub, machine_tokens, reader, recording, copies, truth["bytes"])
                _search(hub, reader, corpus, truth, copies.stop, local["phrase_s"])
                _memory_rows(f"up to {_size(copies.stop * truth['bytes'])}", memory)
        memory.clear()
        _follow(hub, machine_tokens, reader_token, scratch / "home")
        _memory_rows("while machines append", memory)


def _memory_rows(when, samples):
    limit_row(f"Gateway's memory, peak {when}", max(each.resident_mb for each in samples), 300, "MB")
    limit_row("The same, without mapped files", max(each.own_mb for each in samples), None, "MB")


def _size(log_bytes):
    return f"{log_bytes / 1e9:.3g} GB"


def _take_history(hub, tokens, reader, recording, copies, corpus_bytes):
    async def replay():
        async with hub_machines.connected(hub.address, tokens) as machines:
            records = await hub_machines.replay(machines, recording, copies)
            return records, sum(machine.refusals for machine in machines)

    before = hub_usage.processor_time(hub)
    began = time.monotonic()
    records, refusals = asyncio.run(replay())
    taken = time.monotonic() - began
    pushed_bytes = len(copies) * corpus_bytes
    rates = f"{records / taken:,.0f} records/s, {pushed_bytes / 1e6 / taken:.3g} MB of logs/s"
    row(f"{_MACHINES} machines push {_size(pushed_bytes)}: {records:,} records, {refusals} refusals", rates)

    reader.search(QUESTION, ranked=True, limit=1, fresh=True).finish()
    hub_usage.wait_for_merges(hub)
    row("Then, until every index is complete", duration(time.monotonic() - began - taken))
    after = hub_usage.processor_time(hub)
    gigabytes = pushed_bytes / 1e9
    row("Gateway's processor time for a GB of logs", duration((after.gateway_s - before.gateway_s) / gigabytes))
    if hub.cluster:
        row("Cluster's processor time for a GB of logs", duration((after.cluster_s - before.cluster_s) / gigabytes))
    row("On disk, for a GB of logs", f"{hub_usage.disk_bytes(hub) / (copies.stop * corpus_bytes) * 1000:.0f} MB")


def _search(hub, reader, corpus, truth, copies, local_s):
    """ripgrep reads the corpus once for each copy. The local store has it once, which makes its target harder."""
    for phrase, planted in truth["planted"].items():
        found = reader.search(phrase, limit=1, count=True).finish().total_matches
        assert found == copies * planted, f"{phrase!r} was found {found} times, and planted {copies * planted} times"
    ours = median_seconds(search(reader, RARE), 31)
    folders = [corpus / ".claude", corpus / ".codex"] * copies
    ripgrep_s = median_seconds(command("rg", "-uu", "-i", "-F", "-e", RARE, *folders, statuses=(0, 1)), 3)
    what = f"Rare phrase at {_size(copies * truth['bytes'])}"
    local_name = f"the local store at {_size(truth['bytes'])}"
    ratio_row(what, ours, local_name, local_s, None if hub.cluster else 1 / 5)
    ratio_row(what, ours, "rg", ripgrep_s, 1 if hub.cluster else None)


def _follow(hub, tokens, reader_token, home_folder):
    async def measure_live(home):
        async with hub_machines.connected(hub.address, tokens) as machines:
            await asyncio.gather(*(machine.append() for machine in machines))
            await _delays(hub, machines, home, reader_token)
            await _flood(machines)

    home_folder.mkdir()
    with scratch_daemon(home_folder) as home:
        home.jsonl(_PROBE_LOG, [claude("user", "first", "hello")])
        hub.join(home, "probe")
        push(home)
        asyncio.run(measure_live(home))


async def _delays(hub, machines, home, reader_token):
    """Time appends to a real daemon's log, until a watcher of the whole hub has them."""
    probes = _PROBES_A_SECOND * _WATCHED_S

    async def probe():
        began = time.monotonic()
        for number in range(probes):
            await asyncio.sleep(began + number / _PROBES_A_SECOND - time.monotonic())
            home.append(_PROBE_LOG, [claude("user", f"probe{number}", str(time.monotonic()))])

    async def follow(events):
        delays = []
        async for event in events:
            if event.record.machine == "probe":
                delays.append(time.monotonic() - float(event.record.text))
            if len(delays) == probes:
                return delays
        raise AssertionError(f"only {len(delays)} of {probes} appends reached the watcher")

    before = hub_usage.processor_time(hub)
    async with AsyncClient(hub.address, token=reader_token) as client, client.watch(timeout=10 * _WATCHED_S) as events:
        until = time.monotonic() + _WATCHED_S
        writing = (hub_machines.keep_appending(machine, _APPEND_EVERY_S, until) for machine in machines)
        delays, _, *counts = await asyncio.gather(follow(events), probe(), *writing)
    after = hub_usage.processor_time(hub)

    percentiles = statistics.quantiles(delays, n=100, method="inclusive")
    what = f"Append to a watcher on another machine, beside {sum(counts) / _WATCHED_S:.0f} pushes/s"
    limit_row(f"{what}: p50", percentiles[49] * 1000, None, "ms")
    limit_row(f"{what}: p99", percentiles[98] * 1000, _LONGEST_DELAY_MS[hub.engine], "ms")
    pushes = sum(counts) + probes
    row("Gateway's processor time for such a push", duration((after.gateway_s - before.gateway_s) / pushes))
    if hub.cluster:
        row("Cluster's processor time for such a push", duration((after.cluster_s - before.cluster_s) / pushes))


async def _flood(machines):
    began = time.monotonic()
    counts = await asyncio.gather(*(hub_machines.keep_appending(each, 0, began + _FLOOD_S) for each in machines))
    rate = sum(counts) / (time.monotonic() - began)
    row(f"{_MACHINES} machines push one record at a time, without a pause", f"{rate:,.0f} records/s")
