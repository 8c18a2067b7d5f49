"""Reading a session page by page."""

import pytest

from backtrail import BacktrailError
from tests.support.logs import CLAUDE, claude, claude_reply, tool_result, tool_use

LOG = f"{CLAUDE}/s1.jsonl"


def numbered(count):
    return [claude("user", f"u{number}", f"message {number}", number) for number in range(1, count + 1)]


def read(engine, *session, **options):
    found = engine.client.transcript(*session, fresh=True, **options)
    return list(found), found.summary


@pytest.mark.parametrize(
    ("number", "expected"), [(0, [1, 2, 3]), (3, [1, 2, 3]), (4, [4, 5, 6]), (7, [7]), (1000, [7])]
)
def test_the_page_that_holds_a_message_is_sent(home, engine, number, expected):
    home.jsonl(LOG, numbered(7))
    entries, page = read(engine, "s1", number=number, page_size=3)
    assert [entry.record.text for entry in entries] == [f"message {each}" for each in expected]
    assert [entry.number for entry in entries] == expected
    assert page.first == expected[0]
    assert page.total == 7


def test_a_pointer_leads_to_its_page_and_says_when_its_text_has_changed(home, engine):
    rows = numbered(7)
    home.jsonl(LOG, rows)
    pointer = engine.records(sessions="s1")[4].pointer
    entries, page = read(engine, pointer=pointer, page_size=3)
    assert page.status == "ok"
    assert page.pointed_at == 5
    assert [entry.record.text for entry in entries if entry.cited] == ["message 5"]

    rows[4]["message"]["content"] = "something else"
    home.jsonl(LOG, rows)
    entries, page = read(engine, pointer=pointer, page_size=3)
    assert page.status == "changed"
    assert page.pointed_at == 5
    assert not any(entry.cited for entry in entries)


def test_a_pointer_to_no_session_is_gone(home, engine):
    home.jsonl(LOG, numbered(1))
    entries, page = read(engine, pointer="log:nobody#seq=1@0123abcd")
    assert entries == []
    assert page.status == "gone"
    assert not page.HasField("session")


def test_what_a_log_has_lost_comes_before_what_it_holds(home, engine):
    home.jsonl(LOG, numbered(4))
    pointer = engine.records()[0].pointer
    home.jsonl(LOG, numbered(5)[2:])
    for entries, _ in (read(engine, "s1"), read(engine, pointer=pointer)):
        assert [(entry.number, entry.record.text) for entry in entries] == [(n, f"message {n}") for n in range(1, 6)]


def test_a_turns_requests_count_even_where_they_lie_on_the_next_page(home, engine):
    rows = [
        claude("user", "u1", "first", 1),
        claude_reply("a1", "one", 2, output=100),
        claude_reply("a2", "two", 3, output=20),
        claude("user", "u2", "second", 4),
        claude_reply("a3", "three", 5, output=3),
    ]
    home.jsonl(LOG, rows)
    entries = [entry for number in (1, 3, 5) for entry in read(engine, "s1", number=number, page_size=2)[0]]
    costs = {entry.record.text: entry.turn_cost for entry in entries if entry.HasField("turn_cost")}
    assert {prompt: cost.tokens_out for prompt, cost in costs.items()} == {"first": 120, "second": 3}
    total = engine.client.stats().finish().totals.cost_estimated
    assert total > 0
    assert sum(cost.cost_estimated for cost in costs.values()) == pytest.approx(total)


def test_calls_come_with_their_commands_and_edits_masked(home, engine):
    edit = tool_use("c1", "Edit", file_path="/work/shop/a.py", old_string="x = 1", new_string="password=hunter2222")
    calls = [edit, tool_use("c2", command="make test")]
    home.jsonl(LOG, [claude_reply("a1", calls, 1), claude("user", "u1", [tool_result("c1", "ok")], 2)])
    (edited, ran, _result), _ = read(engine, "s1")
    assert [(each.kind, each.old_text, each.new_text) for each in edited.edits] == [
        ("replace", "x = 1", "password=***")
    ]
    assert ran.command == "make test"


def test_a_long_text_is_cut_and_says_by_how_much(home, engine):
    home.jsonl(LOG, [claude("user", "u1", "word " * 5000 + "end")])
    [entry], _ = read(engine, "s1")
    assert len(entry.record.text) == 20_000
    assert entry.left_out == 5003
    [cited], _ = read(engine, pointer=entry.record.pointer)
    assert cited.record.text.endswith("end")


def test_too_large_a_page_is_refused(home, engine):
    home.jsonl(LOG, numbered(1))
    with pytest.raises(BacktrailError, match="at most 1000 messages"):
        read(engine, "s1", page_size=1001)


def test_a_session_in_a_source_that_is_off_by_default_opens_too(home, engine):
    home.configure(default_scope=["memory"])
    home.jsonl(LOG, numbered(1))
    [entry], _ = read(engine, "s1")
    assert read(engine, pointer=entry.record.pointer)[1].status == "ok"
