"""Logs of megabytes, and a watcher that falls far behind."""

import json

from backtrail import Client
from tests.support.logs import claude, plain
from tests.support.watching import LOG, added, says, take


def test_a_stalled_watcher_holds_up_nobody_and_loses_nothing(home):
    home.jsonl(LOG, says("old"))
    with home.client.watch(timeout=100) as stalled, home.client.watch("the end", timeout=100) as brisk:
        home.append(LOG, [*(claude("user", str(n), "filler " * 30_000) for n in range(150)), *says("the end")])
        assert take(brisk, 1) == added("the end")
        assert take(stalled, 151)[-1:] == added("the end")


def test_a_first_index_reports_progress(home):
    home.write("logs/a.jsonl", (json.dumps(plain("tick " * 40)) + "\n") * 25_000)
    heard = []
    with Client(on_progress=heard.append) as client:
        assert client.stats(paths="logs").finish().totals.messages == 25_000
    assert heard[0].total_bytes == (home.path / "logs/a.jsonl").stat().st_size
    assert heard[-1] is None
