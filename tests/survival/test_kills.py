"""Processes that die without warning."""

import itertools
import random
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from backtrail import BacktrailError
from tests.support.harness import PROGRAM, Home, eventually
from tests.support.logs import (
    CLAUDE,
    OPENCODE,
    OPENCODE_SCHEMA,
    START_MS,
    claude,
    claude_reply,
    plain,
    tool_result,
    tool_use,
)
from tests.survival.hardship import FULL, has_ended, start

ROUNDS = 50 if FULL else 2
CLOCK = itertools.count(START_MS)
WORDS = ["lamp", "oven", "灰度", "retry", "parser", "coupon", "thread", "branch"]


def turns(rng, session, count):
    for _ in range(count):
        key = f"{rng.getrandbits(48):x}"
        second = rng.randrange(10**6)
        words = " ".join(rng.choices(WORDS, k=20))
        yield claude("user", f"u{key}", f"{words} {key}", second, session)
        yield claude_reply(f"a{key}", [tool_use(key, command="make")], second, session=session)
        yield claude("user", f"r{key}", [tool_result(key, f"{words} {key}\n" * 150)], second, session)


def change_logs(home, rng):
    """Enough for worker processes, and in the full form for one file to span batches."""
    home.jsonl(f"{CLAUDE}/long.jsonl", turns(rng, "long", rng.randrange(450, 900) if FULL else 250))
    for session in rng.sample(["a", "b", "c", "d"], 2):
        home.append(f"{CLAUDE}/{session}.jsonl", turns(rng, session, 5))
    shutil.copyfile(home.path / CLAUDE / f"{session}.jsonl", home.path / CLAUDE / "copy.jsonl")
    number = rng.randrange(10)
    home.database(
        OPENCODE,
        OPENCODE_SCHEMA,
        session=[(f"ses{number}", None, "/", "title", START_MS)],
        message=[(f"m{number}", f"ses{number}", START_MS, START_MS, {"role": "user"})],
        part=[(f"p{number}", f"m{number}", f"ses{number}", next(CLOCK), {"type": "text", "text": rng.choice(WORDS)})],
    )


def answers(home):
    records = sorted(home.records(no_redact=True), key=lambda record: (record.path, record.session, record.place))
    ranked = sorted(match.record.pointer for match in home.matches("lamp oven", ranked=True))
    return home.sessions(), records, home.matches("oven 灰度 lamp"), ranked, home.stats(), home.tools(), home.skipped()


def fresh_answers(home, monkeypatch):
    other = Home(home.path, home.data.with_name("fresh"))
    with monkeypatch.context() as patch:
        patch.setenv("BACKTRAIL_HOME", str(other.data))
        try:
            return answers(other)
        finally:
            other.stop()
            shutil.rmtree(other.data)


def kill_and_see_its_workers_end(process):
    process.suspend()  # or it could start a worker that is not on the list
    workers = process.children()
    process.kill()
    try:
        eventually(lambda: all(map(has_ended, [process, *workers])))
    finally:
        for worker in workers:
            with suppress(psutil.NoSuchProcess):
                worker.kill()


def index_until_killed(home):
    with suppress(BacktrailError):
        home.matches("lamp", ranked=True)


@pytest.mark.timeout(1800 if FULL else 120)
def test_after_a_kill_while_indexing_the_answers_equal_a_fresh_index(own, monkeypatch):
    rng = random.Random(3)
    interrupted = 0
    for number in range(1, ROUNDS + 1):
        change_logs(own, rng)
        process = start(own)
        indexing = threading.Thread(target=index_until_killed, args=(own,))
        indexing.start()
        indexing.join(rng.uniform(0, 0.6 if FULL else 0.4))
        interrupted += indexing.is_alive()
        kill_and_see_its_workers_end(process)
        indexing.join()
        own.disconnect()
        if number % 2 == 0:  # every other kill strikes a daemon that is recovering from one
            assert answers(own) == fresh_answers(own, monkeypatch), f"round {number}"
            own.stop()
    print(f"{interrupted} of {ROUNDS} kills came before the index was whole")
    assert not list(own.data.glob("*damaged*"))


def test_a_worker_that_is_stuck_in_a_regex_ends_with_its_daemon(own):
    own.jsonl("logs/a.jsonl", [plain("a" * 60 + "!")])
    process = start(own)
    with ThreadPoolExecutor() as pool:
        pool.submit(own.search, "(a+)+$", regex=True, paths="logs")
        eventually(lambda: any(sum(worker.cpu_times()[:2]) > 0.4 for worker in process.children()))
        kill_and_see_its_workers_end(process)


def test_a_killed_worker_is_named_and_the_next_call_is_whole(own):
    own.jsonl("logs/a.jsonl", [plain("a" * 60 + "!")])
    process = start(own)
    command = [PROGRAM, "search", "--regex", "(a+)+$", "--dir", "logs"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as search:
        eventually(process.children)[0].kill()
        assert "a worker process died" in search.stderr.read()
        assert search.wait() == 4

    for name in ("b", "c"):
        own.jsonl(f"logs/{name}.jsonl", [plain("filler " * 10_000)] * 250)
    with ThreadPoolExecutor() as pool:
        call = own.client.stats(paths="logs", fresh=True)
        reading = pool.submit(call.finish)
        eventually(process.children)[0].kill()
    assert ["a worker process died" in each.reason for each in call.coverage.skipped] == [True]
    assert reading.result().totals.messages >= 251
    assert own.stats(paths="logs").totals.messages == 501
    assert own.skipped(paths="logs") == {}
