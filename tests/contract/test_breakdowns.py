"""What lies behind a figure: a group's days and sessions, the commonest commands, and clashes."""

from datetime import UTC, datetime, timedelta

import pytest

from backtrail import BacktrailError
from tests.support.logs import CLAUDE, claude, claude_reply, tool_result, tool_use

DAY = 86_400


def reply(name, session, model, second, output):
    row = claude_reply(name, "ok", second, output=output, session=session)
    row["message"]["model"] = model
    return row


def write_two_models(home):
    rows = [reply("a", "s1", "claude-opus-4-5", 0, 9000), reply("b", "s1", "claude-haiku-4-5", DAY, 20)]
    home.jsonl(f"{CLAUDE}/s1.jsonl", [*rows, reply("c", "s1", "claude-opus-4-5", DAY + 1, 300)])
    home.jsonl(f"{CLAUDE}/s2.jsonl", [reply("d", "s2", "claude-haiku-4-5", 0, 4)])


def test_only_the_dearest_groups_get_their_days(home, engine):
    write_two_models(home)
    stats = engine.client.stats(by="model", daily_groups=1, fresh=True).finish()
    days = {group.key: [(day.key, day.tokens_out) for day in group.days] for group in stats.groups}
    assert days == {"claude-opus-4-5": [("2026-03-01", 9000), ("2026-03-02", 300)], "claude-haiku-4-5": []}
    with pytest.raises(BacktrailError, match="at most 10 groups"):
        engine.client.stats(by="model", daily_groups=11).finish()


@pytest.mark.parametrize("by", ["model", "day", "project", "session"])
def test_the_sessions_within_a_group_add_up_to_it(home, engine, by):
    write_two_models(home)
    groups = engine.client.stats(by=by, fresh=True).finish().groups
    assert groups
    for group in groups:
        behind = engine.client.stats(by="session", within={"by": by, "key": group.key}).finish()
        assert sum(session.tokens_out for session in behind.groups) == group.tokens_out
        assert behind.totals.cost_estimated == group.cost_estimated
        assert behind.totals.sessions == group.sessions


def failing(session, *commands):
    rows = []
    for number, command in enumerate(commands):
        call = f"{session}-{number}"
        result = tool_result(call, f"Exit code 1\nError in {call}") | {"is_error": True}
        second = 10 * int(session[1:]) + number
        rows.append(claude_reply(f"a{call}", [tool_use(call, command=command)], second, session=session))
        rows.append(claude("user", f"r{call}", [result], second, session))
    return rows


def test_the_commonest_commands_are_counted_over_all_sessions(home, engine):
    home.jsonl(f"{CLAUDE}/s1.jsonl", failing("s1", "make", "make", "npm test"))
    home.jsonl(f"{CLAUDE}/s2.jsonl", failing("s2", "make", "npm test", "ls"))
    found = engine.client.commands(failed=True, commonest=True, limit=2, fresh=True)
    runs = [(run.command, run.runs, run.error) for run in found]
    assert runs == [("make", 3, "Error in s2-0"), ("npm test", 2, "Error in s2-1")]
    assert found.summary.truncated


def test_now_tells_of_a_clash_that_came_before_the_call(home, engine):
    for session, minutes_ago in (("s1", 3), ("s2", 2)):
        facts = {"session": session, "timestamp": (datetime.now(UTC) - timedelta(minutes=minutes_ago)).isoformat()}
        call = tool_use("e", "Edit", file_path="/work/shop/app.py", old_string="a", new_string="b")
        result = tool_result("e", "done") | {"is_error": False}
        rows = [claude_reply(f"{session}-a", [call], **facts), claude("user", f"{session}-r", [result], **facts)]
        home.jsonl(f"{CLAUDE}/{session}.jsonl", rows)
        engine.records()
    found = {
        active.session.session: [(clash.path, clash.earlier.session) for clash in active.clashes]
        for active in engine.client.now()
    }
    assert found == {"s1": [], "s2": [("/work/shop/app.py", "s1")]}
