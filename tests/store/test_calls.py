"""What the store tells of tool calls, however their log was read."""

import itertools
from contextlib import closing

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from backtrail_service.facts import Edit, EditKind
from backtrail_service.index import CallQuery, Filter
from backtrail_service.store.read.calls import find_calls
from backtrail_service.store.schema import open_for_reading
from backtrail_service.store.selection import selection_of
from tests.support.harness import jsonl
from tests.support.logs import CLAUDE, claude, claude_reply, tool_result, tool_use

CALL_IDS = st.sampled_from(["a", "b", ""])
STEPS = st.lists(st.tuples(CALL_IDS, st.sampled_from(["call", "call", "passes", "fails", "again"])), max_size=8)


def rows_of(steps, prefix):
    """Calls share ids and lack results, results come twice or first, and a line may be written again."""
    rows = []
    for number, (call_id, step) in enumerate(steps):
        uuid = f"{prefix}-{number}"
        if step == "call":
            rows.append(claude_reply(uuid, [tool_use(call_id, command=f"make {number}")], number))
        elif step == "again":
            rows += rows[-1:]
        else:
            output = f"Exit code {number + 1}\nno rule" if step == "fails" else "built"
            rows.append(claude("user", uuid, [tool_result(call_id, output) | {"is_error": step == "fails"}], number))
    return rows


def outcomes(home, folder):
    return [(each.text, each.status, each.exit_code) for each in home.records(paths=folder)]


@pytest.mark.slow
def test_outcomes_are_the_same_whether_a_log_is_read_at_once_or_line_by_line(home):
    numbers = itertools.count()

    @settings(max_examples=25)
    @given(STEPS)
    @example([("a", "call"), ("a", "call"), ("a", "fails"), ("a", "passes")])
    @example([("", "call"), ("", "call"), ("", "passes"), ("", "again")])
    @example([("a", "call"), ("b", "call"), ("b", "fails"), ("a", "passes")])
    def check(steps):
        number = next(numbers)
        rows = [claude("user", f"u{number}", "build it"), *rows_of(steps, number)]
        whole = home.jsonl(f"whole{number}/s.jsonl", rows).parent
        grown = home.jsonl(f"grown{number}/s.jsonl", rows[:1]).parent
        for row in rows[1:]:
            home.stats(paths=grown)
            home.append(grown / "s.jsonl", jsonl([row]).encode())
        assert outcomes(home, grown) == outcomes(home, whole)

    check()


def test_calls_are_found_by_the_name_of_a_file_that_they_changed(home):
    calls = [
        tool_use("c1", "Read", file_path="/work/shop/till.py"),
        tool_use("c2", "Edit", file_path="/work/shop/till.py", old_string="vat = 1", new_string="vat = 2"),
        tool_use("c3", "Write", file_path="/work/shop/other.py", content="till.py"),
        tool_use("c4", command="echo 'vat = 3' >> till.py"),
    ]
    log = home.jsonl(f"{CLAUDE}/s1.jsonl", [claude_reply(f"a{n}", [call], n) for n, call in enumerate(calls)])
    home.records()
    with closing(open_for_reading(str(home.data / "store.db"))) as db:
        sources = db.execute("SELECT source FROM files WHERE path = ?", (bytes(log),)).fetchone()
        appended, edited = find_calls(db, selection_of(Filter(sources)), CallQuery(file_name="till.py"), None)
    assert appended.command == "echo 'vat = 3' >> till.py"
    assert appended.edited_files == ["till.py"]
    assert appended.cwd == "/work/shop"
    assert edited.changes == (Edit("/work/shop/till.py", EditKind.REPLACE, "vat = 1", "vat = 2"),)
    assert home.client.open(str(edited.pointer)).finish().status == "ok"
