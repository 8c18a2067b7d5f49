"""Search by meaning, with a few known sessions planted among the corpus's.

The stories are a JSON object. `sessions` lists `{"id", "turns": [{"role", "text"}]}`. `questions`, which avoid their
session's words, and `plain_questions` list `{"question", "session"}`.
"""

import json
import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.benchmarks.bench import (
    duration,
    limit_row,
    peak_memory,
    processes,
    resident_mb,
    row,
    scratch_daemon,
    seconds,
)
from tests.support.harness import jsonl
from tests.support.logs import claude

KINDS = {"questions": ("in other words", 40), "plain_questions": ("in the same words", 96)}


def measure(corpus, stories_file, models):
    stories = json.loads(stories_file.read_text("utf-8"))
    with tempfile.TemporaryDirectory() as planted, scratch_daemon(corpus) as home:
        os.environ["BACKTRAIL_CONFIG"] = str(plant(stories["sessions"], Path(planted)))
        list(home.client.search("warm up", ranked=True))
        # Only now, so that no vector is built before the clock starts.
        os.environ["BACKTRAIL_MODELS"] = str(models)
        build_vectors(home)
        list(home.client.search("load both of the models", ranked=True))
        ask(home, stories, words_only=True)
        ask(home, stories, words_only=False)
        row("Memory of all processes, with the models loaded", f"{resident_mb(processes(home)):.0f} MB")


def plant(sessions, folder):
    """Write the sessions as logs, and return a config file that adds them as a source."""
    logs = folder / "logs"
    logs.mkdir()
    for session in sessions:
        name = session["id"]
        turns = enumerate(session["turns"])
        rows = [claude(turn["role"], f"{name}-{n}", turn["text"], 60 * n, name) for n, turn in turns]
        (logs / f"{name}.jsonl").write_text(jsonl(rows))
    config = folder / "config.json"
    config.write_text(json.dumps({"sources": [{"path": str(logs)}]}))
    return config


def build_vectors(home):
    before = processor_seconds(home)
    with peak_memory(home) as peak:
        taken = seconds(lambda: home.client.build_vectors().finish())
    spent = processor_seconds(home) - before
    vectors = home.client.model_status().vectors
    row(f"Building the vectors of {vectors:,} messages", f"{duration(taken)}, {spent:.0f} s of processor time")
    row("Peak memory of all processes meanwhile", f"{peak[0]:.0f} MB")
    row("The vectors on disk", f"{(home.data / 'vectors.db').stat().st_size / 1e6:.1f} MB")


def processor_seconds(home):
    return sum(sum(process.cpu_times()[:4]) for process in processes(home))


def ask(home, stories, words_only):
    how = "by words" if words_only else "with the models"
    times = []
    for kind, (wording, target) in KINDS.items():
        right = 0
        for each in stories[kind]:
            began = time.perf_counter()
            matches = list(home.client.search(each["question"], ranked=True, words_only=words_only, limit=10))
            times.append(time.perf_counter() - began)
            right += [match.record.session for match in matches[:1]] == [each["session"]]
        percent = 100 * right / len(stories[kind])
        what = f"Planted stories, {len(stories[kind])} questions {wording}, {how}: hit@1"
        if words_only:
            row(what, f"{percent:.0f}%")
        else:
            row(what, f"{percent:.0f}%", target=f"≥ {target}%", is_met=percent >= target)
    limit_row(f"Warm ranked search {how}: p50", 1000 * statistics.median(times), None if words_only else 150, "ms")
    limit_row(f"Warm ranked search {how}: p90", 1000 * statistics.quantiles(times, n=10)[-1], None, "ms")
