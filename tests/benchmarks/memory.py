"""Latency of memory calls over gRPC, with 10,000 memories in one scope: `python -m tests.benchmarks.memory`."""

import json
import os
import random
import statistics
import tempfile
import time
from itertools import accumulate

import psutil

from backtrail import daemon
from tests.benchmarks.bench import scratch_daemon

MEMORIES = 10_000
CALLS = 200
SCOPE = "benchmark"

_LETTERS = "eeeeeetttttaaaaooooiiiinnnnsssrrrhhllddccuummfpgwybvk"


class Prose:
    """Sentences of 10 to 40 made-up words, whose frequencies follow Zipf's law."""

    def __init__(self):
        self._random = random.Random(1)
        self.words = ["".join(self._random.choices(_LETTERS, k=self._random.randint(3, 9))) for _ in range(8000)]
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self.words) + 1)))

    def sentence(self):
        return " ".join(self._random.choices(self.words, cum_weights=self._weights, k=self._random.randint(10, 40)))

    def query(self):
        """As common as the words of a memory, so most queries match thousands."""
        return " ".join(self._random.sample(self.sentence().split(), 4))


def measure():
    with tempfile.TemporaryDirectory() as folder, scratch_daemon(folder) as home:
        home.configure(memory={"scope": SCOPE})
        return _figures(home.client)


def _figures(client):
    prose = Prose()
    memory = client.memory
    now = time.time_ns() // 1_000_000
    times = {"createdAt": now, "updatedAt": now, "lastConfirmedAt": now}
    records = [
        {"id": number, "text": prose.sentence(), "tags": "", "scope": SCOPE, "pinned": False, **times}
        for number in range(1, MEMORIES + 1)
    ]
    file = json.dumps({"format": "dsh-ltm-export/1", "records": records}).encode()
    figures = {"memories": MEMORIES, "mean_chars": round(statistics.mean(len(each["text"]) for each in records))}
    figures["import_ms"] = _ms(memory.import_file, file)
    figures["first_write_ms"] = _ms(memory.write, prose.sentence())
    figures |= _spread("write", memory.write, prose.sentence)
    figures |= _spread("search", memory.search, prose.query)
    figures |= _spread("search_matching_all", memory.search, lambda: " ".join(prose.words[:8]))
    figures |= _spread("recall", lambda _: memory.recall(), lambda: None)
    figures["export_ms"] = _ms(memory.export)
    figures["doctor_ms"] = _ms(memory.doctor)
    figures["first_log_search_ms"] = _ms(lambda: client.search(prose.words[-1], fresh=True).finish())
    # From here on the log store follows every change.
    figures |= _spread("write_while_followed", memory.write, prose.sentence)
    figures["forget_ms"] = _ms(memory.forget, 1)
    return figures


def _spread(name, call, argument):
    """The daemon's mean CPU time tells a slow call from a busy machine."""
    process = psutil.Process(daemon.find(os.environ["BACKTRAIL_HOME"]).pid)
    before = sum(process.cpu_times()[:2])
    taken = sorted(_ms(call, argument()) for _ in range(CALLS))
    return {
        f"{name}_p50_ms": taken[CALLS // 2],
        f"{name}_p95_ms": taken[CALLS * 95 // 100],
        f"{name}_cpu_ms": round((sum(process.cpu_times()[:2]) - before) * 1000 / CALLS, 1),
    }


def _ms(call, *arguments):
    began = time.perf_counter()
    call(*arguments)
    return round((time.perf_counter() - began) * 1000, 1)


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
