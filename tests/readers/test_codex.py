import json

import zstandard

from tests.support.harness import jsonl
from tests.support.logs import CODEX, codex, codex_header, codex_says, codex_tokens


def rollout(session):
    return [
        codex_header(session, git={"branch": "main"}),
        codex_says("developer", "Be brief."),
        codex_says("user", "<environment_context><cwd>/work/shop</cwd></environment_context>"),
        codex("turn_context", turn_id=f"{session}-1", model="gpt-5"),
        codex_says("user", "Count the hives", 1),
        codex("event_msg", 1, type="user_message", message="Count the hives"),
        codex("response_item", 2, type="function_call", name="shell", call_id="c1", arguments='{"command":["wc","a"]}'),
        codex("response_item", 3, type="function_call_output", call_id="c1", output='{"output":"14\\n","metadata":{}}'),
        codex("response_item", 4, type="custom_tool_call", name="apply_patch", call_id="c2", input="*** Begin Patch"),
        codex_says("assistant", "Fourteen.", 5),
        codex_tokens((100, 60, 9), (100, 60, 9), 5),
        codex_tokens((100, 60, 9), (100, 60, 9), 6),
    ]


def test_repeats_are_dropped_and_totals_counted_when_they_change(home):
    home.jsonl(f"{CODEX}/rollout-c1.jsonl", rollout("c1"))
    assert home.said(parts=["message", "tool_call", "tool_result"]) == [
        ("user", "message", "Count the hives"),
        ("tool", "tool_call", "command: wc a"),
        ("tool", "tool_result", "14\n"),
        ("tool", "tool_call", "*** Begin Patch"),
        ("assistant", "message", "Fourteen."),
    ]
    assert home.search("brief") == []
    assert home.search("brief", roles="developer") == ["Be brief."]
    assert home.tokens() == (40, 9, 60, 0)
    assert home.tools() == {"shell": 1, "apply_patch": 1}
    session = home.sessions()["rollout-c1"]
    assert session.native_id == "c1"
    assert session.title == "Count the hives"
    assert session.resume == "codex resume c1"


def test_usage_records_replace_token_counts(home):
    usage = {"input_tokens": 100, "cached_input_tokens": 60, "cache_write_input_tokens": 10, "output_tokens": 9}
    record = codex("token_usage_record", response_id="r1", usage=usage)
    home.jsonl(f"{CODEX}/rollout-c2.jsonl", [*rollout("c2")[:-2], record, *rollout("c2")[-2:]])
    assert home.tokens() == (30, 9, 60, 10)


def test_a_restamped_replay_is_inherited_only_once_its_parent_is_there(home):
    replay = [row | {"timestamp": "2026-03-02T00:00:00Z"} for row in rollout("c3")]
    own = [codex("turn_context", turn_id="own"), codex_says("user", "Count the hives", 99)]
    rows = [codex_header("f3", 98, forked_from_id="c3"), *replay, *own, codex_tokens((150, 60, 10), (50, 0, 1))]
    home.jsonl(f"{CODEX}/rollout-f3.jsonl", rows)
    assert [match.record.session for match in home.matches("hives")] == ["rollout-f3"] * 2
    home.jsonl(f"{CODEX}/rollout-c3.jsonl", rollout("c3"))
    assert [match.record.session for match in home.matches("hives")] == ["rollout-f3", "rollout-c3"]
    assert home.tokens(sessions="f3") == (50, 1, 0, 0)
    assert home.tokens() == (90, 10, 60, 0)
    assert home.sessions()["rollout-f3"].parent == "rollout-c3"


def test_a_session_stays_one_as_it_is_compressed_and_archived(home):
    rows = rollout("c4")
    plain = home.jsonl(f"{CODEX}/rollout-c4.jsonl", rows)
    before = [record.pointer for record in home.records()]
    frames = b"".join(zstandard.compress(jsonl(part).encode()) for part in (rows[:3], rows[3:]))
    packed = home.write(f"{CODEX}/rollout-c4.jsonl.zst", frames)
    moved = home.path / ".codex/archived_sessions" / packed.name
    for change in (lambda: None, plain.unlink, lambda: (moved.parent.mkdir(), packed.rename(moved))):
        change()
        assert [record.pointer for record in home.records()] == before
        assert [session.archived for session in home.client.sessions(fresh=True)] == [False]
    assert home.sessions()["rollout-c4"].source == "codex-archived"


def lay_older_generations(home):
    header = {"id": "old", "timestamp": "2025-06-01T09:00:00Z", "instructions": None}
    items = [row["payload"] for row in rollout("old") if row["type"] == "response_item"]
    home.jsonl(f"{CODEX}/rollout-old.jsonl", [header, {"record_type": "state"}, *items])
    home.write(".codex/sessions/rollout-first.json", json.dumps({"session": header | {"id": "first"}, "items": items}))


def test_older_generations_are_read(home):
    lay_older_generations(home)
    assert {name: (each.cwd, each.messages, each.date) for name, each in home.sessions().items()} == {
        "rollout-old": ("/work/shop", 7, "2025-06-01"),
        "rollout-first": ("/work/shop", 7, "2025-06-01"),
    }


def test_titles_come_from_the_state_database(home):
    home.jsonl(f"{CODEX}/rollout-c5.jsonl", rollout("c5"))
    for title in ("Bees", "Wasps"):
        home.database(
            ".codex/state_5.sqlite",
            "CREATE TABLE IF NOT EXISTS threads(id PRIMARY KEY, title)",
            threads=[("c5", title)],
        )
        assert home.sessions()["rollout-c5"].title == title
