import os
from datetime import UTC, datetime, timedelta

from tests.support.logs import CLAUDE, claude

FAR_AHEAD = "2099-12-31T00:00:00Z"


def ago(**period):
    return (datetime.now(UTC) - timedelta(**period)).isoformat()


def write_session(home, name, *times):
    rows = [claude("user", f"{name}{n}", f"{name} {n}", session=name, timestamp=time) for n, time in enumerate(times)]
    return home.jsonl(f"{CLAUDE}/{name}.jsonl", rows)


def test_a_time_in_the_future_keeps_no_session_on_top(home):
    write_session(home, "fresh", ago(minutes=1))
    write_session(home, "earlier", ago(hours=3), FAR_AHEAD)
    write_session(home, "old", ago(days=9), FAR_AHEAD)
    two_hours_ago = datetime.fromisoformat(ago(hours=2)).timestamp()
    os.utime(write_session(home, "undated", FAR_AHEAD), (two_hours_ago, two_hours_ago))
    standings = list(home.client.now(fresh=True))
    assert [each.session.session for each in standings] == ["fresh", "undated", "earlier"]
    assert [each.asked.text for each in standings] == ["fresh 0", "undated 0", "earlier 1"]
    assert [each.session.session for each in home.client.now(limit=1)] == ["fresh"]
