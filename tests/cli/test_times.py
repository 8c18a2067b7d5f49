import os
import time
from datetime import UTC, date, datetime, timedelta

import pytest

from backtrail import BacktrailError
from backtrail.times import instant
from tests.support.logs import CLAUDE, claude, claude_reply


@pytest.fixture
def set_zone(home):
    """Moves the client and the CLI to another zone. The daemon stays in UTC."""

    def move(zone):
        os.environ["TZ"] = zone
        time.tzset()

    yield move
    move("UTC")


def write_times(home, **times):
    rows = [{"role": "user", "content": f"plum {name}", "timestamp": when} for name, when in times.items()]
    home.jsonl("logs/a.jsonl", rows)


def found(home, **filters):
    return {text.removeprefix("plum ") for text in home.search("plum", paths="logs", **filters)}


@pytest.mark.slow
def test_every_spelling_of_a_day_selects_all_of_it(home):
    write_times(
        home,
        before="2026-03-03T23:59:59Z",
        first="2026-03-04T00:00:00Z",
        last="2026-03-04T23:59:59Z",
        after="2026-03-05T00:00:00Z",
    )
    spellings = ["2026-03-04", "2026-3-4", "2026/03/04", "2026.3.4", "20260304", "2026-W10-3", "2026年3月4日"]
    spellings += ["4 March 2026", "Mar 4, 2026", " 2026\u201303\u201304 ", "\uff12026-03-04"]
    for day in spellings:
        assert found(home, since=day, until=day) == {"first", "last"}, day
        assert found(home, date=day) == {"first", "last"}, day
    assert found(home, since=date(2026, 3, 4), until=date(2026, 3, 4)) == {"first", "last"}
    for period in ("2026-3", "2026/03", "March 2026", "2026"):
        assert len(found(home, since=period, until=period)) == 4, period
        assert len(found(home, date=period)) == 4, period
    assert len(found(home, since="0001-01-01", until="9999-12-31")) == 4


def test_a_part_of_a_time_is_a_substring_of_what_was_logged(home):
    write_times(home, early="2026-03-01T09:30:00Z", late="2026-03-14 18:05:00+09:00")
    expected = {
        "03-01": {"early"},
        "2026-03-0": {"early"},
        "2026-03-1": {"late"},
        "T09:3": {"early"},
        "18:05": {"late"},
        "+09:00": {"late"},
        "2026-03-01 09:30": {"early"},
        "2026-03-14 18": {"late"},
        "2026/3/1 9:30": {"early"},
    }
    assert {part: found(home, date=part) for part in expected} == expected


def test_an_unreadable_time_is_refused(home):
    write_times(home, one="2026-03-01T09:30:00Z")
    for text in ("soon", "2026-13", "2026-02-30", "3-4", "03/04/2026", "3650 dais", "2026-03-01T25:00", "9" * 30 + "d"):
        for name in ("since", "until", "date"):
            with pytest.raises(BacktrailError, match="cannot read"):
                found(home, **{name: text})
    with pytest.raises(BacktrailError, match="cannot read"):
        home.client.purge(before="3650", dry_run=True)


def test_today_and_yesterday_are_local_days(home, set_zone):
    # A zone in which it is about noon or one o'clock, so that the day cannot change during the test.
    set_zone(f"NOON{datetime.now(UTC).hour - 12:+d}:15")
    midnight = datetime.now().replace(hour=0, minute=0, second=0, microsecond=0).astimezone(UTC)
    minutes = {"today": 1, "yesterday": -1, "earlier": -24 * 60 - 1}
    write_times(home, **{name: (midnight + timedelta(minutes=n)).isoformat() for name, n in minutes.items()})
    assert found(home, date="Today") == {"today"}
    assert found(home, date="yesterday") == {"yesterday"}
    assert found(home, date="2 days ago") == {"earlier"}
    assert found(home, date="yesterday", until="yesterday 12:00") == set()
    assert found(home, since="yesterday") == {"today", "yesterday"}
    assert found(home, until="yesterday") == {"yesterday", "earlier"}
    assert found(home, since="3 days") == set(minutes)


def test_a_day_on_which_the_clocks_change_is_whole(set_zone):
    set_zone("Europe/Berlin")
    assert instant("2026-10-25", end=True) - instant("2026-10-25") == timedelta(hours=25)


def test_the_terminal_shows_local_time_and_json_what_was_logged(home, set_zone):
    home.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", "plum", timestamp="2026-03-02T02:30:10Z")])
    set_zone("PST8")
    (match,) = home.json("search", "plum", "--since", "2026-03-01 18:30")["matches"]
    assert match["timestamp"] == "2026-03-02T02:30:10+00:00"
    for command in ("search plum", "session s", "session s --export md", "timeline", f"open {match['pointer']}"):
        assert "2026-03-01 18:30" in home.run(*command.split()).stdout, command
    assert "2026-03-01" in home.run("scan").stdout
    assert "as logged" in home.run("search", "plum", "--date", "2026-03-01").stderr


@pytest.mark.parametrize(("zone", "label"), [("PST8", "PST"), ("America/Denver", "America/Denver")])
def test_a_table_by_day_is_local_and_names_its_zone(home, set_zone, zone, label):
    write_times(home, one="2026-03-02T02:30:10Z")
    set_zone(zone)
    heading, row = home.run("stats", "--daily", "--dir", "logs").stdout.splitlines()[-2:]
    assert heading.startswith(f"day ({label})")
    assert row.startswith("2026-03-01")
    assert list(home.json("stats", "--daily", "--dir", "logs")["days"]) == ["2026-03-02"]


def test_times_far_in_the_future_break_nothing(home, set_zone):
    times = ["9998-12-31T23:59:59-12:00", "9999-12-31T23:59:59Z", 253402300799, 9999999999999, 1e300, "0001-01-01"]
    for number, when in enumerate(times):
        rows = [
            claude("user", f"u{number}", "plum", timestamp=when),
            claude_reply(f"a{number}", "pear", timestamp=when),
        ]
        home.jsonl(f"{CLAUDE}/s{number}.jsonl", [row | {"sessionId": f"s{number}"} for row in rows])
    set_zone("Pacific/Kiritimati")
    assert len(home.search("plum")) == len(times)
    assert len(home.search("plum", ranked=True)) == len(times)
    for command in ("search plum", "scan", "stats --daily --by week", "now", "now --json", "timeline"):
        done = home.run(*command.split())
        assert done.returncode == 0, done.stderr
