import pytest

from tests.support.logs import START_MS

LTM = ".dsh/memory/ltm.db"
OLD_SCHEMA = "CREATE TABLE memories(id INTEGER PRIMARY KEY, text, tags, pinned, created_at, updated_at)"
SCHEMA = f"""{OLD_SCHEMA[:-1]}, scope, last_confirmed_at);
CREATE TABLE meta(key PRIMARY KEY, value);
INSERT INTO meta VALUES ('schema_version', '1');
"""


def memory(number, text, *more):
    return (number, text, "tea shop", 1, START_MS, START_MS, *more)


@pytest.mark.slow
def test_a_migrated_memory_is_found_once(own):
    own.database(".dsh/memory/memory.db", OLD_SCHEMA, memories=[memory(1, "Warm the pot"), memory(2, "Dry the pot")])
    own.database(LTM, SCHEMA, memories=[memory(7, "Warm the pot", "", START_MS)])
    assert sorted(own.search("pot")) == ["Dry the pot", "Warm the pot"]
    assert {name: each.source for name, each in own.sessions().items()} == {
        "ltm-7": "dsh-ltm",
        "memory-2": "dsh-memory",
    }
    (record,) = own.records(sessions="ltm-7")
    assert record.kind == "memory"
    assert record.meta["tags"] == "tea\nshop"
    assert record.meta["revision"] == "1"


def test_confirming_and_forgetting_show_and_a_newer_schema_is_refused(home):
    home.database(LTM, SCHEMA, memories=[memory(n, "先温壶", f"git:{n}", START_MS) for n in (1, 2)])
    assert len(home.search("温壶")) == 2
    script = (
        """ALTER TABLE memories ADD revision; UPDATE memories SET revision = 2; DELETE FROM memories WHERE id = 1"""
    )
    home.database(LTM, script, meta=[("schema_version", "2")])
    assert [(each.meta["scope"], each.meta["revision"]) for each in home.records()] == [("git:2", "2")]
    home.database(LTM, meta=[("schema_version", "3")])
    assert "schema version 3" in home.skipped()["ltm.db"]
