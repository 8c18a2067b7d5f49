import json

import zstandard

from tests.support.harness import jsonl
from tests.support.pi_logs import header, says, turn

FILES = ".openclaw/agents/main/sessions"
DATABASE = ".openclaw/agents/main/agent/openclaw-agent.sqlite"
SCHEMA = """
CREATE TABLE transcript_events(session_id, seq, event_json, event_zstd, PRIMARY KEY(session_id, seq));
CREATE TABLE session_windows(session_id PRIMARY KEY, session_key, created_at, spawned_by, display_name);
CREATE TABLE session_transcript_archives(session_id, archive_blob);
CREATE TABLE session_transcript_cold_archives(session_id);
CREATE TABLE auth_profile_store(id, content);
"""


def events(session, rows):
    return [(session, seq, row, None) for seq, row in enumerate([header(session, version=4), *rows])]


def test_past_sessions_are_read_and_their_repeats_are_not(home):
    home.write(f"{FILES}/sessions.json", {"agent:main:main": {"sessionId": "o1", "displayName": "Studio"}})
    for name in ("o1.jsonl", "o1.jsonl.bak", "o1.checkpoint.7.jsonl", "o1.trajectory.jsonl"):
        home.jsonl(f"{FILES}/{name}", [header(name.removesuffix(".jsonl")), *turn()])
    home.jsonl(f"{FILES}/o2.jsonl.reset.2026-03-01T09-00-00.000Z", [header("o2"), says("u", "user", "Old clay")])
    home.jsonl(".clawdbot/agents/scout/sessions/o3-topic-4.jsonl", [header("o3"), says("u", "user", "Wet clay")])
    assert {name: (each.source, each.alias, each.title) for name, each in home.sessions().items()} == {
        "o1": ("openclaw-main", "agent:main:main", "Studio"),
        "o2": ("openclaw-main", "", "Old clay"),
        "o3-topic-4": ("clawdbot-scout", "", "Wet clay"),
    }
    assert home.sessions()["o3-topic-4"].resume == "openclaw agent --session-id o3"


def test_the_gateway_is_not_the_user(home):
    preamble = 'Conversation info (untrusted metadata):\n```json\n{"sender": "7"}\n```\n\n[Sun 2026-03-01 09:00 UTC]'
    rows = [
        says("h", "user", "Read HEARTBEAT.md if it exists."),
        says("u", "user", f"{preamble} Is it dry?"),
        says("a", "assistant", "Not yet", model="opus"),
        says("m", "assistant", "Not yet", model="delivery-mirror"),
    ]
    home.jsonl(f"{FILES}/o4.jsonl", [header("o4"), *rows])
    assert home.said(parts="message") == [("user", "message", "Is it dry?"), ("assistant", "message", "Not yet")]
    assert home.said(parts="injected")[1] == ("user", "injected", preamble)


def test_only_its_place_tells_a_log_from_one_of_pi(home):
    for folder, agent in (("copy/agents/main/sessions", "openclaw"), ("copy/sessions/--work--", "pi")):
        path = home.jsonl(f"{folder}/o5.jsonl", [header("o5"), *turn()])
        assert home.sessions(paths=path.parent)["o5"].agent == agent


def lay_database(home):
    rows = events("o6", turn())
    rows[3] = ("o6", 3, None, zstandard.compress(json.dumps(rows[3][2]).encode()))
    home.database(
        DATABASE,
        SCHEMA,
        transcript_events=[*rows, ("o6", 5, None, rows[3][3][:-4]), *events("o7", [says("u", "user", "Stack")])],
        session_windows=[("o6", "main", 1, None, "Studio"), ("o7", "sub", 2, "main", None)],
        session_transcript_archives=[
            ("o8", zstandard.compress(jsonl([header("o8"), says("u", "user", "Gone")]).encode()))
        ],
        auth_profile_store=[(1, "a private word")],
    )


def test_the_database_and_a_file_left_behind_are_one_session(home):
    lay_database(home)
    assert {name: (each.title, each.relation, each.parent, each.invalid) for name, each in home.sessions().items()} == {
        "o6": ("Studio", "", "", 1),
        "o7": ("Stack", "subagent", "o6", 0),
        "o8": ("Gone", "", "", 0),
    }
    home.jsonl(f"{FILES}/o6.jsonl", [header("o6"), *turn()[:3]])
    assert len(list(home.client.sessions(fresh=True))) == 3
    assert home.tokens() == (20, 10, 200, 40)
    assert home.search("edited") == ["Edited"]
    assert home.search("private") == []
    home.database(
        DATABASE,
        "DELETE FROM transcript_events WHERE session_id = 'o7'",
        transcript_events=[("o6", 6, says("v", "user", "Stack more", 9), None)],
        session_transcript_cold_archives=[("o7",)],
    )
    assert home.search("stack") == ["Stack more", "Stack"]
    assert home.sessions()["o7"].archived is True
    assert "cold storage" in home.skipped()["openclaw-agent.sqlite"]


COLD_SCHEMA = """
CREATE TABLE transcript_events(session_id, seq, event_json, event_zstd, PRIMARY KEY(session_id, seq));
CREATE TABLE session_transcript_cold_archives(session_id, archive_name, last_seq, archive_blob);
CREATE TABLE session_transcript_cold_archive_chunks(session_id, chunk_index, archive_name, archive_blob);
"""


def cold_archive(*records):
    rows = [{"kind": "event", "row": {"event_json": json.dumps(record)}} for record in records]
    return zstandard.compress(jsonl([{"kind": "header"}, *rows, {"kind": "fts", "row": {"text": "clay"}}]).encode())


def test_cold_sessions_are_read_from_files_cells_and_chunks(home):
    name = "a" * 64 + ".jsonl.zst"
    home.write(f"{FILES}/cold/{name}", cold_archive(header("file"), says("u", "user", "Filed clay")))
    home.database(
        DATABASE,
        COLD_SCHEMA,
        transcript_events=[("file", 1, None, None)],
        session_transcript_cold_archives=[
            ("file", name, 1, None),
            ("cell", "", 1, cold_archive(header("cell"), says("u", "user", "Kept clay"))),
            ("chunks", "", 2, None),
        ],
        session_transcript_cold_archive_chunks=[
            ("chunks", 1, "", cold_archive(says("v", "user", "More clay", 1))),
            ("chunks", 0, "", cold_archive(header("chunks"), says("u", "user", "Cut clay"))),
        ],
    )
    titles = {name: each.title for name, each in home.sessions().items()}
    assert titles == {"file": "Filed clay", "cell": "Kept clay", "chunks": "Cut clay"}
    assert len(home.search("clay")) == 4
    assert home.coverage().bad_lines == 0
    assert home.skipped() == {}


def test_a_cold_archive_is_reported_while_it_is_missing(home):
    name = "b" * 64 + ".jsonl.zst"
    home.database(DATABASE, COLD_SCHEMA, session_transcript_cold_archives=[("late", name, 1, None)])
    assert "archives are missing" in home.skipped()["openclaw-agent.sqlite"]
    home.write(f"{FILES}/cold/{name}", cold_archive(header("late"), says("u", "user", "Late clay")))
    assert home.search("clay") == ["Late clay"]
