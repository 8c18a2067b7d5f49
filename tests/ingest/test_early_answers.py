"""A question about recent records is answered while old logs are still being read."""

import json
import os

import pytest

from backtrail import BacktrailError, Client
from tests.support.harness import eventually
from tests.support.logs import CODEX, at, codex_header, codex_says
from tests.support.plugins import install

pytestmark = pytest.mark.slow

DAY = 24 * 3600

# Its reader stands still in a log until the file that a row names is there.
GATED = """
import os, time
from backtrail_service.plugin import Agent, Layout, LineReader, Message, Part, Piece, Root, moment

class Gated(LineReader):
    agent = "gated"

    @classmethod
    def claims(cls, row):
        return "says" in row

    def read(self, row, line, out):
        while "gate" in row and not os.path.exists(row["gate"]):
            open(row["gate"] + ".reached", "w").close()
            time.sleep(0.05)
        out.add(Message(str(line), "user", moment(row["when"]), [Piece(Part.MESSAGE, row["says"])], line))

LAYOUT = Layout(("*.jsonl",), time_key="when")
AGENT = Agent((Root("gated", ("~/gated",), "jsonl", LAYOUT, agent="gated"),), (Gated,))
"""


def says(words, day, **more):
    return {"says": words, "when": at(day * DAY), **more}


@pytest.fixture
def gate(own, monkeypatch):
    """A home with one recent log, and an old, large one that is not read until this file is made."""
    install(own, "gated", {"gated": "gated:AGENT"})
    own.write("site/gated.py", GATED)
    monkeypatch.setenv("PYTHONPATH", str(own.path / "site"))
    gate = own.path / "gate"
    own.jsonl("gated/recent.jsonl", [says(f"lamp {day}", day) for day in (50, 51, 52)])
    filler = [says("dust", 1, unread="x" * 1_000_000)] * 20
    own.jsonl("gated/old.jsonl", [says("lamp 1", 1, gate=str(gate)), *filler])
    return gate


def texts(answer):
    return [match.record.text for match in answer]


def waits(**options):
    """Whether a fresh search is still without an answer at its deadline."""
    with Client(timeout=1) as client:
        try:
            list(client.search("lamp", fresh=True, **options))
        except BacktrailError as error:
            return error.code == "DEADLINE_EXCEEDED"
    return False


def test_the_newest_matches_come_before_old_logs_are_read_and_coverage_says_so(own, gate):
    found = own.client.search("lamp", limit=2)
    assert texts(found) == ["lamp 52", "lamp 51"]
    assert found.summary.truncated
    assert found.coverage.files == 2
    assert found.coverage.unread.files == 1
    assert found.coverage.unread.newest.ToJsonString() == at(DAY + 1)

    printed = own.run("search", "lamp", "--limit", "2", "--json")
    assert json.loads(printed.stdout)["coverage"]["unread"]["files"] == 1
    assert "still reading 1 log from before 2026-03-0" in printed.stderr

    gate.touch()
    whole = own.client.search("lamp", limit=0)
    assert texts(whole) == ["lamp 52", "lamp 51", "lamp 50", "lamp 1"]
    assert not whole.coverage.HasField("unread")


def test_an_early_answer_has_what_was_logged_since_the_reading_began(own, gate):
    assert texts(own.client.search("lamp", limit=1)) == ["lamp 52"]
    own.append("gated/recent.jsonl", [says("lamp 53", 53)])
    own.jsonl("gated/new.jsonl", [says("lamp 54", 54)])
    assert texts(own.client.search("lamp", limit=2)) == ["lamp 54", "lamp 53"]


def test_a_log_that_comes_while_an_append_is_read_is_counted(own, gate):
    gate.touch()
    assert own.coverage().files == 2
    second_gate = own.path / "second"
    own.append("gated/recent.jsonl", [says("lamp 53", 53, gate=str(second_gate))])
    eventually(second_gate.with_suffix(".reached").exists, seconds=90)
    own.jsonl("gated/new.jsonl", [says("lamp 54", 54)])
    assert waits(limit=1)
    second_gate.touch()
    assert own.coverage().files == 3


def test_a_scope_that_begins_after_the_unread_logs_does_not_wait_for_them(own, gate):
    since = at(51 * DAY)
    assert texts(own.client.search("lamp", limit=0, since=since)) == ["lamp 52", "lamp 51"]
    assert own.stats(since=since).totals.messages == 2
    assert list(own.sessions(since=since)) == ["recent"]
    assert [len(entry.turns) for entry in own.client.timeline(since=since)] == [2]


@pytest.mark.parametrize(
    "options",
    [{"limit": 3}, {"limit": 2, "count": True}, {"limit": 2, "ranked": True}, {"limit": 9, "since": at(DAY)}],
    ids=["the last match may be unread", "counted", "ranked", "an old time"],
)
def test_an_answer_that_old_logs_could_change_waits_for_them(own, gate, options):
    assert texts(own.client.search("lamp", limit=1)) == ["lamp 52"]
    assert waits(**options)


def test_an_old_log_that_grows_while_it_is_read_is_waited_for(own, gate):
    assert texts(own.client.search("lamp", limit=1)) == ["lamp 52"]
    own.append("gated/old.jsonl", [says("lamp 60", 60)])
    assert waits(limit=1)
    gate.touch()
    assert texts(own.client.search("lamp", limit=1, fresh=True)) == ["lamp 60"]


def test_a_recent_fork_whose_parent_may_be_unread_is_not_shown_early(own, gate):
    assert texts(own.client.search("lamp", limit=1)) == ["lamp 52"]
    rows = [codex_header("child", 70 * DAY, forked_from_id="parent"), codex_says("user", "lamp 70", 70 * DAY)]
    own.jsonl(f"{CODEX}/rollout-child.jsonl", rows)
    assert waits(limit=1)


def test_an_mtime_bounds_a_log_whose_times_are_not_in_utc(own, gate):
    old = own.path / "gated/old.jsonl"
    own.append("gated/old.jsonl", [{"says": "dust", "when": "2026-03-02T11:00:00+02:00"}])
    os.utime(old, (1_772_500_000, 1_772_500_000))
    found = own.client.search("lamp", limit=1)
    assert texts(found) == ["lamp 52"]
    assert found.coverage.unread.newest.seconds == 1_772_500_000 + 14 * 3600
