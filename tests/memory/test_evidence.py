import time

import pytest

from tests.memory.checks import SECRET, refused
from tests.support.logs import CLAUDE, claude, plain


def cite(home, words):
    (match,) = home.matches(words, kinds="session")
    return match.record.pointer


@pytest.mark.slow
def test_evidence_is_checked_quoted_and_followed(home, memory):
    said = f"use port 8443 with {SECRET}"
    home.jsonl(f"{CLAUDE}/cited.jsonl", [claude("user", "u1", said, session="cited")])
    pointer = cite(home, "8443")
    for dead in ("private words", "log:nobody#seq=1", pointer[:-8] + "00000000"):
        with refused("MEMORY_INVALID_ARGUMENT") as raised:
            memory.write("the port is 8443", evidence=[pointer, dead])
        assert "private" not in str(raised.value)
    stored = memory.write("the port is 8443", evidence=[pointer.partition("@")[0], pointer], summary=True).memory
    assert [each.pointer for each in stored.evidence] == [pointer]
    (shown,) = memory.show(stored.id, no_redact=True).evidence
    assert shown.status == "ok"
    assert shown.quote == said
    assert shown.role == "user"
    assert shown.agent == "claude"
    assert SECRET not in memory.show(stored.id).evidence[0].quote
    with refused("MEMORY_INVALID_ARGUMENT", "needs evidence"):
        memory.update(stored.id, evidence=[])
    home.jsonl(f"{CLAUDE}/cited.jsonl", [claude("user", "u1", "use another port", session="cited")])
    assert [(each.status, each.quote) for each in memory.show(stored.id).evidence] == [("changed", "")]
    memory.update(stored.id, evidence=cite(home, "another"))
    home.client.purge(sessions="cited")
    assert [(each.status, each.quote) for each in memory.show(stored.id).evidence] == [("gone", "")]
    assert [(each.kind, each.id) for each in memory.doctor().findings] == [("dead_evidence", stored.id)]


@pytest.mark.slow
def test_a_quote_longer_than_a_message_arrives_whole(home, memory):
    said = "needle " + "🛒" * 1_100_000
    home.configure(sources=[{"path": str(home.jsonl("logs/long.jsonl", [plain(said)]))}])
    number = memory.write("it was long", evidence=cite(home, "needle")).memory.id
    assert memory.show(number).evidence[0].quote == said


def test_the_doctor_names_no_text_and_changes_nothing(memory, plant):
    fresh = {"lastConfirmedAt": int(time.time() * 1000)}
    stale, long, twin, other_twin = plant(
        {"text": "zebra crossing", "tags": "zebra", "pinned": True},
        {"text": "zebra " * 400, **fresh},
        {"text": "a zebra has stripes", **fresh},
        {"text": "A zebra has stripes!", **fresh},
    )
    before = memory.export()
    report = memory.doctor()
    assert [(each.kind, each.id, each.other_id) for each in report.findings] == [
        ("stale", stale, 0),
        ("oversized", long, 0),
        ("near_duplicate", other_twin, twin),
    ]
    health = report.summary
    assert health.memories == 4
    assert health.complete is True
    assert health.intact is True
    assert health.budget.chars_left < 2000
    assert "zebra" not in str(report)
    assert memory.export() == before
    partial = memory.doctor(scan_limit=1).summary
    assert partial.complete is False
    assert partial.uncompared == 3


def test_writes_between_two_checks_are_no_damage(memory, plant):
    for number in range(6):
        plant({"text": f"giraffe number {number}"})
        assert memory.doctor().summary.intact is True
