import os

import pytest

from backtrail.requests import DISCOVERY_VARIABLE
from backtrail_service.readers import registry
from tests.support.logs import CLAUDE, claude, codex_says, plain


def test_every_variable_that_a_root_names_travels_with_a_call():
    names = {place[1:].split("/")[0] for root in registry.roots() for place in root.places if place[0] == "$"}
    assert "CODEX_HOME" in names
    assert [name for name in names if not DISCOVERY_VARIABLE.fullmatch(name)] == []


def test_each_caller_has_its_own_roots(home):
    home.jsonl("elsewhere/sessions/rollout-a.jsonl", [codex_says("user", "moved")])
    assert home.run("locate", "--json").returncode == 1
    os.environ["CODEX_HOME"] = "elsewhere"
    assert [(each["source"], each["text"]) for each in home.json("search", "moved")["matches"]] == [
        ("codex-sessions", "moved")
    ]


def test_with_no_logs_it_says_where_it_looked(home):
    done = home.run("search", "x")
    assert done.returncode == 4
    assert done.stdout == ""
    assert all(hint in done.stderr for hint in ("~/.claude", "~/.codex", "--dir", "config.json"))


def test_default_scope_can_turn_a_kind_off(home):
    home.jsonl(f"{CLAUDE}/s.jsonl", [claude("user", "u", "lamp")])
    home.write(".codex/memories/n.md", "lamp note")
    home.configure(default_scope=["Note"])
    assert home.search("lamp") == ["lamp note"]
    assert home.search("lamp", kinds="session") == ["lamp"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ('{"sources": [', "line 1"),
        ('{"sources": [{}]}', '"path"'),
        ('{"default_scope": ["diary"]}', "diary"),
        ("[]", "object"),
    ],
)
def test_a_broken_config_names_its_cause(home, config, cause):
    os.environ["YOTTA_LOGS_CONFIG"] = str(home.write("config.json", config))
    done = home.run("scan")
    assert done.returncode == 4
    assert cause in done.stderr
    assert "config.json" in done.stderr


def test_configured_columns_are_read_under_awkward_names_and_missing_ones_reported(home):
    name = "odd #1?.db"
    table = 'my "log" `x`'
    home.database(
        name,
        'CREATE TABLE "my ""log"" `x`"("said it", who);INSERT INTO "my ""log"" `x`" VALUES (\'{"a": true}\', \'user\')',
    )
    source = {"path": name, "table": table, "col_text": "said it", "col_role": "WHO"}
    home.configure(sources=[source, {"path": "absent"}, {**source, "col_text": "nope"}])
    assert home.said() == [("user", "message", '{"a": true}')]
    assert home.skipped() == {"absent": "does not exist", name: f"has no column 'nope' in table {table!r}"}
    assert sorted(os.listdir()) == ["backtrail.json", name]


def test_a_mixed_folder_is_read_whole(home):
    home.jsonl("mixed/deep/er/a.JSONL", [plain("lamp jsonl")])
    home.write("mixed/b.json", {"sessionId": "bee", "messages": [plain("lamp json")]})
    home.write("mixed/c.markdown", "\ufeff---\r\nStatement: lamp: on # off\r\n---\r\n")
    home.database("mixed/d.db", "CREATE TABLE t(body)", t=[("lamp sqlite",)])
    home.write("mixed/sessions.json", {"main": {"sessionId": "a"}})
    found = {match.record.session: match.record.text for match in home.matches("lamp", paths="mixed")}
    assert found == {"a": "lamp jsonl", "bee": "lamp json", "c": "lamp: on # off", "d": "lamp sqlite"}
    assert home.search("lamp", paths="mixed", sessions="main") == ["lamp jsonl"]
    assert home.search("lamp", paths="mixed", formats="sqlite") == ["lamp sqlite"]


def test_times_are_compared_as_instants_and_shown_as_written(home):
    rows = [
        {"type": "user", "text": "x", "ts": ts}
        for ts in ("2026-03-01T09:00:00+08:00", "2026/3/1 2:00:00Z", 1772323200000)
    ]
    home.jsonl("logs/a.jsonl", rows)
    totals = home.stats(paths="logs").totals
    assert totals.messages == 3
    assert totals.first == "2026-03-01T00:00:00+00:00"
    assert totals.last == "2026-03-01T02:00:00+00:00"
