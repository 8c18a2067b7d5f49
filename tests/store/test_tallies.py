import sqlite3
from contextlib import closing

import pytest

from backtrail_service.store.tallies import ACTIVITY, TOOL_USES
from tests.support.logs import CLAUDE, claude


@pytest.mark.parametrize("tally", [ACTIVITY, TOOL_USES])
def test_counting_an_append_does_not_visit_older_records(home, tally):
    home.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", str(n), "hello", n) for n in range(2000)])
    assert home.stats().totals.messages == 2000
    with closing(sqlite3.connect(home.data / "store.db")) as store, closing(sqlite3.connect(":memory:")) as db:
        store.backup(db)
        (change,) = db.execute("SELECT change FROM counters").fetchone()
        steps = []
        db.set_progress_handler(lambda: steps.append(1), 1)
        tally.add_since(db, change - 1)
    assert 0 < len(steps) < 1000
